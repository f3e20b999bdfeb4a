"""Brings the search index up to date, in the gaps that intake leaves."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from persistence.backlog import has_unindexed
from persistence.database import Database, Transaction
from persistence.derive.indexing import index_some
from persistence.engine import PAUSE_SECONDS

# Intake has paused once no event has come for this long. Without a pause, and for other processes' work, it polls.
_QUIET_SECONDS, _POLL_SECONDS = 0.01, 0.25
# A batch of indexing that kept others waiting is followed by a rest this many times as long, or until intake pauses.
_GIVING_WAY = 10


class Indexer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._requests, self._has_paused = 0, asyncio.Event()
        self._quiet: asyncio.TimerHandle | None = None

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Goes around the intake of a request's events."""
        self._requests += 1
        self._has_paused.clear()
        if self._quiet:
            self._quiet.cancel()
        try:
            yield
        finally:
            self._requests -= 1
            if not self._requests:
                self._quiet = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._has_paused.set)

    async def index_when_due(self) -> None:
        """Waits for a pause or the next poll, and then indexes all that is waiting."""
        await self._rest(_POLL_SECONDS)
        self._has_paused.clear()
        has_more = await self._database.read(has_unindexed)
        while has_more:
            self._has_paused.clear()
            started, has_more = await self._database.write(_timed_batch)
            if self._requests or self._database.is_writing:
                await self._rest((time.monotonic() - started) * _GIVING_WAY)
            elif has_more:
                await asyncio.sleep(PAUSE_SECONDS)

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            # `wait_for` would lose a cancellation that comes with the pause, and the server could not end.
            async with asyncio.timeout(seconds):
                await self._has_paused.wait()


async def index_all(database: Database) -> None:
    if await database.read(has_unindexed):
        while await database.write(index_some):  # noqa: ASYNC110
            await asyncio.sleep(PAUSE_SECONDS)


async def _timed_batch(db: Transaction) -> tuple[float, bool]:
    return time.monotonic(), await index_some(db)
