"""The `unreadable` command."""

import asyncio
import json
from typing import Annotated

from typer import BadParameter, Option, echo

from api.cli.common import DEFAULT_DATABASE, DatabaseOption
from domain.instants import format_instant
from persistence.database import open_database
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
    asyncio.run(_clear(database) if clear else _list(database, as_json))


async def _list(location: str, as_json: bool) -> None:
    last = None
    async with open_database(location) as database, database.reading() as snapshot:
        while page := await unreadable_page(snapshot, last):
            print("\n".join(map(_json_line if as_json else _plain_line, page)))
            last = page[-1]
    if last is None:
        echo("No message is kept aside.", err=True)


async def _clear(location: str) -> None:
    async with open_database(location) as database:
        print(f"Messages deleted: {await database.write(clear_unreadable):,}.")


def _json_line(kept: UnreadableMessage) -> str:
    return json.dumps(kept._asdict() | {"at": format_instant(kept.at)})


def _plain_line(kept: UnreadableMessage) -> str:
    return f"{format_instant(kept.at)[:19]}Z  {kept.topic}[{kept.partition}]@{kept.offset}  {kept.cause}"
