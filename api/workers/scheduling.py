"""A small query takes dozens of turns at the interpreter, and would wait behind a batch of events for each."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_NAP_SECONDS = 0.001
_HEAD_START_SECONDS = 0.03


class Precedence:
    """Batches pause for a query that has just begun, but for no more than half of their time."""

    def __init__(self) -> None:
        self._queries = 0
        self._granted_until = 0.0
        # By then, batches will have worked for as long as they have paused.
        self._even_at = 0.0

    @contextmanager
    def taken(self) -> Iterator[None]:
        self._queries += 1
        self._granted_until = time.monotonic() + _HEAD_START_SECONDS
        try:
            yield
        finally:
            self._queries -= 1

    async def give(self) -> None:
        for seconds in self._pauses():
            await asyncio.sleep(seconds)

    def give_in_thread(self) -> None:
        for seconds in self._pauses():
            time.sleep(seconds)

    def _pauses(self) -> Iterator[float]:
        while self._queries and self._even_at - _HEAD_START_SECONDS < (now := time.monotonic()) < self._granted_until:
            self._even_at = max(self._even_at, now) + 2 * _NAP_SECONDS
            yield _NAP_SECONDS
