"""Queues, so that some requests cannot take all the memory or all the event loop."""

import asyncio
import math
from collections.abc import Mapping
from typing import Self

from anyio import Semaphore, WouldBlock

from domain.errors import BusyError
from persistence.engine.timeouts import LoopAwareTimeout

_PASSING_AT_ONCE, _PASSING_SECONDS = 8, 0.001


class Turnstile:
    """Lets a crowd through in order and a few at a time, so that other requests go on in between."""

    def __init__(self) -> None:
        self._lock, self._passed = asyncio.Lock(), 0

    async def pass_through(self) -> None:
        async with self._lock:
            self._passed += 1
            if self._passed % _PASSING_AT_ONCE == 0:
                await asyncio.sleep(_PASSING_SECONDS)


class Lanes:
    """A request that grows large queues for a place, and small ones pass it."""

    def __init__(self, places: Mapping[int, int], most_seconds: float) -> None:
        """`places` has, for some sizes, how many requests may be between that size and the next at one time."""
        self._lanes = {size: Semaphore(count) for size, count in places.items()}
        self.most_seconds = most_seconds

    def lane_for(self, size: float) -> Semaphore:
        return self._lanes[max(each for each in self._lanes if each < size)]

    def room_for(self, size: float) -> float:
        """How large a request of this size may become without changing lanes."""
        return min((each for each in self._lanes if each >= size), default=math.inf)


class Place:
    """One request's place. It needs none until it has outgrown its `room`."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self.room = lanes, lanes.room_for(0)
        self._lane: Semaphore | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.leave()

    @property
    def is_taken(self) -> bool:
        return self._lane is not None

    def leave(self) -> None:
        self._move(None, 0)

    def grow_at_once(self, size: float) -> bool:
        """Returns whether there was room."""
        if size > self.room:
            try:
                (lane := self._lanes.lane_for(size)).acquire_nowait()
            except WouldBlock:
                return False
            self._move(lane, size)
        return True

    async def grow(self, size: float) -> None:
        if size > self.room:
            try:
                async with LoopAwareTimeout(self._lanes.most_seconds):
                    await (lane := self._lanes.lane_for(size)).acquire()
            except TimeoutError:
                raise BusyError("Too many large requests are waiting") from None
            self._move(lane, size)

    def _move(self, lane: Semaphore | None, size: float) -> None:
        if self._lane:
            self._lane.release()
        self._lane, self.room = lane, self._lanes.room_for(size)
