"""`catchment serve`."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import warnings
from contextlib import ExitStack, suppress
from multiprocessing import parent_process
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread
from typing import Annotated
from urllib.parse import quote, unquote

import uvicorn
from starlette.applications import Starlette
from typer import Option
from uvicorn.supervisors import Multiprocess

from api.app import create_app
from api.auth.authenticator import FIRST_ADMIN, create_first_admin, lacks_first_admin
from api.cli.common import DEFAULT_DATABASE, DatabaseOption, relax_garbage_collector
from api.demo.estate import load_demo
from api.settings import OidcSettings, Settings
from api.telemetry.logs import LogLevel, log_as_json
from api.telemetry.metrics import shared_between_workers
from api.workers.scheduling import THREAD_SWITCH_SECONDS
from domain.errors import InvalidInputError
from persistence.database import Database, open_database

# Either user:password@host or an option such as sslpassword. In doubt, a URL is taken to hold one.
_HOLDS_PASSWORD = re.compile(r"://.*(:.*@|password|secret)", re.IGNORECASE | re.DOTALL)


def serve_command(
    demo: Annotated[bool, Option("--demo", help="Serve a sample estate from a throwaway database.")] = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The port; 0 takes any free one.", min=0, max=65535)] = 8000,
    workers: Annotated[int, Option(help="How many processes serve requests.", min=1)] = 1,
    cors_origins: Annotated[str, Option(help="Frontends' origins, separated by commas.")] = "",
    oidc_issuer: Annotated[str, Option(help="The URL of the issuer whose access tokens count.")] = "",
    oidc_audience: Annotated[str, Option(help="The audience that its tokens must name.")] = "",
    oidc_roles: Annotated[str, Option(help="What the claim's values mean: staff=VIEWER,data=EDITOR.")] = "",
    oidc_roles_claim: Annotated[str, Option(help="The claim with the roles or groups.")] = "roles",
    oidc_groups_claim: Annotated[str, Option(help="The claim with the groups that editors name.")] = "groups",
    oidc_name_claim: Annotated[str, Option(help="The claim that names the person.")] = "",
    oidc_keys_seconds: Annotated[float, Option(help="How long the issuer's keys are kept.")] = 300,
    log_level: Annotated[LogLevel, Option(help="The least that is logged.", case_sensitive=False)] = (LogLevel.INFO),
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Migrate the database, then serve GraphQL, GraphiQL and OpenLineage intake."""
    settings = Settings(
        database=database,
        cors_origins=[cors_origins],
        oidc_issuer=oidc_issuer,
        oidc_audience=oidc_audience,
        oidc_roles=oidc_roles,  # type: ignore[arg-type]
        oidc_roles_claim=oidc_roles_claim,
        oidc_groups_claim=oidc_groups_claim,
        oidc_name_claim=oidc_name_claim,
        oidc_keys_seconds=oidc_keys_seconds,
        log_level=log_level,
    )
    _serve(settings, host, port, workers, demo)


def _serve(settings: Settings, host: str, port: int, workers: int, demo: bool) -> None:
    log_as_json(settings.log_level)
    with ExitStack() as stack:
        # Listen first: the admin token is shown only once, so nothing may fail after it is made.
        listener = stack.enter_context(_listen(host, port))
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="catchment-demo-"))
            settings.database = str(Path(folder, "demo.db"))
        if workers > 1:
            stack.enter_context(shared_between_workers())
        token, advice = asyncio.run(_prepare(settings, demo))
        _announce(host, listener.getsockname()[1], token, advice)

        _hand_to_workers(settings)
        config = uvicorn.Config(
            "api.cli.serve:worker_app",
            factory=True,
            workers=workers,
            access_log=False,
            log_config=None,
            ws_max_size=settings.max_query_bytes,
            timeout_graceful_shutdown=10,
        )
        # uvicorn drains, then passes the signal on; this ends the process with the demo removed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with suppress(KeyboardInterrupt):
            if workers > 1:
                Multiprocess(config, [listener]).run()
            else:
                uvicorn.Server(config).run([listener])


def worker_app() -> Starlette:
    relax_garbage_collector()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    # An operation that is stopped at a limit leaves the executor's coroutines unstarted.
    warnings.filterwarnings("ignore", "coroutine '(Executor|GraphQLCoreConverter).* was never awaited")
    if parent := parent_process():
        Thread(target=_stop_with_parent, args=[parent], daemon=True).start()
    settings = Settings()
    log_as_json(settings.log_level)
    return create_app(settings, warm_up=True)


def _stop_with_parent(parent: BaseProcess) -> None:
    """A worker whose supervisor was killed would otherwise hold the port for ever."""
    parent.join()
    signal.raise_signal(signal.SIGTERM)


def _hand_to_workers(settings: Settings) -> None:
    """Each worker reads its settings from the environment, so the options go there."""
    options = settings.model_dump(mode="json", include={"database", "log_level", *OidcSettings.model_fields})
    for name, value in (options | {"cors_origins": ",".join(settings.cors_origins)}).items():
        os.environ[f"CATCHMENT_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InvalidInputError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.set_inheritable(True)
    return listener


async def _prepare(settings: Settings, demo: bool) -> tuple[str | None, str]:
    """Migrate. Returns the admin token if it may be shown, and what to say about tokens."""
    supplied = settings.admin_token
    async with open_database(settings.database) as database:
        if demo:
            await load_demo(database)
        # Always said, since a token is good only in its own database, and the demo's is a throwaway.
        for_more = f"Need a token?\n  {_token_command(database, settings.database, 'NAME', 'ROLE')}"
        # Output that is not a terminal is a log, which is no place for a lasting secret.
        if demo or sys.stdout.isatty():
            token = supplied.get_secret_value() if supplied else await database.write(create_first_admin)
            if token:
                return token, f"The link holds the admin token: keep it safe.\n{for_more}"
        if not supplied and await database.read_once(lacks_first_admin):
            command = _token_command(database, settings.database, FIRST_ADMIN, "ADMIN")
            return None, f"No admin token was made, since this output is not a terminal. To make one:\n  {command}"
        return None, for_more


def _token_command(database: Database, location: str, name: str, role: str) -> str:
    """A shell command that reaches this server's database from any folder."""
    command = shlex.join([*_program(), "token", "create", name, "--role", role, "--database"])
    if path := database.dialect.path:
        return f"{command} {shlex.quote(str(path.absolute()))}"
    if _HOLDS_PASSWORD.search(unquote(location)):
        return f'{command} "${{CATCHMENT_DATABASE:?set it to the URL that the server was given}}"'
    return f"{command} {shlex.quote(location)}"


def _program() -> list[str]:
    """How to run this installation, which need not be the one on PATH."""
    started = Path(sys.argv[0]).absolute()
    if started.name == "__main__.py":
        return [sys.executable, "-m", "api"]
    return [started.name if shutil.which(started.name) == str(started) else str(started)]


def _announce(host: str, port: int, token: str | None, advice: str) -> None:
    reachable = (
        "127.0.0.1" if host in ("0.0.0.0", "") else "[::1]" if host == "::" else f"[{host}]" if ":" in host else host
    )
    url = f"http://{reachable}:{port}"
    lines = [
        "Catchment is serving. Stop it with Ctrl+C.",
        f"  GraphiQL     {url}/graphql" + (f"#token={quote(token, safe='')}" if token else ""),
        f"  OpenLineage  {url}/api/v1/lineage",
        advice,
    ]
    print("\n".join(lines), flush=True)
