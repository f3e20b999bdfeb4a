from functools import partial
from typing import Annotated, Any

from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from api.cli.common import DEFAULT_DATABASE, DatabaseOption, with_database
from domain.access import Role, Scope
from domain.instants import format_instant
from persistence.tokens import create_token, list_tokens, revoke_token


def _globs(description: str) -> Any:
    # The collectors read variables of the same names, which mean something else.
    return Option(help=f"{description} Repeatable.", metavar="GLOB", allow_from_autoenv=False)


def _create(
    name: Annotated[str, Argument(help="Who or what will use it.")],
    role: Annotated[Role, Option(help="What it may do.", case_sensitive=False)],
    job_namespace: Annotated[list[str] | None, _globs("Hold it to the jobs in these namespaces.")] = None,
    dataset_namespace: Annotated[
        list[str] | None, _globs("Let it write and describe only the datasets in these.")
    ] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    scope = Scope(tuple(job_namespace or ()), tuple(dataset_namespace or ()))
    create = partial(create_token, name=name, role=role, scope=scope if any(scope) else None)
    print(with_database(database, lambda opened: opened.write(create)))


def _list(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """List the tokens by name."""
    table = Table("NAME", "ROLE", "CREATED (UTC)", "REVOKED (UTC)", "JOBS", "DATASETS", box=None, pad_edge=False)
    for token in with_database(database, lambda opened: opened.read_once(list_tokens)):
        times = (format_instant(at)[:19] if at else "" for at in (token.created_at, token.revoked_at))
        table.add_row(token.name, token.role, *times, *map(" ".join, token.scope or ()))
    # Names are users' text, so none of it is read as markup.
    Console(width=200, markup=False, emoji=False, highlight=False).print(table)


def _revoke(
    name: Annotated[str, Argument(help="The token's name.")], database: DatabaseOption = DEFAULT_DATABASE
) -> None:
    """Revoke a token. Running servers refuse it from the next request on."""
    with_database(database, lambda opened: opened.write(partial(revoke_token, name=name)))
    print(f"Revoked {name}.")


TOKEN_COMMANDS = ("Make, list and revoke access tokens.", {"create": _create, "list": _list, "revoke": _revoke})
