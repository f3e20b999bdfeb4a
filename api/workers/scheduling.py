"""How queries and events share one process.

Both run on one event loop and one interpreter, where whoever computes holds up everyone else. Two rules keep that fair.
A small query needs dozens of rounds of the loop, and a batch of events would delay each of them. So batches pause for
a query that has just begun: `QueryPriority`. A heavy query, in turn, would keep producers waiting until they give up.
So it leaves a gap after each stretch of work, and for a write: `HeavyQueryPacer`.
docs/performance.md has what each earns.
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
HEAVY_OBJECTS, _STRETCH_SECONDS = 10_000, 0.15
# A gap is many short sleeps. A write needs dozens of rounds of the loop, and one long sleep could pass in one round.
_GAP_ROUNDS, _ROUND_SECONDS = 20, 0.001
# A write that is under way gets a gap at once, of up to so many. Heavy queries then work for at least this long.
_MOST_ROUNDS_FOR_A_WRITE, _LEAST_WORK_SECONDS = 100, 0.02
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
    """Heavy operations pause together. If each kept its own time, one would always fill another's gap."""

    def __init__(self, is_writing: Callable[[], bool] = bool, stretch_seconds: float = _STRETCH_SECONDS) -> None:
        self._is_writing, self._stretch_seconds = is_writing, stretch_seconds
        self._operations: set[object] = set()
        self._gap: asyncio.Task[None] | None = None
        self._gap_ended = asyncio.Event()
        # When the stretch ends, and from when it may be broken for a write.
        self._until = self._gives_way_at = 0.0

    async def pause(self, operation: object) -> None:
        if not self._operations:
            self._until = time.monotonic() + self._stretch_seconds
        self._operations.add(operation)
        # All resolvers wait for the same gap, so that they go on together and still share their loads. Thousands of
        # them may outlast a stretch, so each looks again when it wakes.
        while self._gap or self._begin_gap():
            await self._gap_ended.wait()

    def leave(self, operation: object) -> None:
        self._operations.discard(operation)

    def _begin_gap(self) -> bool:
        """Returns whether one was due."""
        if (now := time.monotonic()) > self._until:
            self._gap = asyncio.create_task(self._leave_gap(now - self._until))
        elif now > self._gives_way_at and self._is_writing():
            self._gap = asyncio.create_task(self._give_way())
        else:
            return False
        self._gap_ended.clear()
        return True

    async def _leave_gap(self, overrun: float) -> None:
        for _ in range(_GAP_ROUNDS):
            await asyncio.sleep(_ROUND_SECONDS + min(overrun, 1) * _OVERRUN_SHARE / _GAP_ROUNDS)
        self._gap, self._until = None, time.monotonic() + self._stretch_seconds
        self._gap_ended.set()

    async def _give_way(self) -> None:
        """For no more than half of their time."""
        rounds = 0
        while self._is_writing() and rounds < _MOST_ROUNDS_FOR_A_WRITE:
            await asyncio.sleep(_ROUND_SECONDS)
            rounds += 1
        self._gap, self._gives_way_at = None, time.monotonic() + max(rounds * _ROUND_SECONDS, _LEAST_WORK_SECONDS)
        self._gap_ended.set()
