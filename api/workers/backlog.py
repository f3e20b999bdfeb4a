"""Works off what changes leave behind: SQL to analyse, mappings to apply, jobs to replay, and entities to index."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine
from contextvars import Context
from typing import Any, Self

from api.workers.analyst import Analyst
from api.workers.indexer import Indexer, index_all
from domain.errors import UnavailableError
from domain.keys import Key
from domain.limits import Limits
from persistence.backlog import derive_some, has_backlog, is_remapping
from persistence.database import Database
from persistence.engine import PAUSE_SECONDS

# Another process may have left work behind.
_POLL_SECONDS = 1
# New analyses wait at most this long for those under way, and then go ahead beside them.
_GATHERING_SECONDS = 0.25

logger = logging.getLogger("catchment")


class Backlog:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self.analyst, self.indexer = database, Analyst(database, limits), Indexer(database)
        self._tasks: set[asyncio.Task[None]] = set()
        # The analyses that each task has yet to do, which the search for left-over work passes by.
        self._claims: dict[asyncio.Task[None], set[Key]] = {}
        # The latest task that requests share, and whether it still takes more.
        self._shared: asyncio.Task[None] | None = None
        self._is_gathering = False
        self._deriving = asyncio.Lock()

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

    def derive(self) -> asyncio.Task[None]:
        """It ends when no replay and no change of mappings waits."""

        async def derive_all() -> None:
            while await self._derive_some():
                pass

        return self._start(derive_all())

    async def work_off(self) -> None:
        """Also waits for the retries that are near."""
        while await self._database.read(has_backlog):
            await self.work_off_some()

    async def work_off_some(self) -> bool:
        """Returns whether there was anything to do."""
        has_derived = await self._derive_some()
        has_analysed = await self.analyst.analyse_some(but_for=set[Key]().union(*self._claims.values()))
        await asyncio.sleep(0 if has_derived and not has_analysed else PAUSE_SECONDS)
        return has_derived or has_analysed

    def keep_working(self) -> None:
        self.repeat(self._work_while_due)
        self.repeat(self.indexer.index_when_due, every=0)

    def warm_up(self) -> None:
        self._start(self.analyst.warm_up())

    def repeat(self, work: Callable[[], Coroutine[Any, Any, None]], every: float = _POLL_SECONDS) -> None:
        async def forever() -> None:
            while True:
                await _logged(work())
                await asyncio.sleep(every)

        self._start(forever())

    async def _derive_some(self) -> bool:
        # One piece at a time, however many tasks ask. Those who waited for the last commit write during the pause.
        async with self._deriving:
            if is_due := await self._database.read(is_remapping):
                await asyncio.sleep(PAUSE_SECONDS)
                await self._database.write(derive_some)
            return is_due

    async def _work_while_due(self) -> None:
        while await self._database.read(has_backlog) and await self.work_off_some():
            pass

    async def _analyse_after(self, earlier: asyncio.Task[None] | None, wanted: set[Key]) -> None:
        if earlier:
            await asyncio.wait([earlier], timeout=_GATHERING_SECONDS)
        self._is_gathering = False
        await self.analyst.analyse(wanted)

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


async def _logged(work: Coroutine[Any, Any, None]) -> None:
    try:
        await work
    except UnavailableError:
        pass
    except Exception:
        logger.exception("The backlog could not be worked off")
