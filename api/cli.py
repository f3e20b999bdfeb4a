import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.table import Table

from api.background import work_off
from api.collectors.crawl import crawl_command
from api.collectors.sql import sql_command
from api.collectors.watch.command import watch_command
from api.graphql.schema import export_schema
from api.intake.importer import Tally, import_files
from api.kafka.command import consume_command
from api.kafka.unreadable import unreadable_command
from api.serve import relax_garbage_collector, serve
from api.settings import Settings
from api.telemetry.logs import LogLevel
from domain.access import Role
from domain.errors import RefusalError, UnavailableError
from domain.instants import format_instant
from persistence.database import open_database
from persistence.tokens import create_token, list_tokens, revoke_token
from persistence.transaction import Transaction
from persistence.writes.rebuild import rebuild

T = TypeVar("T")

app = typer.Typer(
    help="A data-lineage server: OpenLineage in, GraphQL out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
token_app = typer.Typer(help="Make, list and revoke access tokens.", no_args_is_help=True)
app.add_typer(token_app, name="token")

# Names and causes are users' text, so none of it is read as markup.
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
stderr = Console(stderr=True, soft_wrap=True, **_PLAIN)


def _option(name: str, description: str, **options: Any) -> Any:
    variable = f"CATCHMENT_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", help=description, envvar=variable, **options)


DatabaseOption = Annotated[str, _option("database", "A SQLite file's path, or a postgresql:// URL.")]
DEFAULT_DATABASE = Settings.model_fields["database"].default


@app.command("serve")
def serve_command(
    demo: Annotated[bool, _option("demo", "Serve a sample estate from a throwaway database.")] = False,
    host: Annotated[str, _option("host", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _option("port", "The port; 0 takes any free one.", min=0, max=65535)] = 8000,
    workers: Annotated[int, _option("workers", "How many processes serve requests.", min=1)] = 1,
    cors_origins: Annotated[str, _option("cors-origins", "Frontends' origins, separated by commas.")] = "",
    oidc_issuer: Annotated[str, _option("oidc-issuer", "The URL of the issuer whose access tokens count.")] = "",
    oidc_audience: Annotated[str, _option("oidc-audience", "The audience that its tokens must name.")] = "",
    oidc_roles: Annotated[str, _option("oidc-roles", "What the claim's values mean: staff=VIEWER,data=EDITOR.")] = "",
    oidc_roles_claim: Annotated[str, _option("oidc-roles-claim", "The claim with the roles or groups.")] = "roles",
    oidc_name_claim: Annotated[str, _option("oidc-name-claim", "The claim that names the person.")] = "",
    oidc_keys_seconds: Annotated[float, _option("oidc-keys-seconds", "How long the issuer's keys are kept.")] = 300,
    log_level: Annotated[LogLevel, _option("log-level", "The least that is logged.", case_sensitive=False)] = (
        LogLevel.INFO
    ),
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Migrate the database, then serve GraphQL, GraphiQL and OpenLineage intake."""
    with _explained():
        settings = Settings(
            database=database,
            cors_origins=[cors_origins],
            oidc_issuer=oidc_issuer,
            oidc_audience=oidc_audience,
            oidc_roles=oidc_roles,  # type: ignore[arg-type]
            oidc_roles_claim=oidc_roles_claim,
            oidc_name_claim=oidc_name_claim,
            oidc_keys_seconds=oidc_keys_seconds,
            log_level=log_level,
        )
        serve(settings, host, port, workers, demo)


@app.command("import")
def import_command(
    paths: Annotated[list[Path], typer.Argument(help="JSON, JSON Lines, gzip or zip files, folders, or -.")],
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Import OpenLineage events. Bad ones are reported and make the exit status 1; the rest are kept."""

    async def run() -> Tally:
        settings = Settings()
        async with open_database(database) as opened:
            return await import_files(paths, opened, settings, stderr)

    relax_garbage_collector()
    signal.signal(signal.SIGINT, _stop_importing)
    with _explained():
        tally = asyncio.run(run())
    print(f"Events imported: {tally.imported:,}. Failed: {tally.failed:,}.")
    raise typer.Exit(1 if tally.failed else 0)


@app.command("rebuild")
def rebuild_command(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Derive the graph afresh from what was received."""

    async def run() -> int:
        async with open_database(database) as opened:
            count = await opened.write(rebuild)
            await work_off(opened, Settings())
            return count

    with _explained():
        print(f"Rebuilt the graph. Assets: {asyncio.run(run()):,}.")


@app.command("schema")
def schema_command() -> None:
    """Print the GraphQL schema."""
    print(export_schema(), end="")


@token_app.command("create")
def token_create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[Role, _option("role", "What it may do.", case_sensitive=False)],
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    print(_write(database, lambda db: create_token(db, name, role)))


@token_app.command("list")
def token_list(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """List the tokens by name."""
    table = Table("NAME", "ROLE", "CREATED (UTC)", "REVOKED (UTC)", box=None, pad_edge=False)
    for token in _write(database, list_tokens):
        times = (format_instant(at)[:19] if at else "" for at in (token.created_at, token.revoked_at))
        table.add_row(token.name, token.role, *times)
    Console(width=200, **_PLAIN).print(table)


@token_app.command("revoke")
def token_revoke(
    name: Annotated[str, typer.Argument(help="The token's name.")], database: DatabaseOption = DEFAULT_DATABASE
) -> None:
    """Revoke a token. Running servers refuse it from the next request on."""
    _write(database, lambda db: revoke_token(db, name))
    print(f"Revoked {name}.")


def _stop_importing(*_: object) -> None:
    # A thread that waits on a pipe cannot be cancelled. The database undoes the batch in hand.
    stderr.show_cursor()
    os.write(2, b"\nInterrupted. What was stored is kept; importing again is safe.\n")
    os._exit(130)


def _write(location: str, work: Callable[[Transaction], Awaitable[T]]) -> T:
    async def run() -> T:
        async with open_database(location) as database:
            return await database.write(work)

    with _explained():
        return asyncio.run(run())


@contextmanager
def _explained() -> Iterator[None]:
    """End with a one-line cause, not a traceback, when the fault is not ours."""
    try:
        yield
    except RefusalError as error:
        cause = error.__cause__ if isinstance(error, UnavailableError) else None
        stderr.print(f"Error: {error}" + (f": {str(cause) or type(cause).__name__}" if cause else ""))
        raise typer.Exit(1) from None
    except ValidationError as error:
        for problem in error.errors():
            stderr.print(f"Error: CATCHMENT_{str(problem['loc'][0]).upper()}: {problem['msg']}")
        raise typer.Exit(2) from None


app.command("sql", context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained()(sql_command))
app.command("crawl", context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained()(crawl_command))
app.command("watch", context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained()(watch_command))
app.command("consume", context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained()(consume_command))
app.command("unreadable", context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained()(unreadable_command))
