"""Has the SQL analysed that events bring, and stores the results."""

import asyncio
import logging
from collections.abc import Collection

from api.workers.processes import OverrunError, SqlProcesses
from domain.analysis import AnalysisResult, AnalysisTask, analyse, overrun
from domain.keys import Key, key_of
from domain.limits import Limits
from persistence.database import Database
from persistence.intake.analyses import store_analyses
from persistence.reads.analyses import next_tasks

logger = logging.getLogger("catchment")


class Analyst:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits.without_settings()
        self._running: dict[Key, asyncio.Task[AnalysisResult | None]] = {}
        self._processes = SqlProcesses(limits.max_sql_seconds)

    async def analyse(self, keys: Collection[Key]) -> None:
        """Do these analyses, and those that their results outdate."""
        wanted = set(keys)
        while (reopened := await self.analyse_some(wanted)) is not None:
            wanted |= reopened

    async def analyse_some(self, wanted: Collection[Key] | None = None) -> set[Key] | None:
        """Returns the analyses that this outdated, or None if nothing can be done now."""
        async with self._database.reading() as snapshot:
            tasks = await next_tasks(snapshot, wanted)
        if not tasks:
            return None
        results = await asyncio.gather(*(asyncio.shield(self._shared(task)) for task in tasks))
        return await self._database.write(lambda db: store_analyses(db, list(zip(tasks, results, strict=True))))

    async def aclose(self) -> None:
        for running in self._running.values():
            running.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        await self._processes.aclose()

    def _shared(self, task: AnalysisTask) -> asyncio.Task[AnalysisResult | None]:
        key = key_of(task.input, task.schema_keys)
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._try(task))
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        return self._running[key]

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
