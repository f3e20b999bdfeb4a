from collections import defaultdict
from collections.abc import Collection
from typing import Any

import msgspec
from sqlalchemy import CompoundSelect, select, union_all

from domain.catalog.entities import Annotation
from domain.catalog.ids import TYPE_NAMES
from persistence.database import Transaction
from persistence.engine import Dialect, Parameter
from persistence.reads.merges import IDS
from persistence.tables import annotations


async def annotations_of(db: Transaction, ids: Collection[int], model: type) -> dict[int, list[tuple[str, Annotation]]]:
    """Each entity's annotations, oldest first, with their columns. The column is empty for the entity itself."""
    written = defaultdict(list)
    for row in await db.look_up(_written, model, ids=ids):
        written[row.id].append((row.column_name, msgspec.json.decode(row.record, type=Annotation)))
    return written


def _written(sql: Dialect, model: type) -> CompoundSelect[Any]:
    places = (
        select(current.label("id"), *annotations.c["column_name", "record", "at"]).where(
            annotations.c.type == TYPE_NAMES[model],
            annotations.c.entity_id == handed_out,
            sql.among(current, Parameter("ids")),
        )
        for handed_out, current in IDS[model]
    )
    return union_all(*places).order_by("at")


async def annotations_shown(db: Transaction, ids: Collection[int], model: type) -> dict[int, Annotation]:
    """Each entity's latest annotation, leaving out those of columns."""
    written = await annotations_of(db, ids, model)
    return {owner: annotation for owner, each in written.items() for column, annotation in each if not column}
