"""Pages and counts of a search.

Each tier of hits is read in lots, in the order in which the index has them, and only a lot is ranked. So a first page
costs about the same however many match.
"""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Subquery, func, select

from domain.catalog.entities import Asset, Column, EntityType, FacetCount, Job, SearchHit, System
from domain.errors import InvalidInputError
from domain.search.documents import LabelKind
from domain.search.queries import Query, SearchFilter, table_and_column, words_in
from domain.search.terms import Condition, without
from persistence.database import Transaction
from persistence.engine import AnySelect, Row
from persistence.engine.dialects.base import bigint_sum
from persistence.reads.assets import assets_by_id
from persistence.reads.columns import columns_by_asset
from persistence.reads.jobs import jobs_by_id
from persistence.reads.labels import label_uses
from persistence.reads.paging import OTHER_LIST, Page, PageRequest, Position
from persistence.reads.systems import systems_by_id
from persistence.reads.vocabulary import readings_of
from persistence.tables import document_entries, documents

_LOT = 1_000
_MOST_TABLES = 1_000
_MOST_FACET_VALUES = 100
_SORTED_LENGTH = 100
_POSITION = (int, int, int, int, int, int, str, int, str, int)
_ENTRY = document_entries.c


class Matches(NamedTuple):
    condition: Condition | None
    # If given, only the columns of these assets count.
    asset_ids: tuple[int, ...] | None = None


class Search(NamedTuple):
    """A search that is ready to run."""

    text: str
    query: Query
    wanted: SearchFilter
    # The text read as a table's name and a column's, such as `orders.total`.
    halves: tuple[Query, Query] | None


class _Found(NamedTuple):
    position: Position
    document: Row
    entity_id: int
    is_by_table: bool


async def prepared_search(db: Transaction, text: str, wanted: SearchFilter) -> Search:
    halves = table_and_column(text) if wanted.types is None or EntityType.COLUMN in wanted.types else None
    readings = await readings_of(db, [word for each in (text, *(halves or ())) for word in words_in(each)])
    if wanted.system_id is not None and (systems := await systems_by_id(db, [wanted.system_id])):
        wanted = wanted._replace(system_id=systems[wanted.system_id].id)
    return Search(
        text, Query(text, readings), wanted, halves and (Query(halves[0], readings), Query(halves[1], readings))
    )


async def search_page(db: Transaction, search: Search, request: PageRequest) -> Page[SearchHit]:
    after = request.after or ()
    if after and (tuple(map(type, after)) != _POSITION or not 0 <= int(after[1]) < 2**40):
        raise InvalidInputError(OTHER_LIST)
    found: list[_Found] = []
    async for number, matches in _tiers(db, search, int(after[0]) if after else 0):
        lot = int(after[1]) if after and after[0] == number else 0
        while matches.condition and len(found) <= request.size:
            rows = await db.search(_ranked_columns(_documents(db, matches)).limit(_LOT).offset(lot * _LOT))
            ranked = sorted(((number, lot, *_rank(search, matches, row)), row) for row in rows)
            found += await _entries(db, ranked, matches, after, request.size + 1 - len(found))
            if len(rows) < _LOT:
                break
            lot += 1
        if len(found) > request.size:
            break
    return Page(await _hits(db, search, found[: request.size]), has_next=len(found) > request.size, total=0)


async def search_counts(db: Transaction, search: Search) -> Counter[tuple[EntityType, int | None]]:
    """By type and system."""
    counts = Counter[tuple[EntityType, int | None]]()
    for found in await _all_matches(db, search):
        kinds = found.c["type", "system_id"]
        for row in await db.search(select(*kinds, bigint_sum(found.c.entry_count).label("total")).group_by(*kinds)):
            counts[EntityType(row.type), row.system_id] += row.total
    return counts


async def label_counts(db: Transaction, search: Search) -> dict[LabelKind, list[FacetCount]]:
    spellings, counts = dict[str, Row](), Counter[str]()
    for found in await _all_matches(db, search):
        for row in await db.search(label_uses(found.c.entry_count, found.c.id)):
            spellings[row.term], counts[row.term] = row, counts[row.term] + row.uses
    facets: dict[LabelKind, list[FacetCount]] = {kind: [] for kind in LabelKind}
    for term, row in spellings.items():
        facets[LabelKind(row.kind)].append(FacetCount.of_label(row.name, row.value, counts[term], is_tag=not row.kind))
    return {kind: most_frequent(each) for kind, each in facets.items()}


def most_frequent(counts: Sequence[FacetCount]) -> list[FacetCount]:
    return sorted(counts, key=lambda each: (-each.total, each.value))[:_MOST_FACET_VALUES]


async def _tiers(db: Transaction, search: Search, first: int) -> AsyncIterator[tuple[int, Matches]]:
    """None stands for the columns that are found by their table's name, which takes statements to work out."""
    best, others = ([Matches(search.wanted.narrow(each)) for each in tiers] for tiers in search.query.tiers())
    for number, matches in list(enumerate([*best, None, *others]))[max(first, 0) :]:
        yield number, matches or await _by_table(db, search)


async def _by_table(db: Transaction, search: Search) -> Matches:
    """The tables are those of exactly that name if there are any, and count only if they are few."""
    if not search.halves:
        return Matches(None)
    table, column = search.halves
    only_columns = search.wanted._replace(types=frozenset([EntityType.COLUMN]))
    columns = only_columns.narrow(without(column.in_names, search.query.anywhere))
    if not columns or not await db.search(_documents(db, Matches(columns)).limit(1)):
        return Matches(None)
    only_assets = search.wanted._replace(types=frozenset([EntityType.ASSET]), labels=())
    for named in filter(None, map(only_assets.narrow, (table.exact, table.in_names))):
        found = db.dialect.rows_with_terms(documents, named).limit(_MOST_TABLES + 1).subquery()
        if rows := await db.search(select(_ENTRY.entity_id).where(_ENTRY.document_id == found.c.id)):
            return Matches(columns if len(rows) <= _MOST_TABLES else None, tuple(row.entity_id for row in rows))
    return Matches(None)


async def _all_matches(db: Transaction, search: Search) -> list[Subquery]:
    both = (Matches(search.wanted.narrow(search.query.anywhere)), await _by_table(db, search))
    return [_documents(db, each).subquery() for each in both if each.condition]


def _documents(db: Transaction, matches: Matches) -> AnySelect:
    assert matches.condition
    query = db.dialect.rows_with_terms(documents, matches.condition).add_columns(*documents.c["type", "system_id"])
    if matches.asset_ids is None:
        return query.add_columns(documents.c.entry_count)
    counted = select(_ENTRY.document_id, func.count().label("entry_count")).where(*_of_assets(db, matches.asset_ids))
    held = counted.group_by(_ENTRY.document_id).subquery()
    return query.add_columns(held.c.entry_count).where(held.c.document_id == documents.c.id)


def _of_assets(db: Transaction, ids: Sequence[int]) -> tuple[ColumnElement[bool], ...]:
    return _ENTRY.type == EntityType.ASSET.value, db.among(_ENTRY.entity_id, ids)


def _ranked_columns(query: AnySelect) -> AnySelect:
    return query.add_columns(*documents.c["key", "name", "label"])


def _rank(search: Search, matches: Matches, row: Row) -> Position:
    query = search.halves[1] if search.halves and matches.asset_ids else search.query
    return (
        *query.rank(EntityType(row.type), row.name, row.label),
        row.name[:_SORTED_LENGTH],
        row.system_id or 0,
        row.key,
    )


async def _entries(
    db: Transaction, ranked: Sequence[tuple[Position, Row]], matches: Matches, after: Position, wanted: int
) -> list[_Found]:
    """The next entities of these documents. One of a column may have far more than a page."""

    async def read(places: dict[int, tuple[Position, Row]], *conditions: ColumnElement[bool], most: int) -> None:
        query = select(*_ENTRY["document_id", "entity_id"]).where(*conditions).order_by(_ENTRY.entity_id).limit(most)
        for row in await db.rows(query.where(*_of_assets(db, matches.asset_ids)) if matches.asset_ids else query):
            place, document = places[row.document_id]
            found.append(_Found((*place, row.entity_id), document, row.entity_id, bool(matches.asset_ids)))

    found: list[_Found] = []
    whole, room = {}, wanted
    for place, row in (each for each in ranked if each[0] >= after[:-1]):
        is_begun = place == after[:-1]
        if is_begun or row.entry_count > room:
            before, later = len(found), _ENTRY.entity_id > (after[-1] if is_begun else 0)
            await read({row.id: (place, row)}, _ENTRY.document_id == row.id, later, most=room)
            room -= len(found) - before
        else:
            whole[row.id], room = (place, row), room - row.entry_count
        if not room:
            break
    if whole:
        await read(whole, db.among(_ENTRY.document_id, whole), most=wanted)
    return sorted(found, key=lambda each: each.position)


async def _hits(db: Transaction, search: Search, found: Sequence[_Found]) -> list[tuple[Position, SearchHit]]:
    """An entity that has gone since it was indexed is left out."""
    ids = {kind: {each.entity_id for each in found if each.document.type == kind} for kind in EntityType}
    terms = await db.by_key(documents.c.id, {each.document.id for each in found}, documents.c.terms)
    entities: dict[EntityType, Mapping[int, Asset | Job | System]] = {
        EntityType.ASSET: await assets_by_id(db, ids[EntityType.ASSET]),
        EntityType.JOB: await jobs_by_id(db, ids[EntityType.JOB]),
        EntityType.SYSTEM: await systems_by_id(db, ids[EntityType.SYSTEM]) if ids[EntityType.SYSTEM] else {},
    }
    columns: dict[int, dict[str, Column]] = await columns_by_asset(db, ids[EntityType.COLUMN])
    hits = []
    for position, document, entity_id, is_by_table in found:
        of_kind = entities.get(document.type)
        entity = columns.get(entity_id, {}).get(document.name) if of_kind is None else of_kind.get(entity_id)
        if entity:
            own = terms[document.id].split()
            field = "name" if is_by_table else search.query.matched_field(own, document.name, document.label)
            hits.append((position, SearchHit(entity, field)))
    return hits
