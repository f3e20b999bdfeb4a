"""What one operation works with: its caller, its snapshot, its loaders and its budget."""

import asyncio
from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Generator,
    Hashable,
    Mapping,
    MutableMapping,
    Sequence,
)
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import strawberry
from cachetools import TTLCache
from strawberry.dataloader import DataLoader

from api.graphql.runtime.budget import Budget
from api.graphql.runtime.documents import Document
from api.workers.listeners import Listener
from api.workers.processes import SqlProcesses
from api.workers.scheduling import HeavyQueryPacer
from domain.access import Caller
from domain.editing.problems import RejectionError
from domain.investigation.impact import Impact
from domain.limits import Limits
from persistence.database import Transaction
from persistence.database.session import Session
from persistence.derive.indexing import index_marked
from persistence.editing.answers import Attempt
from persistence.editing.edit import Edit

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")
# A function of `persistence.reads`, whose first argument is the snapshot.
Read = Callable[..., Coroutine[Any, Any, R]]

_COST_OF_A_LOAD = 2
_IMPACTED_ASSETS, _IMPACT_SECONDS = 2_000_000, 600


class _Request(NamedTuple):
    keys: Collection[Any]
    # Takes this caller's part out of the batch's result.
    pick: Callable[[Any], Any] | None = None
    keys_per_object: int = 1


class Load(msgspec.Struct, Generic[V], gc=False):
    """A load of one key. It starts when it is awaited, unless the executor starts a whole list's loads at once."""

    context: "Context"
    read: Read[Any]
    arguments: tuple[Hashable, ...]
    key: Hashable
    exists: bool

    def __await__(self) -> Generator[Any, None, V]:
        values: list[V] = yield from self.context.load_each([self]).__await__()
        return values[0]


def recent_impacts() -> MutableMapping[str, Impact]:
    """Large impacts by their ids, so that a client who pages through one does not have it walked for each page."""
    return TTLCache(_IMPACTED_ASSETS, _IMPACT_SECONDS, getsizeof=lambda impact: min(impact.size, _IMPACTED_ASSETS))


@dataclass
class Call:
    """Who sent an operation, and how."""

    caller: Caller
    budget: Budget
    # Only a websocket has one.
    listener: Listener | None = None
    # Set if it came with an idempotency key.
    attempt: Attempt | None = None
    is_get: bool = False


class Context:
    def __init__(
        self,
        call: Call,
        session: Session,
        limits: Limits,
        document: Document,
        pacer: HeavyQueryPacer,
        sql_reader: SqlProcesses,
        impacts: MutableMapping[str, Impact],
    ) -> None:
        self.caller, self.budget, self.listener = call.caller, call.budget, call.listener
        self.session, self.limits, self.document, self.sql_reader = session, limits, document, sql_reader
        self._pacer, self.impacts, self.attempt = pacer, impacts, call.attempt
        # By their keys in the answer: the mutations that must not run, but only report this as their userErrors.
        self.rejections: dict[str, RejectionError] = {}
        self._loaders: dict[Hashable, DataLoader[_Request, Any]] = {}
        self._is_closed = False

    async def aclose(self) -> None:
        # Each loader holds its last batch and refers back to this context. Clearing them frees that memory at once.
        self._loaders.clear()
        self._is_closed = True
        self._pacer.leave(self)
        await self.session.aclose()

    async def release(self) -> None:
        """Between a subscription's results. A client that is slow to read must not keep a connection."""
        self._pacer.leave(self)
        await self.session.release()

    async def pause_if_heavy(self) -> None:
        # Loads that were under way may still end after the operation.
        if self.budget.is_heavy and not self._is_closed:
            await self._pacer.pause(self)

    async def load_all(self, read: Read[R], keys: Collection[Any], *arguments: Hashable, keys_per_object: int = 1) -> R:
        """Call `read(snapshot, keys, *arguments)` once for all the resolvers that ask together.

        Each gets the result for all their keys. Where a key takes little memory, several count as one object.
        """
        found: R = await self._ask(read, arguments, _Request(keys, None, keys_per_object))
        # Each caller now computes its own level of a walk, which can take long.
        await self.pause_if_heavy()
        return found

    async def once(self, read: Read[R], *arguments: Hashable) -> R:
        """Call `read(snapshot, *arguments)` once for all the resolvers that ask together with these arguments."""
        found: R = await self.load_all(_without_keys, (), read, *arguments)
        return found

    def load(self, read: Read[Mapping[K, V]], key: K | None, *arguments: Hashable) -> Awaitable[V | None]:
        return Load(self, read, arguments, key, exists=False)

    def get(self, read: Read[Mapping[K, V]], key: K, *arguments: Hashable) -> Awaitable[V]:
        """Like `load`, for a key that is known to exist."""
        return Load(self, read, arguments, key, exists=True)

    def load_each(self, loads: Sequence[Load[V]]) -> Awaitable[list[V]]:
        """Starts several loads as one. They must differ only in their keys."""
        first, keys = loads[0], [each.key for each in loads]

        def pick(found: Mapping[Hashable, V]) -> list[V | None]:
            return [found[key] if first.exists else found.get(key) for key in keys]

        return self._ask(first.read, first.arguments, _Request([key for key in keys if key is not None], pick))

    async def edit(self, action: str, work: Callable[[Edit], Awaitable[R]]) -> R:
        """Do `work` in the session's transaction. The reads that follow see what it wrote."""
        db = await self.session.transaction()
        result = await work(await Edit.begin(db, self.caller, action, self.limits))
        await index_marked(db, only_urgent=False)
        return result

    def _ask(self, read: Read[Any], arguments: tuple[Hashable, ...], request: _Request) -> Awaitable[Any]:
        self.budget.visit(_COST_OF_A_LOAD + len(request.keys) // request.keys_per_object)
        if (loader := self._loaders.get((read, arguments))) is None:
            # Uncached: a hit would let one resolver run ahead of its siblings and split their next batch.
            loader = self._loaders[read, arguments] = DataLoader(partial(self._read, read, arguments), cache=False)
        return loader.load(request)

    async def _read(self, read: Read[Any], arguments: tuple[Hashable, ...], requests: list[_Request]) -> list[Any]:
        try:
            found = await self._read_in_time(read, arguments, set().union(*(each.keys for each in requests)))
        except asyncio.CancelledError:
            # The loader would leave these waiting for ever, and asyncio would log an error for each.
            return [asyncio.CancelledError() for _ in requests]
        await self.pause_if_heavy()
        return [each.pick(found) if each.pick else found for each in requests]

    async def _read_in_time(self, read: Read[Any], arguments: tuple[Hashable, ...], keys: set[Any]) -> Any:
        self.budget.visit(0)
        try:
            return await read(await self.session.snapshot(), keys, *arguments)
        except TimeoutError:
            self.budget.out_of_time()


async def _without_keys(db: Transaction, _keys: object, read: Read[Any], *arguments: Hashable) -> Any:
    return await read(db, *arguments)


Info = strawberry.Info[Context, None]
