"""Heavy operations pause together. If each kept its own time, one would always fill another's gap."""

import asyncio
import time
from collections.abc import Callable

from api.workers.scheduling import HeavyQueryPacer

_MOST_SECONDS_FOR_A_WRITE, _POLL_SECONDS = 0.1, 0.002


class SharedPacer:
    def __init__(self, is_writing: Callable[[], bool]) -> None:
        self._is_writing, self._operations = is_writing, set[object]()
        self._pacer = HeavyQueryPacer(asyncio.Lock())
        self._giving_way: asyncio.Task[None] | None = None
        self._works_until = 0.0

    async def pause(self, operation: object) -> None:
        if not self._operations:
            self._pacer = HeavyQueryPacer(asyncio.Lock())
        self._operations.add(operation)
        await self._pacer.pause()
        if not self._giving_way and self._is_writing() and time.monotonic() > self._works_until:
            self._giving_way = asyncio.create_task(self._give_way())
        if self._giving_way:
            await asyncio.shield(self._giving_way)

    def leave(self, operation: object) -> None:
        self._operations.discard(operation)

    async def _give_way(self) -> None:
        """A write needs dozens of rounds of the event loop, and heavy operations make each of them long.

        They wait for no more than half of their time.
        """
        waited = 0.0
        while self._is_writing() and waited < _MOST_SECONDS_FOR_A_WRITE:
            await asyncio.sleep(_POLL_SECONDS)
            waited += _POLL_SECONDS
        self._giving_way, self._works_until = None, time.monotonic() + waited
