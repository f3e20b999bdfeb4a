"""Analyses SQL in other processes, which can be killed and hold up nothing."""

import asyncio
import logging
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Collection
from contextlib import suppress
from itertools import count

import psutil

from domain.analysis import AnalysisResult, AnalysisTask, refusal
from domain.keys import Key, key_of
from domain.limits import Limits
from persistence.database import Database
from persistence.intake.analyses import store_analyses
from persistence.reads.analyses import next_tasks

# The whole program of an analysing process, which imports none of the server. Its first reply says that it is ready.
_PROGRAM = """
import os, pickle, sys
# With the server's listening socket, a process that stalls would keep the next server off its port.
os.closerange(3, 65536)
sys.path[:] = sys.argv[1:]
from domain.analysis import analyse

reply = None
while True:
    body = pickle.dumps(reply)
    sys.stdout.buffer.write(len(body).to_bytes(8) + body)
    sys.stdout.buffer.flush()
    request = pickle.load(sys.stdin.buffer)
    try:
        reply = analyse(*request)
    except Exception as error:
        reply = type(error).__name__
"""
_MOST_SECONDS_TO_START = 60
_CHECK_SECONDS = 0.1
# A process has stalled if it hardly ran during so many checks. Counting checks, not time, allows for a paused server.
_CHECKS_TO_STALL = 50
_LEAST_PROGRESS_SECONDS = 0.1

logger = logging.getLogger("catchment")


class Analyst:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits.without_settings()
        # Long SQL has a lane of its own, so that it does not hold up short SQL.
        self._short_lane, self._long_lane = asyncio.Semaphore(2), asyncio.Semaphore(1)
        self._running: dict[Key, asyncio.Task[AnalysisResult | None]] = {}
        self._idle: list[Process] = []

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
        while self._idle:
            await _end(self._idle.pop())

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
        async with self._long_lane if task.is_long else self._short_lane:
            try:
                return await self._run(task)
            except (OSError, EOFError, psutil.Error) as error:
                cause = error if isinstance(error, OSError) else "it died"
                logger.warning("The process that analyses SQL failed: %s", cause)
                return None

    async def _run(self, task: AnalysisTask) -> AnalysisResult:
        self._idle = [each for each in self._idle if each.returncode is None]
        process = self._idle.pop() if self._idle else await _start()
        try:
            assert process.stdin
            if process.stdin.is_closing():
                raise EOFError
            process.stdin.write(pickle.dumps((task, self._limits)))
            reply = await _reply(process, self._limits.max_sql_seconds)
            if not isinstance(reply, AnalysisResult):
                raise ChildProcessError(f"it met {reply}")
        except BaseException as error:
            await _end(process)
            if isinstance(error, _OverrunError):
                return refusal(str(self._limits.exceeded("max_sql_seconds", "the time to analyse it, in seconds,")))
            raise
        self._idle.append(process)
        return reply


class _OverrunError(ChildProcessError):
    """The process has used up its processor time."""


async def _start() -> Process:
    # -P keeps the working directory off its path. What sqlglot logs may quote the SQL.
    command = (sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path))
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        await _reply(process, _MOST_SECONDS_TO_START)
    except BaseException:
        await _end(process)
        raise
    return process


async def _reply(process: Process, most_seconds: float) -> object:
    """Awaits the reply. Only the process's CPU time counts against the limit, so a busy machine changes no result."""
    times = psutil.Process(process.pid).cpu_times
    at_start = at_last_check = times().user
    reading = asyncio.create_task(_read(process))
    try:
        for checks in count(1):
            await asyncio.wait([reading], timeout=_CHECK_SECONDS)
            if reading.done():
                break
            used = times().user
            if used - at_start > most_seconds:
                raise _OverrunError("it took too long")
            if checks % _CHECKS_TO_STALL == 0:
                if used - at_last_check < _LEAST_PROGRESS_SECONDS:
                    raise ChildProcessError("it stalled")
                at_last_check = used
        return reading.result()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)


async def _read(process: Process) -> object:
    assert process.stdout
    size = int.from_bytes(await process.stdout.readexactly(8))
    return pickle.loads(await process.stdout.readexactly(size))


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    # A process that hangs on a disk may survive the kill, so the wait is limited.
    with suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), 1)
