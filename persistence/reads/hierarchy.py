"""The next level of a hierarchy, below a path."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Table, Text, case, func, select

from domain.catalog.entities import HierarchyEntry
from persistence.database import Transaction
from persistence.engine import Row
from persistence.reads.assets import PRESENT, assets_by_id
from persistence.reads.jobs import EXISTS, jobs_by_id
from persistence.reads.paging import Listing, ListOwners
from persistence.tables import assets, jobs
from persistence.tables.paths import SEPARATOR, beneath, remainder


def asset_level(db: Transaction, system: ListOwners, path: tuple[str, ...]) -> Listing[HierarchyEntry]:
    return _level(db, system, assets, (assets.c.system_id == system.id) & PRESENT, path)


def job_level(db: Transaction, source: ListOwners, path: tuple[str, ...]) -> Listing[HierarchyEntry]:
    return _level(db, source, jobs, (jobs.c.data_source_id == source.id) & EXISTS, path)


def _level(
    db: Transaction, owner: ListOwners, table: Table, belongs: ColumnElement[bool], path: tuple[str, ...]
) -> Listing[HierarchyEntry]:
    members = select(owner.slot, table.c.id, remainder(table, path).label("rest"))
    member = members.where(belongs, beneath(table, path)).subquery()
    end = db.dialect.position(member.c.rest, SEPARATOR)
    placed = (
        select(member.c.slot, member.c.id, func.substr(member.c.rest, 1, end - 1, type_=Text).label("name"))
        .add_columns(case((end == func.length(member.c.rest), member.c.id)).label("leaf_id"))
        .where(member.c.rest != "")
        .subquery()
    )
    totals = (
        func.count().label("total"),
        func.min(placed.c.id).label("id"),
        func.min(placed.c.leaf_id).label("leaf_id"),
    )
    query = select(placed.c.slot, placed.c.name, *totals).group_by(placed.c.slot, placed.c.name)
    return Listing(query, ("name",), partial(_build, table, len(path)))


async def _build(table: Table, depth: int, db: Transaction, rows: Sequence[Row]) -> list[HierarchyEntry]:
    ids = [row.leaf_id or row.id for row in rows]
    found: Mapping[int, Any] = await (assets_by_id(db, ids) if table is assets else jobs_by_id(db, ids))
    entries = []
    for row in rows:
        (level, name), leaf = found[row.leaf_id or row.id].path[depth], found.get(row.leaf_id)
        entries.append(HierarchyEntry(level, name, row.total, *((leaf, None) if table is assets else (None, leaf))))
    return entries
