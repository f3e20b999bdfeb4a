"""Analyses SQL in other processes, which can be killed and hold up nothing."""

import asyncio
from collections.abc import Collection

import anyio
from anyio import to_process

from domain.keys import Key, key_of
from domain.limits import Limits
from domain.sql.answers import Result, Task, answer, refusal
from persistence.database import Database
from persistence.reads.analyses import next_tasks
from persistence.writes.answers import store_answers


class Analyst:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database = database
        # Without the rest of the settings, which the other processes have no need of.
        self._limits = Limits(**limits.model_dump(include=set(Limits.model_fields)))
        # Long queries queue by themselves, so that short ones pass them.
        self._short_lane, self._long_lane = asyncio.Semaphore(2), asyncio.Semaphore(1)
        self._running: dict[Key, asyncio.Task[Result]] = {}

    async def analyse(self, keys: Collection[Key]) -> None:
        """Do these analyses, and those that their results outdate."""
        wanted = set(keys)
        while (reopened := await self.analyse_some(wanted)) is not None:
            wanted |= reopened

    async def analyse_some(self, wanted: Collection[Key] | None = None) -> set[Key] | None:
        """Returns the analyses that this outdated, or None if nothing was waiting."""
        async with self._database.reading() as snapshot:
            tasks = await next_tasks(snapshot, wanted)
        if not tasks:
            return None
        results = await asyncio.gather(*(asyncio.shield(self._shared(task)) for task in tasks))
        return await self._database.write(lambda db: store_answers(db, list(zip(tasks, results, strict=True))))

    async def aclose(self) -> None:
        for running in self._running.values():
            running.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _shared(self, task: Task) -> asyncio.Task[Result]:
        key = key_of(task.question, task.schemas)
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._answer(task))
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        return self._running[key]

    async def _answer(self, task: Task) -> Result:
        async with self._long_lane if task.sql.is_long else self._short_lane:
            # A process may also die of a signal that has nothing to do with the SQL.
            for _ in range(2):
                try:
                    with anyio.fail_after(self._limits.max_sql_seconds):
                        return await to_process.run_sync(answer, task, self._limits, cancellable=True)
                except TimeoutError:
                    return refusal(str(self._limits.exceeded("max_sql_seconds", "the time to analyse it, in seconds,")))
                except anyio.BrokenWorkerProcess:
                    pass
            return refusal("the process that analysed it died")
