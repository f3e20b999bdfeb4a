"""What one request may still spend. The operations of a batch share it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from api.lanes import Place
from api.workers.scheduling import HEAVY_OBJECTS
from domain.errors import LimitError
from domain.limits import Limit, Limits

R = TypeVar("R")

_CHARACTERS_PER_OBJECT = 400
_TIME = "The time that the request took, in seconds,"


class NoPlaceError(Exception):
    """The work has grown to a size of which there are too many already."""

    def __init__(self, size: float) -> None:
        self.size = size


class Budget:
    """Once it is spent, the work is cancelled."""

    def __init__(self, limits: Limits, place: Place) -> None:
        self._limits, self.place, self._is_repeatable = limits, place, False
        self.exhausted_by: LimitError | NoPlaceError | None = None
        self._work: asyncio.Future[Any] | None = None
        self._payload_deadline = math.inf
        self.renew()

    def renew(self) -> None:
        """Each result of a subscription may spend as much as a query."""
        self._deadline = time.monotonic() + self._limits.max_query_seconds
        self._returned = self._visited = 0
        self._characters = 0.0

    def check_time(self) -> None:
        """Call it before an operation of a batch starts."""
        if time.monotonic() > self._deadline:
            raise self._limits.exceeded("max_query_seconds", _TIME)

    async def spend_on(self, work: Awaitable[R]) -> R:
        """Raises what it is `exhausted_by`, if the work had to be cancelled."""
        self.exhausted_by = None
        self._work = running = asyncio.ensure_future(work)
        try:
            await running
        except asyncio.CancelledError:
            if self.exhausted_by is None:
                raise
        finally:
            self._payload_deadline = math.inf
        if self.exhausted_by:
            raise self.exhausted_by
        return running.result()

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """Around work that can start again, as after NoPlaceError. Work that raises has spent nothing."""
        spent, self._is_repeatable = (self._returned, self._visited, self._characters), True
        try:
            yield
        except Exception:
            self._returned, self._visited, self._characters = spent
            raise
        finally:
            self._is_repeatable = False

    async def queue(self, size: float) -> None:
        # Through these, the work that was dropped would keep its memory during the wait.
        self.exhausted_by = self._work = None
        # It keeps its old place only while it holds the answers of earlier operations in its batch.
        if not self._returned:
            self.place.leave()
        with self.waiting():
            await self.place.grow(size)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """The time that others keep it waiting does not count."""
        began = time.monotonic()
        yield
        self._deadline += time.monotonic() - began

    @contextmanager
    def editing(self) -> Iterator[None]:
        """What follows an edit is its payload. Nobody else can write while that is read, so it gets little time."""
        left = min(self._payload_deadline - time.monotonic(), self._limits.max_payload_seconds)
        self._payload_deadline = math.inf
        try:
            yield
        finally:
            self._payload_deadline = time.monotonic() + left

    @property
    def is_heavy(self) -> bool:
        return self._returned + self._visited > HEAVY_OBJECTS

    def count_text(self, characters: float) -> None:
        """Even few objects make a huge result if they have many aliases, or repeat a long text."""
        self._characters += characters
        if self._characters > self._limits.max_query_objects * _CHARACTERS_PER_OBJECT:
            self._exhaust("max_query_objects", f"The answer's text, at {_CHARACTERS_PER_OBJECT} characters an object,")
        if self._characters > self.place.room * _CHARACTERS_PER_OBJECT:
            self._grow(self._characters / _CHARACTERS_PER_OBJECT)

    def count_objects(self, objects: int = 1) -> None:
        self._returned += objects
        self._check(self._returned)

    def visit(self, nodes: int) -> None:
        """Counts work in progress. Nested walks and lists can do much of it before any object is returned."""
        self._visited += nodes
        self._check(self._visited)

    def out_of_time(self) -> NoReturn:
        self._exhaust("max_query_seconds", _TIME)

    def out_of_objects(self) -> NoReturn:
        self._exhaust("max_query_objects", "The number of objects in the answer")

    def _check(self, objects: int) -> None:
        if self.exhausted_by or objects > self._limits.max_query_objects:
            self.out_of_objects()
        if objects > self.place.room:
            self._grow(objects)
        if (now := time.monotonic()) > self._deadline:
            self.out_of_time()
        if now > self._payload_deadline:
            self._exhaust("max_payload_seconds", "The time to read what a mutation selects, in seconds,")

    def _grow(self, size: float) -> None:
        if self._is_repeatable and not self.place.grow_at_once(size):
            self._cancel(NoPlaceError(size))

    def _exhaust(self, limit: Limit, what: str) -> NoReturn:
        self._cancel(self._limits.exceeded(limit, what))

    def _cancel(self, cause: LimitError | NoPlaceError) -> NoReturn:
        if self._work and not self.exhausted_by:
            self.exhausted_by = cause
            self._work.cancel()
        # The executor would catch an ordinary exception, and report it again for each pending field.
        raise asyncio.CancelledError
