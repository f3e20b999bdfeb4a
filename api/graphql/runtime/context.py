"""What one operation works with: its caller, its snapshot, its loaders and its budget."""

from collections.abc import Awaitable, Callable, Collection, Coroutine, Generator, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import strawberry
from strawberry.dataloader import DataLoader

from api.graphql.runtime.budget import Budget
from api.graphql.runtime.documents import Document
from api.graphql.turns import Turns
from api.workers.listeners import Listener
from domain.access import Caller
from domain.limits import Limits
from persistence.database.session import Session
from persistence.database.transaction import Transaction
from persistence.editing.edit import Edit
from persistence.reads.paging import pages

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")

_COST_OF_A_LOAD = 2


class _Request(NamedTuple):
    keys: Collection[Any]
    # Takes the asker's part out of the answer for all.
    pick: Callable[[Any], Any] | None = None


class Load(msgspec.Struct, Generic[V], gc=False):
    """One key's value. It is asked for when it is awaited, unless the executor asks for a whole list's at once."""

    context: "Context"
    read: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    key: Hashable
    exists: bool

    def __await__(self) -> Generator[Any, None, V]:
        values: list[V] = yield from self.context.load_each([self]).__await__()
        return values[0]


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
        return Load(self, read, arguments, key, exists=False)

    def get(
        self, read: Callable[..., Coroutine[Any, Any, Mapping[K, V]]], key: K, *arguments: Hashable
    ) -> Awaitable[V]:
        """Load what is known to exist."""
        return Load(self, read, arguments, key, exists=True)

    def load_each(self, loads: Sequence[Load[V]]) -> Awaitable[list[V]]:
        """They must differ only in their keys."""
        first, keys = loads[0], [each.key for each in loads]

        def pick(found: Mapping[Hashable, V]) -> list[V | None]:
            return [found[key] if first.exists else found.get(key) for key in keys]

        return self._ask(first.read, first.arguments, _Request([key for key in keys if key is not None], pick))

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
