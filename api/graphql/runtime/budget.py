"""What one operation may still spend."""

import asyncio
import time
from typing import Any, NoReturn

from domain.errors import LimitError
from domain.limits import Limit, Limits

_HEAVY = 10_000
_CHARACTERS_PER_OBJECT = 400


class Budget:
    """Once it is spent, the operation is cancelled."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadline = time.monotonic() + limits.max_query_seconds
        self._answered = self._visited = 0
        self._characters = 0.0
        self.exhausted_by: LimitError | None = None
        self.operation: asyncio.Future[Any] | None = None

    @property
    def is_heavy(self) -> bool:
        return self._answered + self._visited > _HEAVY

    def write(self, characters: float) -> None:
        """Few objects make a huge answer if they have many aliases, or repeat a long text."""
        self._characters += characters
        if self._characters > self._limits.max_query_objects * _CHARACTERS_PER_OBJECT:
            self._exhaust("max_query_objects", f"The answer's text, at {_CHARACTERS_PER_OBJECT} characters an object,")

    def answer(self, objects: int = 1) -> None:
        self._answered += objects
        self._check(self._answered)

    def visit(self, nodes: int) -> None:
        """Nested walks and lists do their work, and wait for their loads, before any of it is answered."""
        self._visited += nodes
        self._check(self._visited)

    def out_of_time(self) -> NoReturn:
        self._exhaust("max_query_seconds", "The time that the request took, in seconds,")

    def out_of_objects(self) -> NoReturn:
        self._exhaust("max_query_objects", "The number of objects in the answer")

    def _check(self, objects: int) -> None:
        if self.exhausted_by or objects > self._limits.max_query_objects:
            self.out_of_objects()
        if time.monotonic() > self._deadline:
            self.out_of_time()

    def _exhaust(self, limit: Limit, what: str) -> NoReturn:
        if self.operation and not self.exhausted_by:
            self.exhausted_by = self._limits.exceeded(limit, what)
            self.operation.cancel()
        # The executor would locate and collect an ordinary error for each of the pending fields.
        raise asyncio.CancelledError
