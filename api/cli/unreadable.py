"""The `unreadable` command."""

import json
from typing import Annotated

from typer import BadParameter, Option, echo

from api.cli.common import DEFAULT_DATABASE, DatabaseOption, with_database
from domain.instants import format_instant
from persistence.database import Database
from persistence.unreadable import UnreadableMessage, clear_unreadable, unreadable_page


def unreadable_command(
    as_json: Annotated[
        bool, Option("--json", help="Print JSON Lines, with each message.", allow_from_autoenv=False)
    ] = False,
    clear: Annotated[bool, Option("--clear", help="Delete them all.", allow_from_autoenv=False)] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """List the Kafka messages that were kept aside, with their causes."""
    if clear and as_json:
        raise BadParameter("it lists nothing, so it cannot go with --json", param_hint="--clear")
    if clear:
        print(f"Messages deleted: {with_database(database, lambda opened: opened.write(clear_unreadable)):,}.")
    else:
        with_database(database, lambda opened: _list(opened, as_json))


async def _list(database: Database, as_json: bool) -> None:
    last = None
    async with database.reading() as snapshot:
        while page := await unreadable_page(snapshot, last):
            print("\n".join(map(_json_line if as_json else _plain_line, page)))
            last = page[-1]
    if last is None:
        echo("No message is kept aside.", err=True)


def _json_line(kept: UnreadableMessage) -> str:
    return json.dumps(kept._asdict() | {"at": format_instant(kept.at)})


def _plain_line(kept: UnreadableMessage) -> str:
    return f"{format_instant(kept.at)[:19]}Z  {kept.topic}[{kept.partition}]@{kept.offset}  {kept.cause}"
