"""Columns across assets, as the search index has them."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from domain.catalog.entities import Column, System
from domain.search.documents import Label
from persistence.database import Transaction
from persistence.engine import Row
from persistence.engine.dialects.base import bigint_sum
from persistence.reads.assets import PRESENT, assets_by_id
from persistence.reads.columns import columns_by_asset
from persistence.reads.labels import documents_with
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, ListOwners, contains
from persistence.tables import assets, document_entries, documents
from persistence.tables.columns import fold

_OF_DOCUMENT = document_entries.c.document_id == documents.c.id
_IS_COLUMN = documents.c.column_key.is_not(None)


class ColumnFilter(NamedTuple):
    search: str | None
    system_id: int | None
    labels: tuple[Label, ...]


async def tagged_columns(db: Transaction, tag: Label) -> list[tuple[int, str]]:
    """Each with its asset's id. Those of archived assets count, since their values may have been passed on."""
    query = select(document_entries.c.entity_id, documents.c.name).where(_OF_DOCUMENT, _IS_COLUMN, documents_with(tag))
    return [(row.entity_id, row.name) for row in await db.rows(query)]


def all_columns(_db: Transaction, _owner: ListOwners, wanted: ColumnFilter) -> Listing[Column]:
    fitting = [_IS_COLUMN, ~documents.c.is_archived, *map(documents_with, wanted.labels)]
    fitting += _narrowed(wanted, documents.c.column_key, documents.c.system_id)
    members = select(*documents.c["column_key", "key", "name"], document_entries.c.entity_id.label("id"))
    total = select(bigint_sum(documents.c.entry_count)).where(*fitting)
    # This is the order of the indexes. By its asset's name, a page of `id` would have to sort every table.
    return Listing(members.where(*fitting, _OF_DOCUMENT), ("column_key", "key", "id"), _build, total=total)


def columns_among(
    db: Transaction, _owner: ListOwners, columns: frozenset[tuple[int, str]], wanted: ColumnFilter
) -> Listing[Column]:
    given = db.inline_table([(*each, fold(each[1])) for each in columns], id=int, name=str, column_key=str)
    key, name = (db.dialect.ordered(given.c[each]).label(each) for each in ("column_key", "name"))
    members = select(key, name).where(assets.c.id == given.c.id, PRESENT, *_narrowed(wanted, key, assets.c.system_id))
    for label in wanted.labels:
        own = (document_entries.c.entity_id == given.c.id, documents.c.name == given.c.name, _OF_DOCUMENT, _IS_COLUMN)
        members = members.where(select(documents.c.id).where(*own, documents_with(label)).exists())
    return Listing(members.add_columns(assets.c.id), ("column_key", "id", "name"), _build)


def _narrowed(
    wanted: ColumnFilter, key: ColumnElement[str], system_id: ColumnElement[int]
) -> list[ColumnElement[bool]]:
    conditions = [contains(key, wanted.search)] if wanted.search else []
    return conditions if wanted.system_id is None else [*conditions, system_id == current_id(wanted.system_id, System)]


async def _build(db: Transaction, rows: Sequence[Row]) -> list[Column]:
    ids = {row.id for row in rows}
    known = await columns_by_asset(db, ids)
    # The index may be a moment behind, and a plan may name a column that has gone.
    found = await assets_by_id(db, {row.id for row in rows if row.name not in known[row.id]})
    return [known[row.id].get(row.name) or Column(found[row.id], row.name) for row in rows]
