"""How queries and events share one process.

Both run on one event loop and one interpreter, where whoever computes holds up everyone else. Two rules keep that fair.
A small query needs dozens of rounds of the loop, and a batch of events would delay each of them. So batches pause for
a query that has just begun: `QueryPriority`. A heavy query, in turn, would keep producers waiting until they give up.
So after each stretch of work it leaves a gap: `HeavyQueryPacer`. docs/performance.md has what each rule earns.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# For `sys.setswitchinterval`. A query waits this long for a thread that decodes a large event, some twenty times over.
THREAD_SWITCH_SECONDS = 0.0002
# A query has priority for this long, which a batch waits out in short pauses.
_PRIORITY_SECONDS, _PAUSE_SECONDS = 0.03, 0.001
# A query is heavy once it has visited this many objects. It then works for a stretch at a time.
HEAVY_OBJECTS, _STRETCH_SECONDS = 10_000, 0.5
# A gap is many short sleeps. A write needs dozens of rounds of the loop, and one long sleep could pass in one round.
_GAP_ROUNDS, _ROUND_SECONDS = 60, 0.001
# A gap grows by this share of the time by which the stretch ran over.
_OVERRUN_SHARE = 0.25


class QueryPriority:
    """Batches pause for a query that has just begun, but for no more than half of their time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._queries = clock, 0
        self._granted_until = 0.0
        # By then, batches will have worked for as long as they have paused.
        self._even_at = 0.0

    @contextmanager
    def query(self) -> Iterator[None]:
        self._queries += 1
        self._granted_until = self._clock() + _PRIORITY_SECONDS
        try:
            yield
        finally:
            self._queries -= 1

    async def pause(self) -> None:
        for seconds in self.pauses():
            await asyncio.sleep(seconds)

    def pause_thread(self) -> None:
        for seconds in self.pauses():
            time.sleep(seconds)

    def pauses(self) -> Iterator[float]:
        while self._queries and self._even_at - _PRIORITY_SECONDS < (now := self._clock()) < self._granted_until:
            self._even_at = max(self._even_at, now) + 2 * _PAUSE_SECONDS
            yield _PAUSE_SECONDS


class HeavyQueryPacer:
    """Paces one operation. The pacers of a process share a lock, so that one query does not fill another's gap."""

    def __init__(self, lock: asyncio.Lock, stretch_seconds: float = _STRETCH_SECONDS) -> None:
        self._lock, self._stretch_seconds = lock, stretch_seconds
        self._until = time.monotonic() + stretch_seconds
        self._gap: asyncio.Task[None] | None = None
        self._gap_ended = asyncio.Event()

    async def pause(self) -> None:
        # All the operation's resolvers wait for the same gap, so that they go on together and still share their loads.
        while (overrun := time.monotonic() - self._until) > 0:
            if self._gap is None:
                self._gap_ended.clear()
                self._gap = asyncio.create_task(self._leave_gap(overrun))
            await self._gap_ended.wait()

    async def _leave_gap(self, overrun: float) -> None:
        async with self._lock:
            for _ in range(_GAP_ROUNDS):
                await asyncio.sleep(_ROUND_SECONDS + min(overrun, 1) * _OVERRUN_SHARE / _GAP_ROUNDS)
        self._gap, self._until = None, time.monotonic() + self._stretch_seconds
        self._gap_ended.set()
