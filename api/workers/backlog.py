"""Works off what changes leave behind: SQL to analyse, mappings to apply, and entities to index."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Coroutine
from contextvars import Context
from typing import Any, Self

from api.workers.analyst import Analyst
from domain.errors import UnavailableError
from domain.keys import Key
from domain.limits import Limits
from persistence.backlog import has_backlog, has_unindexed
from persistence.database import Database, Transaction
from persistence.derive.indexing import index_some
from persistence.derive.remapping import remap_some
from persistence.engine import PAUSE_SECONDS

# Another process may have left work behind.
_POLL_SECONDS = 1
_INDEXING_POLL_SECONDS = 0.25
# A batch of indexing that kept another writer waiting is followed by a pause this many times as long.
_GIVING_WAY = 10

logger = logging.getLogger("catchment")


class Backlog:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._analyst = database, Analyst(database, limits)
        self._tasks: set[asyncio.Task[None]] = set()
        # The analyses for a task that has not begun yet, and that task.
        self._next: tuple[set[Key], asyncio.Task[None]] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Unfinished work stays in the database, for the next process."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._analyst.aclose()

    def analyse(self, keys: Collection[Key], *, is_slow: bool) -> asyncio.Task[None]:
        """Analyses that are asked for together share a task. Slow ones get their own, so they hold up no others."""

        async def analyse_together(wanted: set[Key]) -> None:
            self._next = None
            await self._analyst.analyse(wanted)

        if is_slow:
            return self._start(self._analyst.analyse(keys))
        if self._next is None:
            wanted: set[Key] = set()
            self._next = wanted, self._start(analyse_together(wanted))
        self._next[0].update(keys)
        return self._next[1]

    async def work_off(self) -> None:
        while await self._has_work():
            await self.work_off_some()

    async def work_off_some(self) -> None:
        await self._database.write(remap_some)
        await self._analyst.analyse_some()
        await asyncio.sleep(PAUSE_SECONDS)

    def keep_working(self) -> None:
        self.repeat(self.work_off)
        self._start(self._keep_indexing())

    def repeat(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def forever() -> None:
            while True:
                await _logged(work())
                await asyncio.sleep(_POLL_SECONDS)

        self._start(forever())

    async def _keep_indexing(self) -> None:
        while True:
            await _logged(index_all(self._database, gives_way=True))
            await asyncio.sleep(_INDEXING_POLL_SECONDS)

    async def _has_work(self) -> bool:
        async with self._database.reading() as snapshot:
            return await has_backlog(snapshot)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(_logged(work), name="backlog", context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def work_off(database: Database, limits: Limits) -> None:
    """Works off the whole backlog, for a command that must not end with work left."""
    async with Backlog(database, limits) as backlog:
        await backlog.work_off()
    await index_all(database)


async def index_all(database: Database, *, gives_way: bool = False) -> None:
    async def timed(db: Transaction) -> tuple[float, bool]:
        return time.monotonic(), await index_some(db)

    async with database.reading() as snapshot:
        has_more = await has_unindexed(snapshot)
    while has_more:
        started, has_more = await database.write(timed)
        if gives_way and database.is_writing:
            await asyncio.sleep((time.monotonic() - started) * _GIVING_WAY)
        elif has_more:
            await asyncio.sleep(PAUSE_SECONDS)


async def _logged(work: Coroutine[Any, Any, None]) -> None:
    try:
        await work
    except UnavailableError:
        pass
    except Exception:
        logger.exception("The backlog could not be worked off")
