"""`catchment serve`."""

import asyncio
import gc
import json
import os
import signal
import socket
import sys
import tempfile
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from api.app import create_app
from api.auth import create_first_admin
from api.demo.estate import load_demo
from api.oidc.settings import OidcSettings
from api.settings import Settings
from api.telemetry.logs import log_as_json
from api.telemetry.metrics import shared_between_workers
from domain.errors import InvalidInputError
from persistence.database import open_database


def serve(settings: Settings, host: str, port: int, workers: int, demo: bool) -> None:
    log_as_json(settings.log_level)
    with ExitStack() as stack:
        # Listen first: the admin token is shown only once, so nothing may fail after it is made.
        listener = stack.enter_context(_listen(host, port))
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="catchment-demo-"))
            settings.database = str(Path(folder, "demo.db"))
        if workers > 1:
            stack.enter_context(shared_between_workers())
        token = asyncio.run(_prepare(settings, demo))
        _announce(host, listener.getsockname()[1], token)

        _hand_to_workers(settings)
        config = uvicorn.Config(
            "api.serve:worker_app",
            factory=True,
            workers=workers,
            access_log=False,
            log_config=None,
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
    # An operation that is stopped at a limit leaves the executor's coroutines unstarted.
    warnings.filterwarnings("ignore", "coroutine '(Executor|GraphQLCoreConverter).* was never awaited")
    settings = Settings()
    log_as_json(settings.log_level)
    return create_app(settings)


def relax_garbage_collector() -> None:
    """Large answers and batches make many objects that are all in use, which the defaults scan again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)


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


async def _prepare(settings: Settings, demo: bool) -> str | None:
    """Migrate, and return the admin token if it may be shown."""
    async with open_database(settings.database) as database:
        if demo:
            await load_demo(database)
        if settings.admin_token is None:
            return await database.write(create_first_admin)
    # Where output is not a terminal it is a log, which is no place for a lasting secret.
    return settings.admin_token.get_secret_value() if demo or sys.stdout.isatty() else None


def _announce(host: str, port: int, token: str | None) -> None:
    reachable = (
        "127.0.0.1" if host in ("0.0.0.0", "") else "[::1]" if host == "::" else f"[{host}]" if ":" in host else host
    )
    url = f"http://{reachable}:{port}"
    lines = [
        "Catchment is serving. Stop it with Ctrl+C.",
        f"  GraphiQL     {url}/graphql" + (f"#token={quote(token, safe='')}" if token else ""),
        f"  OpenLineage  {url}/api/v1/lineage",
        "The link holds the admin token: keep it safe."
        if token
        else "Need a token? catchment token create NAME --role ROLE",
    ]
    print("\n".join(lines), flush=True)
