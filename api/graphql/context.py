"""What one operation works with: its caller, its snapshot, its loaders and what it may still spend."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Hashable, Mapping
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple, NoReturn, TypeVar

import strawberry
from strawberry.dataloader import DataLoader

from api.graphql.documents import Document
from api.graphql.turns import Turns
from api.listeners import Listener
from domain.access import Caller
from domain.errors import LimitError
from domain.limits import Limit, Limits
from persistence.editing.edit import Edit
from persistence.reads.paging import pages
from persistence.session import Session
from persistence.transaction import Transaction

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")

_COST_OF_A_LOAD = 2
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

    def _exhaust(self, limit: Limit, subject: str) -> NoReturn:
        if self.operation and not self.exhausted_by:
            self.exhausted_by = self._limits.exceeded(limit, subject)
            self.operation.cancel()
        # The executor would locate and collect an ordinary error for each of the pending fields.
        raise asyncio.CancelledError


class _Request(NamedTuple):
    keys: Collection[Any]
    # Takes the asker's part out of the answer for all.
    pick: Callable[[Any], Any] | None = None


class Context:
    def __init__(
        self,
        caller: Caller,
        session: Session,
        limits: Limits,
        document: Document,
        listener: Listener | None,
        turns: Turns,
    ) -> None:
        self.caller, self.session, self.limits = caller, session, limits
        self.document, self.listener = document, listener
        self.budget, self._turns = Budget(limits), turns
        self._loaders: dict[Hashable, DataLoader[_Request, Any]] = {}

    async def aclose(self) -> None:
        # Each loader keeps its last batch, and refers back to this.
        self._loaders.clear()
        await self.session.aclose()

    async def give_way(self) -> None:
        if self.budget.is_heavy:
            await self._turns.give_way()

    async def load_all(
        self, read: Callable[..., Coroutine[Any, Any, R]], keys: Collection[Any], *arguments: Hashable
    ) -> R:
        """Call `read(snapshot, keys, *arguments)` once for all the resolvers that ask together.

        Each gets the answer for the keys of them all.
        """
        found: R = await self._ask(read, arguments, _Request(keys))
        # Each asker has its part of a walk to compute.
        await self.give_way()
        return found

    def load(
        self, read: Callable[..., Coroutine[Any, Any, Mapping[K, V]]], key: K | None, *arguments: Hashable
    ) -> Awaitable[V | None]:
        return self._ask(read, arguments, _Request(() if key is None else (key,), methodcaller("get", key)))

    def get(
        self, read: Callable[..., Coroutine[Any, Any, Mapping[K, V]]], key: K, *arguments: Hashable
    ) -> Awaitable[V]:
        """Load what is known to exist."""
        return self._ask(read, arguments, _Request((key,), itemgetter(key)))

    async def edit(self, action: str, work: Callable[[Edit], Awaitable[R]]) -> R:
        """Do `work` in a transaction of its own. The reads that follow see what it wrote."""

        async def editing(db: Transaction) -> R:
            return await work(await Edit.begin(db, self.caller.name, action, self.limits))

        return await self.session.write(editing)

    def _ask(self, read: Callable[..., Any], arguments: tuple[Hashable, ...], request: _Request) -> Awaitable[Any]:
        self.budget.visit(_COST_OF_A_LOAD + len(request.keys))
        if (loader := self._loaders.get((read, arguments))) is None:
            # Uncached: a hit would let one resolver run ahead of its siblings and split their next batch.
            loader = self._loaders[read, arguments] = DataLoader(partial(self._read, read, arguments), cache=False)
        return loader.load(request)

    async def _read(
        self, read: Callable[..., Any], arguments: tuple[Hashable, ...], requests: list[_Request]
    ) -> list[Any]:
        self.budget.visit(0)
        try:
            found = await read(await self.session.snapshot(), set().union(*(keys for keys, _ in requests)), *arguments)
        except TimeoutError:
            self.budget.out_of_time()
        if read is pages:
            # Lists nested in lists multiply, so they are refused before their objects are made.
            self.budget.visit(sum(len(found[owner].entries) for owners, _ in requests for owner in owners))
        await self.give_way()
        return [pick(found) if pick else found for _, pick in requests]


Info = strawberry.Info[Context, None]
