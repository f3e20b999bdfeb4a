"""Has the SQL analysed that events bring, and stores the results."""

import asyncio
import logging
from collections.abc import Collection, Sequence

from api.workers.processes import OverrunError, SqlProcesses
from domain.analysis import AnalysisResult, AnalysisTask, analyse, overrun
from domain.keys import Key, key_of
from domain.limits import Limits
from persistence.database import Database
from persistence.intake.analyses import Tried, store_analyses
from persistence.reads.analyses import tasks_among, tasks_but_for

_STORED_AT_ONCE = 75
_KEPT_SECONDS = 5

logger = logging.getLogger("catchment")


class Analyst:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits.without_settings()
        self._running: dict[Key, asyncio.Task[AnalysisResult | None]] = {}
        self._processes = SqlProcesses(limits.max_sql_seconds)

    async def warm_up(self) -> None:
        await self._processes.warm_up()

    async def analyse(self, wanted: set[Key]) -> None:
        """Does these analyses, and those that their results outdate. The set keeps those that are still to do."""
        while wanted:
            async with self._database.reading() as snapshot:
                tasks = await tasks_among(snapshot, wanted)
            if not tasks:
                return
            done, outdated = await self._do_some(tasks)
            wanted -= done
            wanted |= outdated

    async def analyse_some(self, but_for: Collection[Key]) -> bool:
        """Returns whether any was due."""
        async with self._database.reading() as snapshot:
            tasks = await tasks_but_for(snapshot, but_for)
        if tasks:
            await self._do_some(tasks)
        return bool(tasks)

    async def attempt(self, tasks: Sequence[AnalysisTask], seconds: float) -> Tried:
        """The results that come in time. The other analyses go on, for whoever asks for them next."""
        short = [task for task in tasks if not task.is_long]
        running = list(map(self._begun, short))
        if not running or seconds <= 0:
            return []
        await asyncio.wait(running, timeout=seconds)
        return self._taken([(task, each.result()) for task, each in zip(short, running, strict=True) if each.done()])

    async def aclose(self) -> None:
        for running in self._running.values():
            running.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        await self._processes.aclose()

    async def _do_some(self, tasks: list[AnalysisTask]) -> tuple[set[Key], set[Key]]:
        """Returns the analyses that it stored, and those that their results outdated.

        It begins more than it stores, so that the processes have work meanwhile.
        """
        running = list(map(self._begun, tasks))[:_STORED_AT_ONCE]
        await asyncio.wait(running)
        tried = self._taken([(task, each.result()) for task, each in zip(tasks, running, strict=False)])
        return {task.input.key for task, _ in tried}, await self._database.write(lambda db: store_analyses(db, tried))

    def _begun(self, task: AnalysisTask) -> asyncio.Task[AnalysisResult | None]:
        """All who ask for a task share one try."""
        if (key := _key(task)) not in self._running:
            running = self._running[key] = asyncio.create_task(self._try(task))
            # Nobody may come for the result, as when a schema changes meanwhile.
            running.add_done_callback(lambda _: running.get_loop().call_later(_KEPT_SECONDS, self._drop, key))
        return self._running[key]

    def _taken(self, tried: Tried) -> Tried:
        for task, _ in tried:
            self._drop(_key(task))
        return tried

    def _drop(self, key: Key) -> None:
        if key in self._running and self._running[key].done():
            del self._running[key]

    async def _try(self, task: AnalysisTask) -> AnalysisResult | None:
        """None if the process failed, which says nothing about the SQL."""
        if task.known:
            return AnalysisResult(task.known)
        try:
            return await self._processes.call(analyse, task, self._limits, is_long=task.is_long)
        except OverrunError:
            return overrun(self._limits)
        except OSError as error:
            logger.warning("The process that analyses SQL failed: %s", error)
            return None


def _key(task: AnalysisTask) -> Key:
    return key_of(task.input, task.schema_keys)
