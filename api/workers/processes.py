"""Reads SQL in other processes, which can be killed and hold up nothing."""

import asyncio
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psutil

from persistence.engine.timeouts import LoopAwareTimeout

T = TypeVar("T")

# The whole program of such a process, which imports none of the server. Its first reply says that it is ready.
_PROGRAM = """
import gc, os, pickle, sys
# With the server's listening socket, a process that stalls would keep the next server off its port.
os.closerange(3, 65536)
sys.path[:] = sys.argv[1:]
# Modules and syntax trees are many small objects, which the default thresholds would scan again and again.
gc.set_threshold(100_000)
import domain.analysis
gc.freeze()

reply = None
while True:
    body = pickle.dumps(reply)
    sys.stdout.buffer.write(len(body).to_bytes(8) + body)
    sys.stdout.buffer.flush()
    # The next trees then reuse memory that the processor still has in its cache.
    gc.collect(0)
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        reply = function(*arguments)
    except Exception as error:
        reply = ChildProcessError(f"it met {type(error).__name__}")
"""
_SHORT_LANES = 2
_MOST_SECONDS_TO_START = 60
_CHECK_SECONDS = 0.1
# A process has stalled if it hardly ran during so many checks. Counting checks, not time, allows for a paused server.
_CHECKS_TO_STALL = 50
_LEAST_PROGRESS_SECONDS = 0.1


class OverrunError(ChildProcessError):
    """The process has used up its processor time."""


@dataclass
class _Pool:
    idle: list[Process] = field(default_factory=list)
    users: set["SqlProcesses"] = field(default_factory=set)


_pools: defaultdict[asyncio.AbstractEventLoop, _Pool] = defaultdict(_Pool)


class SqlProcesses:
    """Each has its own lanes. Those of one event loop share their idle processes, which end with the last of them."""

    def __init__(self, most_seconds: float) -> None:
        self._most_seconds = most_seconds
        # Long SQL has a lane of its own, so that it does not hold up short SQL.
        self._short_lane, self._long_lane = asyncio.Semaphore(_SHORT_LANES), asyncio.Semaphore(1)

    async def call(self, function: Callable[..., T], *arguments: object, is_long: bool = False) -> T:
        """Calls a function of `domain`. Raises an OSError if the process fails, which says nothing about the SQL."""
        try:
            async with self._long_lane if is_long else self._short_lane:
                reply: T = await self._call(pickle.dumps((function, arguments)))
        except (EOFError, psutil.Error):
            raise ChildProcessError("it died") from None
        return reply

    async def warm_up(self) -> None:
        """Starts the processes, so that the first SQL need not wait for that."""
        await asyncio.gather(*(self.call(int) for _ in range(_SHORT_LANES)), return_exceptions=True)

    async def aclose(self) -> None:
        pool = _pools[loop := asyncio.get_running_loop()]
        pool.users.discard(self)
        if not pool.users:
            del _pools[loop]
            while pool.idle:
                await _end(pool.idle.pop())

    async def _call(self, request: bytes) -> Any:
        pool = _pools[asyncio.get_running_loop()]
        pool.users.add(self)
        pool.idle = [each for each in pool.idle if each.returncode is None]
        process = pool.idle.pop() if pool.idle else await _start()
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
        pool.idle.append(process)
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
    """Only the process's CPU time counts against the limit, so a busy machine changes no result."""
    # Most replies come before the first check, and then nothing is spent on watching.
    if size := await _size_of_reply(process):
        return await _read(process, size)
    times = psutil.Process(process.pid).cpu_times
    at_start = at_last_check = times().user
    checks = 0
    while not (size := await _size_of_reply(process)):
        used, checks = times().user, checks + 1
        if used - at_start > most_seconds:
            raise OverrunError("it took too long")
        if checks % _CHECKS_TO_STALL == 0:
            if used - at_last_check < _LEAST_PROGRESS_SECONDS:
                raise ChildProcessError("it stalled")
            at_last_check = used
    return await _read(process, size)


async def _size_of_reply(process: Process) -> int:
    """0 if it has not begun when the next check is due."""
    assert process.stdout
    with suppress(TimeoutError):
        async with asyncio.timeout(_CHECK_SECONDS):
            return int.from_bytes(await process.stdout.readexactly(8))
    return 0


async def _read(process: Process, size: int) -> object:
    assert process.stdout
    async with LoopAwareTimeout(_CHECKS_TO_STALL * _CHECK_SECONDS):
        return pickle.loads(await process.stdout.readexactly(size))


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    # A process that hangs on a disk may survive the kill, so the wait is limited.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            await process.communicate()
