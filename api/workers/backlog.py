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
from persistence.database import Database
from persistence.derive.indexing import index_some
from persistence.derive.remapping import remap_some
from persistence.engine import PAUSE_SECONDS

# Another process may have left work behind.
_POLL_SECONDS = 1
_PAUSE_FOR_INDEXING, _SHORTEST_PAUSE_SECONDS = 30, 0.2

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
        """The longer a round takes, the longer the pause after it, so that intake keeps most of the writer's time."""
        while True:
            started = time.monotonic()
            await _logged(index_all(self._database))
            pause = (time.monotonic() - started) * _PAUSE_FOR_INDEXING
            await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE_SECONDS), _POLL_SECONDS))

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


async def index_all(database: Database) -> None:
    async with database.reading() as snapshot:
        if not await has_unindexed(snapshot):
            return
    while True:
        if not await database.write(index_some):
            return
        await asyncio.sleep(PAUSE_SECONDS)


async def _logged(work: Coroutine[Any, Any, None]) -> None:
    try:
        await work
    except UnavailableError:
        pass
    except Exception:
        logger.exception("The backlog could not be worked off")
