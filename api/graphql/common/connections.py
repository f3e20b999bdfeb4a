"""Relay connections. The page and the total are each read only if they are asked for."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
import strawberry
from strawberry import Parent
from strawberry.federation.schema_directives import Shareable

from api.graphql.common import refs
from api.graphql.common.checking import bounded
from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.runtime.context import Context, Info
from domain.catalog.ids import pack, unpack
from domain.errors import InvalidInputError
from domain.text import storable
from persistence.reads.paging import (
    OTHER_LIST,
    Lister,
    ListOwner,
    Page,
    PageRequest,
    Position,
    TooManyRowsError,
    counts,
    pages,
)

T = TypeVar("T")
_BigInt = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


@dataclass
class Connection(Generic[T]):
    context: Context
    owner: ListOwner
    request: PageRequest
    lister: Lister[T]
    arguments: tuple[Hashable, ...]

    async def page(self) -> Page[T]:
        try:
            page: Page[T] = await self.context.get(pages, self.owner, self.request, self.lister, *self.arguments)
        except TooManyRowsError:
            self.context.budget.out_of_objects()
        # Nested lists multiply, so their items count against the budget before any of their fields is resolved.
        self.context.budget.visit(len(page.entries))
        return page

    async def count(self) -> int:
        if self.request.counts_too:
            return (await self.page()).total
        return await self.context.get(counts, self.owner, self.lister, *self.arguments)


@dataclass
class Listed(Generic[T]):
    """A connection whose items are at hand, in the order of their positions."""

    context: Context
    request: PageRequest
    items: Sequence[T]
    position: Callable[[T], tuple[int, ...]]

    async def page(self) -> Page[T]:
        after, items = self.request.after, self.items
        if after is not None and items and list(map(type, after)) != [int] * len(self.position(items[0])):
            raise InvalidInputError(OTHER_LIST)
        start = 0 if after is None else bisect_right(items, after, key=self.position)
        shown = [items[index] for index in range(start, min(start + self.request.size, len(items)))]
        self.context.budget.visit(len(shown))
        return Page([(self.position(each), each) for each in shown], start + len(shown) < len(items), 0)

    async def count(self) -> int:
        return len(self.items)


def connect(
    info: Info,
    first: int,
    after: str | None,
    lister: Lister[T],
    owner: ListOwner,
    *arguments: Hashable,
    scans: bool = False,
) -> Connection[T]:
    request, context = page_request(info, first, after), info.context
    counts_too = scans and request.after is None and "totalCount" in context.document.field_names
    return Connection(context, owner, PageRequest(*request[:3], scans, counts_too), lister, arguments)


def page_request(info: Info, first: int, after: str | None) -> PageRequest:
    size = bounded(info, "first", first, 0, "max_page_size")
    return PageRequest(size, _position(after) if after else None, info.context.limits.max_query_objects)


def _position(cursor: str) -> Position:
    position = unpack(cursor, tuple[_BigInt | str, ...])
    if position is None:
        raise InvalidInputError("after: this is not a cursor")
    return tuple(storable(value) if isinstance(value, str) else value for value in position)


class Edge(NamedTuple):
    cursor: str
    node: object


@object_type("PageInfo", Shareable())
class PageInfo:
    """Where a page stands in its list."""

    has_next_page: bool = attribute("Whether more items follow.")
    has_previous_page: bool = attribute("Whether this page was asked for with a cursor.")
    start_cursor: str | None = attribute("The first item's cursor; null for an empty page.")
    end_cursor: str | None = attribute("Pass it as `after` to get the next page; null for an empty page.")


def connection_type(name: str, node_type: Any, items: str, more_fields: type = object) -> Any:
    """Its parent may be anything that has the `request`, `page` and `count` of a `Connection`."""

    @strawberry.type(name=f"{name}Edge", description=f"An item in a list of {items}, with its cursor.")
    class EdgeType:
        cursor: str = attribute("Pass it as `after` to continue from this item.")
        node: object = attribute("The item.", graphql_type=node_type)

    @strawberry.type(name=f"{name}Connection", description=f"One page of a list of {items}.")
    class ConnectionType(more_fields):  # type: ignore[misc]
        @resolver(list[node_type])
        @staticmethod
        async def nodes(connection: Parent[Connection[object]]) -> list[object]:
            """The items on this page."""
            return [item for _, item in (await connection.page()).entries]

        @resolver(list[EdgeType])
        @staticmethod
        async def edges(connection: Parent[Connection[object]]) -> list[Edge]:
            """The items on this page, each with its cursor."""
            return [Edge(pack(position), item) for position, item in (await connection.page()).entries]

        @resolver()
        @staticmethod
        async def page_info(connection: Parent[Connection[object]]) -> PageInfo:
            """Whether more follows, and from where."""
            page = await connection.page()
            return PageInfo(
                has_next_page=page.has_next,
                has_previous_page=connection.request.after is not None,
                start_cursor=pack(page.entries[0][0]) if page.entries else None,
                end_cursor=pack(page.entries[-1][0]) if page.entries else None,
            )

        @resolver()
        @staticmethod
        async def total_count(connection: Parent[Connection[object]]) -> int:
            """The number of items on all pages."""
            return await connection.count()

    ConnectionType.edge_type = EdgeType
    return ConnectionType


Assets = connection_type("Asset", refs.Asset, "assets")
AuditEntries = connection_type("Audit", refs.AuditEntry, "changes")
ColumnRelations = connection_type("ColumnRelation", refs.ColumnRelation, "column relations")
HierarchyEntries = connection_type("Hierarchy", refs.HierarchyEntry, "entries of a hierarchy")
Jobs = connection_type("Job", refs.Job, "jobs")
Links = connection_type("Link", refs.Link, "links")
Runs = connection_type("Run", refs.Run, "runs")
Systems = connection_type("System", refs.System, "systems of record")
