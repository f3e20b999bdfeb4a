from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from api.background import work_off
from api.commands.archives import read_archive, write_archive
from api.commands.common import DEFAULT_DATABASE, DatabaseOption, with_database
from api.settings import Settings
from domain.errors import InvalidInputError
from domain.instants import format_instant, now, parse_instant
from persistence.database import Database
from persistence.dialects import dialect_for
from persistence.upkeep.copying import restore_parts
from persistence.upkeep.pruning import prune_events, prune_runs
from persistence.upkeep.rebuilding import rebuild

_KEPT_DAYS = 90


def export_command(
    file: Annotated[Path, Argument(help="Where to write it; - is standard output.")],
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Write all that is stored to one file, from one snapshot. Servers may go on running."""
    count = with_database(_existing(database), lambda opened: write_archive(opened, file))
    echo(f"Rows exported: {count:,}.", err=True)


def restore_command(
    file: Annotated[Path, Argument(help="An export; - is standard input.")], database: DatabaseOption = DEFAULT_DATABASE
) -> None:
    """Fill an empty database of either kind from an export, ids and tokens included."""
    with read_archive(file) as parts:
        count = with_database(database, lambda opened: opened.write(lambda db: restore_parts(db, parts)))
    print(f"Rows restored: {count:,}.")


def prune_command(
    older_than: Annotated[int | None, Option(help=f"In days; {_KEPT_DAYS} unless given.", min=0, max=100_000)] = None,
    before: Annotated[str | None, Option(help="An ISO 8601 date or time, in place of --older-than.")] = None,
    runs: Annotated[bool, Option("--runs", help="Also drop old runs that only repeat their neighbours.")] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Drop old events. The graph, its past and all that people made stay as they are."""
    if before and older_than is not None:
        raise BadParameter("give it or --older-than, not both", param_hint="--before")
    age = timedelta(days=_KEPT_DAYS if older_than is None else older_than)
    try:
        cutoff = parse_instant(before) if before else now() - age // timedelta(microseconds=1)
    except ValueError:
        raise BadParameter("it is no ISO 8601 date or time", param_hint="--before") from None

    async def prune(opened: Database) -> tuple[int, int]:
        return await prune_events(opened, cutoff), await prune_runs(opened, cutoff) if runs else 0

    event_count, run_count = with_database(_existing(database), prune)
    print(f"Pruned before {format_instant(cutoff)}. Events: {event_count:,}. Runs: {run_count:,}.")


def rebuild_command(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Derive the graph afresh from what was received."""

    async def run(opened: Database) -> int:
        count = await opened.write(rebuild)
        await work_off(opened, Settings())
        return count

    print(f"Rebuilt the graph. Assets: {with_database(_existing(database), run):,}.")


def _existing(location: str) -> str:
    """A mistyped path must not pass for an empty database."""
    if (path := dialect_for(location).path) and not path.exists():
        raise InvalidInputError(f"There is no database at {path}")
    return location
