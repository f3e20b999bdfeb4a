"""Keyset paging. One statement fetches the same page of a list for any number of owners."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, String, Subquery, func, literal, null, select, tuple_

from domain.errors import InvalidInputError
from persistence.database import Transaction
from persistence.engine import AnySelect, Row, unindexed
from persistence.engine.dialects.base import Scalar, sql_type

T = TypeVar("T")

# What a list belongs to: nothing, an entity's id, or the two ends of a link.
ListOwner = tuple[Scalar, ...]
Position = tuple[Scalar, ...]
OTHER_LIST = "after: this cursor is from another list"


class ListOwners(NamedTuple):
    """The owners of one statement's lists, as SQL columns. `slot` numbers them."""

    slot: ColumnElement[int]
    id: ColumnElement[Any] = null()
    other_id: ColumnElement[Any] = null()


@dataclass
class Listing(Generic[T]):
    # Selects the list's rows, and their owner's `slot` if the list has an owner.
    query: AnySelect
    # Columns of the query that together are unique for one owner.
    order: tuple[str, ...]
    build: Callable[[Transaction, Sequence[Row]], Awaitable[list[T]]]
    descending: bool = False
    # For counting: a cheaper query with as many rows.
    members: Subquery | None = None
    # Or, for a list without an owner, a query of the count itself.
    total: AnySelect | None = None


# Called with the transaction, the `ListOwners` and the list's own arguments.
Lister = Callable[..., Listing[T]]


class PageRequest(NamedTuple):
    size: int
    after: Position | None
    # The most rows to fetch for all owners together.
    max_rows: int
    # Set if no index helps, so that every row must be read. Only for a list without an owner.
    scans: bool = False
    # Such a scan can count the rows as it goes, which spares a second scan for totalCount.
    counts_too: bool = False


@dataclass
class Page(Generic[T]):
    entries: list[tuple[Position, T]]
    has_next: bool
    # Zero unless the request `counts_too`.
    total: int


class TooManyRowsError(Exception):
    pass


async def pages(
    db: Transaction, owners: Collection[ListOwner], request: PageRequest, lister: Lister[T], *arguments: Hashable
) -> dict[ListOwner, Page[T]]:
    slots = list(owners)
    listing = lister(db, _in_sql(db, slots), *arguments)
    rows = await db.rows(_page_query(listing, request, shared=len(slots) > 1))
    by_owner = defaultdict(list)
    for row in rows:
        by_owner[slots[row.slot if len(slots) > 1 else 0]].append(row)
    shown = [row for owner in slots for row in by_owner[owner][: request.size]]
    if len(rows) > request.max_rows:
        raise TooManyRowsError
    items = iter(await listing.build(db, shown))
    return {
        owner: Page(
            [
                (tuple(getattr(row, key) for key in listing.order), next(items))
                for row in by_owner[owner][: request.size]
            ],
            has_next=len(by_owner[owner]) > request.size,
            total=rows[0].total if rows and request.counts_too else 0,
        )
        for owner in slots
    }


async def counts(
    db: Transaction, owners: Collection[ListOwner], lister: Lister[Any], *arguments: Hashable
) -> dict[ListOwner, int]:
    slots = list(owners)
    listing = lister(db, _in_sql(db, slots), *arguments)
    listed = listing.query.subquery() if listing.members is None else listing.members
    if len(slots) == 1:
        total = select(func.count()).select_from(listed) if listing.total is None else listing.total
        return {slots[0]: (await db.values(total))[0] or 0}
    totals = await db.pairs(select(listed.c.slot, func.count()).group_by(listed.c.slot))
    return {owner: totals.get(slot, 0) for slot, owner in enumerate(slots)}


def contains(search_text: ColumnElement[str], search: str) -> ColumnElement[bool]:
    return search_text.contains(search.casefold(), autoescape=True)


def _in_sql(db: Transaction, owners: list[ListOwner]) -> ListOwners:
    rows = [(slot, *owner) for slot, owner in enumerate(owners)]
    first = dict(zip(ListOwners._fields, rows[0], strict=False))
    if len(rows) == 1:
        # A single owner goes in as constants, so that the planner can read an index in order and stop early.
        return ListOwners(*(literal(value, sql_type(type(value))).label(name) for name, value in first.items()))
    return ListOwners(*db.inline_table(rows, **{name: type(value) for name, value in first.items()}).c)


def _page_query(listing: Listing[Any], request: PageRequest, shared: bool) -> AnySelect:
    listed = listing.query.cte() if request.counts_too else listing.query.subquery()
    keys = [listed.c[name] for name in listing.order]
    # Scanning the table is quicker than reading an index in order, with a visit to the table for each row.
    sorted_by = [unindexed(key) if request.scans else key for key in keys]
    order = [key.desc() if listing.descending else key.asc() for key in sorted_by]
    query = select(listed)
    if request.after is not None:
        if [isinstance(value, str) for value in request.after] != [isinstance(key.type, String) for key in keys]:
            raise InvalidInputError(OTHER_LIST)
        position = tuple_(*(literal(value) for value in request.after))
        query = query.where(tuple_(*keys) < position if listing.descending else tuple_(*keys) > position)
        # Where the keys are from several tables, only this lets PostgreSQL begin in the middle of an index.
        query = query.where(keys[0] <= request.after[0] if listing.descending else keys[0] >= request.after[0])
    if request.counts_too:
        total = select(func.count()).select_from(listed).correlate(None)
        query = query.add_columns(total.scalar_subquery().label("total"))
    if not shared:
        return query.order_by(*order).limit(request.size + 1)
    place = func.row_number().over(partition_by=listed.c.slot, order_by=order)
    placed = query.add_columns(place.label("place")).subquery()
    return select(placed).where(placed.c.place <= request.size + 1).order_by(placed.c.place).limit(request.max_rows + 1)
