"""Reads SQL in other processes, which can be killed and hold up nothing."""

import asyncio
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

# The whole program of such a process, which imports none of the server. Its first reply says that it is ready.
_PROGRAM = """
import gc, os, pickle, sys
# With the server's listening socket, a process that stalls would keep the next server off its port.
os.closerange(3, 65536)
sys.path[:] = sys.argv[1:]
import domain.analysis
# A syntax tree is many small objects, which the default thresholds would scan again and again.
gc.freeze()
gc.set_threshold(100_000)

reply = None
while True:
    body = pickle.dumps(reply)
    sys.stdout.buffer.write(len(body).to_bytes(8) + body)
    sys.stdout.buffer.flush()
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        reply = function(*arguments)
    except Exception as error:
        reply = ChildProcessError(f"it met {type(error).__name__}")
"""
_MOST_SECONDS_TO_START = 60
_CHECK_SECONDS = 0.1
# A process has stalled if it hardly ran during so many checks. Counting checks, not time, allows for a paused server.
_CHECKS_TO_STALL = 50
_LEAST_PROGRESS_SECONDS = 0.1


class OverrunError(ChildProcessError):
    """The process has used up its processor time."""


class SqlProcesses:
    def __init__(self, most_seconds: float) -> None:
        self._most_seconds = most_seconds
        self._idle: list[Process] = []
        # Long SQL has a lane of its own, so that it does not hold up short SQL.
        self._short_lane, self._long_lane = asyncio.Semaphore(2), asyncio.Semaphore(1)

    async def call(self, function: Callable[..., T], *arguments: object, is_long: bool = False) -> T:
        """Calls a function of `domain`. Raises an OSError if the process fails, which says nothing about the SQL."""
        try:
            async with self._long_lane if is_long else self._short_lane:
                reply: T = await self._call(pickle.dumps((function, arguments)))
        except (EOFError, psutil.Error):
            raise ChildProcessError("it died") from None
        return reply

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _call(self, request: bytes) -> Any:
        self._idle = [each for each in self._idle if each.returncode is None]
        process = self._idle.pop() if self._idle else await _start()
        try:
            assert process.stdin
            if process.stdin.is_closing():
                raise EOFError
            process.stdin.write(request)
            reply = await _reply(process, self._most_seconds)
            if isinstance(reply, ChildProcessError):
                raise reply
        except BaseException:
            await _end(process)
            raise
        self._idle.append(process)
        return reply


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
                raise OverrunError("it took too long")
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
