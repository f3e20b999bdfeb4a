"""Takes a rereading to its end. Every server and command can, so it goes on if the one that began it dies."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from api.workers.backlog import Backlog
from api.workers.indexer import index_all
from domain.errors import BusyError
from domain.events.decoder import Decoder
from domain.instants import now
from domain.limits import Limits
from persistence.backlog import backlog_size, is_remapping
from persistence.database import Database, NoDraftError
from persistence.database.rereading import Rereading, Stage, current_rereading
from persistence.engine import PAUSE_SECONDS
from persistence.upkeep.rereading.stages import AFTER_BACKLOG, take_step

# Waiting for a slow query or an export to end holds up everyone else, so it is tried less and less often.
_MOST_BUSY_SECONDS = 5
# Producers may bring new SQL as fast as it is analysed. What is left after this many tries is done afterwards.
_SMALL_BACKLOG, _MOST_TRIES = 100, 150

logger = logging.getLogger("catchment")


async def work_off_rereading(
    database: Database, limits: Limits, show: Callable[[Rereading], None] = lambda _: None
) -> None:
    stage, decoder, rest = None, Decoder(limits.for_stored_events()), PAUSE_SECONDS
    while state := await database.read_once(current_rereading):
        show(state)
        if state.stage is not stage:
            logger.info("The %s is %s", state.purpose.value, (stage := state.stage).value)
        # The pause between two steps holds across all processes.
        if 0 <= (waited := (now() - state.stepped_at) / 1e6) < PAUSE_SECONDS and _is_long(state):
            await asyncio.sleep(PAUSE_SECONDS - waited)
            continue
        try:
            if state.stage in AFTER_BACKLOG:
                with suppress(NoDraftError):
                    await _work_off_backlog(database.draft(), limits)
                    await index_all(database.draft())
            await take_step(database, state, decoder)
            rest = PAUSE_SECONDS
        except BusyError:
            await asyncio.sleep(rest := min(3 * rest, _MOST_BUSY_SECONDS))


def _is_long(state: Rereading) -> bool:
    """A stage that ends in a step or two needs no pauses."""
    return bool(state.after) or state.stage is Stage.WIPE_FREE_SPACE


async def _work_off_backlog(draft: Database, limits: Limits) -> None:
    async with Backlog(draft, limits) as backlog:
        tries = 0
        while tries < _MOST_TRIES:
            async with draft.reading() as snapshot:
                if not (size := await backlog_size(snapshot)):
                    return
                if size < _SMALL_BACKLOG and not await is_remapping(snapshot):
                    tries += 1
            await backlog.work_off_some()
