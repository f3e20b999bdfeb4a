from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from api.cli.archives import read_archive, write_archive
from api.cli.common import DEFAULT_DATABASE, DatabaseOption, existing, instant_of, with_database
from api.cli.rereading import finish_rereading, give_up, reread
from api.settings import Settings
from api.workers.indexer import index_all
from domain.instants import format_instant, now
from persistence.database import Database
from persistence.database.rereading import Purpose, Rereading, Stage, current_rereading
from persistence.reads.assets import count_assets
from persistence.upkeep.copying import restore_parts
from persistence.upkeep.pruning import prune_events, prune_runs

_KEPT_DAYS = 90


def export_command(
    file: Annotated[Path, Argument(help="Where to write it; - is standard output.")],
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Write all that is stored to one file, from one snapshot. Servers may go on running."""

    async def export(opened: Database) -> int:
        # Otherwise the file would hold what is being blanked or forgotten.
        await finish_rereading(opened, [Purpose.UPGRADE, Purpose.FORGET])
        return await write_archive(opened, file)

    echo(f"Rows exported: {with_database(existing(database), export):,}.", err=True)


def restore_command(
    file: Annotated[Path, Argument(help="An export; - is standard input.")], database: DatabaseOption = DEFAULT_DATABASE
) -> None:
    """Fill an empty database of either kind from an export, ids and tokens included."""
    with read_archive(file) as (parts, is_older):

        async def restore(opened: Database) -> int:
            count = await opened.write(lambda db: restore_parts(db, parts, is_older=is_older))
            await finish_rereading(opened)
            await index_all(opened)
            return count

        count = with_database(database, restore)
    print(f"Rows restored: {count:,}.")


def prune_command(
    older_than: Annotated[int | None, Option(help=f"In days; {_KEPT_DAYS} unless given.", min=0, max=100_000)] = None,
    before: Annotated[str | None, Option(help="An ISO 8601 date or time, in place of --older-than.")] = None,
    runs: Annotated[bool, Option("--runs", help="Also drop old runs and events that only repeat others.")] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Cut old events down to outlines. The graph, its past and all that people made stay as they are."""
    if before and older_than is not None:
        raise BadParameter("give it or --older-than, not both", param_hint="--before")
    age = timedelta(days=_KEPT_DAYS if older_than is None else older_than)
    cutoff = instant_of(before, "--before") if before else now() - age // timedelta(microseconds=1)

    async def prune(opened: Database) -> tuple[int, int]:
        await finish_rereading(opened)
        return await prune_events(opened, cutoff), await prune_runs(opened, cutoff, Settings()) if runs else 0

    event_count, run_count = with_database(existing(database), prune)
    print(f"Pruned before {format_instant(cutoff)}. Events: {event_count:,}. Runs: {run_count:,}.")


def rebuild_command(
    cancel: Annotated[bool, Option("--cancel", help="Give up the rebuild or forget that is under way.")] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Read the stored events again and derive the graph afresh. Servers go on serving meanwhile."""

    async def rebuild(opened: Database) -> str:
        waiting = await opened.read_once(current_rereading)
        if waiting and waiting.stage is Stage.CREATE_DRAFT and waiting.purpose is Purpose.UPGRADE:
            # An upgrade does all that a rebuild does.
            await finish_rereading(opened)
        else:
            await reread(opened, Rereading(Purpose.REBUILD))
        async with opened.reading() as snapshot:
            return f"Rebuilt the graph. Assets: {await count_assets(snapshot):,}."

    print(with_database(existing(database), give_up if cancel else rebuild))
