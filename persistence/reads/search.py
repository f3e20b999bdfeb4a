"""Pages and counts of a search.

Each tier of hits is read in lots, in the order in which the index has them, and only a lot is ranked. So a first page
costs about the same however many match.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import ColumnElement, Subquery, func, select

from domain.catalog.entities import Asset, Column, EntityType, FacetCount, Job, SearchHit, System
from domain.errors import InvalidInputError
from domain.search.documents import LabelKind
from domain.search.queries import Query, SearchFilter, tables_and_columns, words_in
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
_ENTRIES = select(*_ENTRY["document_id", "entity_id"])


class Matches(NamedTuple):
    condition: Condition | None
    # If given, only the columns of these assets count, and only this part of the text names them.
    asset_ids: tuple[int, ...] | None = None
    column: Query | None = None


class Search(NamedTuple):
    """A search that is ready to run."""

    query: Query
    wanted: SearchFilter
    # The text read as a table's name and a column's, such as `orders.total`.
    halves: tuple[tuple[Query, Query], ...]


class _Found(NamedTuple):
    position: Position
    document: Row
    entity_id: int
    is_by_table: bool

    @property
    def identity(self) -> tuple[int, int]:
        return self.document.id, self.entity_id


async def prepared_search(db: Transaction, text: str, wanted: SearchFilter) -> Search:
    halves = tables_and_columns(text) if wanted.types is None or EntityType.COLUMN in wanted.types else []
    typed = [word for each in (text, *chain(*halves)) for word in words_in(each)]
    readings = await readings_of(db, typed, include_archived=wanted.include_archived)
    if wanted.system_id is not None and (systems := await systems_by_id(db, [wanted.system_id])):
        wanted = wanted._replace(system_id=systems[wanted.system_id].id)
    queries = tuple((Query(table, readings), Query(column, readings)) for table, column in halves)
    return Search(Query(text, readings), wanted, queries)


async def search_page(db: Transaction, search: Search, request: PageRequest) -> Page[SearchHit]:
    after = request.after or ()
    if after and (tuple(map(type, after)) != _POSITION or not 0 <= int(after[1]) < 2**40):
        raise InvalidInputError(OTHER_LIST)
    found: list[_Found] = []
    # A column that is named exactly, with its table, fits a later tier too.
    promoted: set[tuple[int, int]] = set()
    for number, tier in enumerate(search.query.tiers()):
        wanted = request.size + 1 - len(found)
        if tier.by_table == "exactly":
            exact = await _read_tier(db, search, number, await _exact_columns(db, search), (), _MOST_TABLES)
            promoted = {each.identity for each in exact}
            found += [each for each in exact if each.position > after]
        elif not after or number >= int(after[0]):
            matches = await _by_table(db, search) if tier.by_table else Matches(search.wanted.narrow(tier.condition))
            read = await _read_tier(db, search, number, matches, after, wanted + len(promoted))
            found += [each for each in read if each.identity not in promoted]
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


async def _read_tier(
    db: Transaction, search: Search, number: int, matches: Matches, after: Position, wanted: int
) -> list[_Found]:
    found: list[_Found] = []
    query, lot = matches.column or search.query, int(after[1]) if after and after[0] == number else 0
    while matches.condition and len(found) < wanted:
        rows = await db.search(_ranked_columns(_documents(db, matches)).limit(_LOT).offset(lot * _LOT))
        ranked = sorted(((number, lot, *_rank(query, row)), row) for row in rows)
        found += await _entries(db, ranked, matches, after, wanted - len(found))
        if len(rows) < _LOT:
            break
        lot += 1
    return found


async def _exact_columns(db: Transaction, search: Search) -> Matches:
    for table, column in search.halves[:1]:
        if tables := await _tables(db, search, [table.exact]):
            return Matches(_only(EntityType.COLUMN, search, column.exact), tables, column)
    return Matches(None)


async def _by_table(db: Transaction, search: Search) -> Matches:
    """The columns that are found only by their table's name and their own."""
    for table, column in search.halves:
        columns = _only(EntityType.COLUMN, search, column.in_names)
        is_column = columns and await db.search(_documents(db, Matches(columns)).limit(1))
        if is_column and (tables := await _tables(db, search, [table.exact, table.in_names])):
            return Matches(without(columns, search.query.anywhere), tables, column)
    return Matches(None)


async def _tables(db: Transaction, search: Search, choices: Sequence[Condition | None]) -> tuple[int, ...]:
    """The assets that meet the first condition that any meet, unless they are too many."""
    unlabelled = search._replace(wanted=search.wanted._replace(labels=()))
    for named in filter(None, (_only(EntityType.ASSET, unlabelled, each) for each in choices)):
        found = db.dialect.rows_with_terms(documents, named).limit(_MOST_TABLES + 1).subquery()
        if rows := await db.search(select(_ENTRY.entity_id).where(_ENTRY.document_id == found.c.id)):
            return tuple(row.entity_id for row in rows) if len(rows) <= _MOST_TABLES else ()
    return ()


def _only(kind: EntityType, search: Search, condition: Condition | None) -> Condition | None:
    return search.wanted._replace(types=frozenset([kind])).narrow(condition)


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


def _rank(query: Query, row: Row) -> Position:
    return (
        *query.rank(EntityType(row.type), row.name, row.label),
        row.name[:_SORTED_LENGTH],
        row.system_id or 0,
        row.key,
    )


async def _entries(
    db: Transaction, ranked: Sequence[tuple[Position, Row]], matches: Matches, after: Position, wanted: int
) -> list[_Found]:
    """The next entities of these documents. A column's document may stand for far more than a page of them."""

    async def read(places: dict[int, tuple[Position, Row]], query: AnySelect) -> None:
        for row in await db.rows(query.where(*_of_assets(db, matches.asset_ids)) if matches.asset_ids else query):
            place, document = places[row.document_id]
            found.append(_Found((*place, row.entity_id), document, row.entity_id, bool(matches.asset_ids)))

    found: list[_Found] = []
    whole, room = {}, wanted
    for place, row in (each for each in ranked if each[0] >= after[:-1]):
        is_begun = place == after[:-1]
        if is_begun or row.entry_count > room:
            before, later = len(found), _ENTRY.entity_id > (after[-1] if is_begun else 0)
            some = _ENTRIES.where(_ENTRY.document_id == row.id, later).order_by(_ENTRY.entity_id).limit(room)
            await read({row.id: (place, row)}, some)
            room -= len(found) - before
        else:
            whole[row.id], room = (place, row), room - row.entry_count
        if not room:
            break
    if whole:
        await read(whole, _ENTRIES.where(db.among(_ENTRY.document_id, whole)))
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
