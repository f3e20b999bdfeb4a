"""What one operation works with: its caller, its snapshot, its loaders and what it may still spend."""

import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from functools import partial
from typing import Any, TypeVar

import strawberry
from graphql import DocumentNode
from strawberry.dataloader import DataLoader

from domain.access import Caller
from domain.errors import LimitError
from domain.limits import Limit, Limits
from persistence.transaction import Transaction

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")


class Budget:
    """Once it is spent, everything that the operation still tries fails at once."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadline = time.monotonic() + limits.max_query_seconds
        self._answered = self._visited = 0
        self.exhausted_by: LimitError | None = None

    def answer(self) -> None:
        self._answered += 1
        self._check(self._answered)

    def visit(self, nodes: int) -> None:
        """Walks nested in walks do their work before any of it is answered."""
        self._visited += nodes
        self._check(self._visited)

    def out_of_time(self) -> LimitError:
        return self._exhaust("max_query_seconds", "The time that the request took, in seconds,")

    def out_of_objects(self) -> LimitError:
        return self._exhaust("max_query_objects", "The number of objects in the answer")

    def _check(self, objects: int) -> None:
        if self.exhausted_by or objects > self._limits.max_query_objects:
            raise self.out_of_objects()
        if time.monotonic() > self._deadline:
            raise self.out_of_time()

    def _exhaust(self, limit: Limit, subject: str) -> LimitError:
        self.exhausted_by = self.exhausted_by or self._limits.exceeded(limit, subject)
        return LimitError(str(self.exhausted_by))


class Context:
    def __init__(self, caller: Caller, document: DocumentNode, snapshot: Transaction, limits: Limits) -> None:
        self.caller = caller
        self.document = document
        self.limits = limits
        self.budget = Budget(limits)
        self._snapshot = snapshot
        self._loaders: dict[Hashable, DataLoader[Collection[Any], Any]] = {}

    def load_all(self, read: Callable[..., Awaitable[R]], keys: Collection[Any], *arguments: Hashable) -> Awaitable[R]:
        """Call `read(snapshot, keys, *arguments)` once for all the resolvers that ask together.

        Each gets the answer for the keys of them all.
        """
        if (read, arguments) not in self._loaders:
            # Uncached: a hit would let one resolver run ahead of its siblings and split their next batch.
            self._loaders[read, arguments] = DataLoader(partial(self._read, read, arguments), cache=False)
        return self._loaders[read, arguments].load(keys)

    async def load(
        self, read: Callable[..., Awaitable[Mapping[K, V]]], key: K | None, *arguments: Hashable
    ) -> V | None:
        found = await self.load_all(read, () if key is None else (key,), *arguments)
        return None if key is None else found.get(key)

    async def get(self, read: Callable[..., Awaitable[Mapping[K, V]]], key: K, *arguments: Hashable) -> V:
        """Load what is known to exist."""
        return (await self.load_all(read, (key,), *arguments))[key]

    async def _read(
        self, read: Callable[..., Awaitable[R]], arguments: tuple[Hashable, ...], requests: list[Collection[Any]]
    ) -> list[R]:
        self.budget.visit(0)
        try:
            return [await read(self._snapshot, set().union(*requests), *arguments)] * len(requests)
        except TimeoutError:
            raise self.budget.out_of_time() from None


Info = strawberry.Info[Context, None]
