"""Works off what changes leave behind: SQL to analyse, mappings to apply, and entities to index."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, Self

from api.workers.analyst import Analyst
from domain.errors import UnavailableError
from domain.keys import Key
from domain.limits import Limits
from persistence.backlog import has_backlog, has_unindexed, is_remapping
from persistence.database import Database, Transaction
from persistence.derive.indexing import index_some
from persistence.derive.remapping import remap_some
from persistence.engine import PAUSE_SECONDS

# Another process may have left work behind.
_POLL_SECONDS = 1
_INDEXING_POLL_SECONDS, _QUIET_SECONDS = 0.25, 0.015
# New analyses wait at most this long for those under way, and then go ahead beside them.
_GATHERING_SECONDS = 0.25
# A batch of indexing that kept another writer waiting is followed by a pause this many times as long.
_GIVING_WAY = 10

logger = logging.getLogger("catchment")


class Backlog:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self.analyst = database, Analyst(database, limits)
        self._tasks: set[asyncio.Task[None]] = set()
        # The analyses that each task has yet to do, which the search for left-over work passes by.
        self._claims: dict[asyncio.Task[None], set[Key]] = {}
        # The latest task that requests share, and whether it still takes more.
        self._shared: asyncio.Task[None] | None = None
        self._is_gathering = False
        self._may_index = asyncio.Event()
        self._quiet: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Unfinished work stays in the database, for the next process."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.analyst.aclose()

    def analyse(self, keys: Collection[Key], *, is_slow: bool) -> asyncio.Task[None]:
        """Requests share a task, since storing many results costs little more than one. Slow SQL gets its own."""
        wanted = set(keys)
        if is_slow:
            return self._claim(wanted, self.analyst.analyse(wanted))
        if self._shared and self._is_gathering:
            self._claims[self._shared] |= wanted
        else:
            self._shared, self._is_gathering = self._claim(wanted, self._analyse_after(self._shared, wanted)), True
        return self._shared

    async def work_off(self) -> None:
        """Also waits for the retries that are near."""
        while await self._has(has_backlog):
            await self.work_off_some()

    async def work_off_some(self) -> bool:
        """Returns whether there was anything to do."""
        if has_remapped := await self._has(is_remapping):
            await self._database.write(remap_some)
        has_analysed = await self.analyst.analyse_some(but_for=set[Key]().union(*self._claims.values()))
        await asyncio.sleep(PAUSE_SECONDS)
        return has_remapped or has_analysed

    def keep_working(self) -> None:
        self.repeat(self._work_while_due)
        self._start(self._keep_indexing())

    def index_when_quiet(self) -> None:
        """Call it after storing events, so that they can be searched as soon as intake pauses."""
        if self._quiet:
            self._quiet.cancel()
        self._quiet = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._index_unless_writing)

    def warm_up(self) -> None:
        self._start(self.analyst.warm_up())

    def repeat(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def forever() -> None:
            while True:
                await _logged(work())
                await asyncio.sleep(_POLL_SECONDS)

        self._start(forever())

    async def _keep_indexing(self) -> None:
        while True:
            await _logged(index_all(self._database, gives_way=True))
            self._may_index.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._may_index.wait(), _INDEXING_POLL_SECONDS)

    def _index_unless_writing(self) -> None:
        if not self._database.is_writing:
            self._may_index.set()

    async def _work_while_due(self) -> None:
        while await self._has(has_backlog) and await self.work_off_some():
            pass

    async def _analyse_after(self, earlier: asyncio.Task[None] | None, wanted: set[Key]) -> None:
        if earlier:
            await asyncio.wait([earlier], timeout=_GATHERING_SECONDS)
        self._is_gathering = False
        await self.analyst.analyse(wanted)

    async def _has(self, question: Callable[[Transaction], Awaitable[bool]]) -> bool:
        async with self._database.reading() as snapshot:
            return await question(snapshot)

    def _claim(self, wanted: set[Key], work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._claims[task := self._start(work)] = wanted
        task.add_done_callback(self._claims.pop)
        return task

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
