from collections import defaultdict
from collections.abc import Collection

import msgspec
from sqlalchemy import ColumnElement, select

from domain.catalog import Annotation, Asset
from domain.ids import TYPE_NAMES
from persistence.tables import annotations, names
from persistence.transaction import AnySelect, Transaction

# Oldest first, each with the column that it is on, or else with empty text.
Written = dict[int, list[tuple[str, Annotation]]]


async def annotations_by_asset(db: Transaction, ids: Collection[int]) -> Written:
    query = _of(Asset, names.c.asset_id).join_from(names, annotations, names.c.id == annotations.c.entity_id)
    return await _written(db, query.where(db.among(names.c.asset_id, ids)))


async def annotations_shown(db: Transaction, ids: Collection[int], model: type) -> dict[int, Annotation]:
    """The latest of each entity's own."""
    if model is Asset:
        written = await annotations_by_asset(db, ids)
    else:
        written = await _written(db, _of(model, annotations.c.entity_id).where(db.among(annotations.c.entity_id, ids)))
    return {owner: annotation for owner, each in written.items() for column, annotation in each if not column}


def _of(model: type, owner: ColumnElement[int]) -> AnySelect:
    query = select(owner, annotations.c.column_name, annotations.c.record)
    return query.where(annotations.c.type == TYPE_NAMES[model]).order_by(annotations.c.at)


async def _written(db: Transaction, query: AnySelect) -> Written:
    written = defaultdict(list)
    for owner, column, record in await db.rows(query):
        written[owner].append((column, msgspec.json.decode(record, type=Annotation)))
    return written
