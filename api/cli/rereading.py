"""For the commands that read the stored events again, or that must wait until that is done."""

import asyncio
from collections.abc import Iterable

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from api.cli.common import relax_garbage_collector
from api.settings import Settings
from api.workers.rereading import work_off_rereading
from domain.errors import InvalidInputError, UnavailableError
from domain.instants import now
from persistence.database import Database
from persistence.database.rereading import Purpose, Rereading, begin_rereading, current_rereading, was_cancelled
from persistence.upkeep.rereading.stages import cancel_rereading

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


async def reread(database: Database, wanted: Rereading) -> None:
    """Returns once it has taken effect."""
    wanted.asked_at = now()
    while not await database.write(lambda db: begin_rereading(db, wanted)):
        await finish_rereading(database)
    await _work_off(database)
    if await database.read_once(lambda db: was_cancelled(db, wanted)):
        raise InvalidInputError(f"The {wanted.purpose.value} was cancelled. Nothing was changed")


async def give_up(database: Database) -> str:
    purpose = await database.write(cancel_rereading)
    await _work_off(database)
    return f"Cancelled the {purpose.value}. Nothing was changed."


async def finish_rereading(database: Database, purposes: Iterable[Purpose] = Purpose) -> Purpose | None:
    """Finishes the rereading under way if it has one of these purposes. Otherwise returns its purpose."""
    state = await database.read_once(current_rereading)
    if state and state.purpose in purposes:
        _console.print(f"Finishing the {state.purpose.value}, which reads the stored events again.")
        await _work_off(database)
        return None
    return state.purpose if state else None


async def _work_off(database: Database) -> None:
    relax_garbage_collector()
    columns = (SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as progress:
        task = progress.add_task("")

        def show(state: Rereading) -> None:
            progress.update(task, description=f"{state.events_read:,} events read; {state.stage.value}")

        try:
            await work_off_rereading(database, Settings(), show)
        except (asyncio.CancelledError, UnavailableError):
            _console.print("It is not finished. A server goes on with it, unless you run: catchment rebuild --cancel")
            raise
