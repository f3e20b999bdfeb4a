import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from domain.errors import RefusalError, UnavailableError

# Each is imported only when it is needed: a collector starts without the server's imports.
_COMMANDS = {
    "serve": "api.cli.serve:serve_command",
    "import": "api.cli.importing:import_command",
    "token": "api.cli.tokens:TOKEN_COMMANDS",
    "sql": "api.cli.sql:sql_command",
    "dbt": "api.cli.dbt:dbt_command",
    "check": "api.cli.check:check_command",
    "crawl": "api.cli.crawl:crawl_command",
    "watch": "api.cli.watch:watch_command",
    "consume": "api.cli.consume:consume_command",
    "unreadable": "api.cli.unreadable:unreadable_command",
    "export": "api.cli.upkeep:export_command",
    "restore": "api.cli.upkeep:restore_command",
    "prune": "api.cli.upkeep:prune_command",
    "rebuild": "api.cli.upkeep:rebuild_command",
    "forget": "api.cli.forget:forget_command",
    "schema": "api.cli.schema:schema_command",
}


class _LazyGroup(TyperGroup):
    def list_commands(self, _context: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, _context: Any, name: str) -> Any:
        if name not in _COMMANDS:
            return None
        found = pkgutil.resolve_name(_COMMANDS[name])
        description, members = found if isinstance(found, tuple) else (None, {name: found})
        group = typer.Typer(name=name, help=description, no_args_is_help=bool(description), add_completion=False)
        for member, function in members.items():
            group.command(member, context_settings={"auto_envvar_prefix": "CATCHMENT"})(_explained(function))
        return typer.main.get_command(group)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def catchment() -> None:
    """A data-lineage server: OpenLineage in, GraphQL out."""


def _explained(command: Callable[..., None]) -> Callable[..., None]:
    """End with a one-line cause, not a traceback, when the fault is not ours."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        try:
            command(**arguments)
        except RefusalError as error:
            cause = error.__cause__ if isinstance(error, UnavailableError) else None
            typer.echo(f"Error: {error}" + (f": {str(cause) or type(cause).__name__}" if cause else ""), err=True)
            raise typer.Exit(1) from None
        except ValidationError as error:
            for problem in error.errors():
                typer.echo(f"Error: CATCHMENT_{str(problem['loc'][0]).upper()}: {problem['msg']}", err=True)
            raise typer.Exit(2) from None

    return run
