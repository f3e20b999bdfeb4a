"""Which virtual system, if any, has a say over a virtual entity."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, select

from domain.catalog.entities import Asset, Job, System
from domain.editing.virtual import VirtualSystem
from persistence.database import Transaction
from persistence.engine import AnySelect
from persistence.reads.virtual import load_virtual
from persistence.tables import virtual_assets, virtual_jobs, virtual_systems

_SYSTEM_ID = virtual_assets.c.system_id
_INTO_TABLE = virtual_jobs.c.target_id == virtual_assets.c.id
# By type: an entity's id, and a query of its system's.
_SYSTEMS: dict[type, tuple[Column[Any], AnySelect]] = {
    System: (virtual_systems.c.id, select(virtual_systems.c.id.label("system_id"))),
    Asset: (virtual_assets.c.id, select(_SYSTEM_ID)),
    Job: (virtual_jobs.c.id, select(_SYSTEM_ID).where(_INTO_TABLE)),
}


async def guards(db: Transaction, ids: Collection[int], model: type) -> dict[int, VirtualSystem]:
    """A system itself, a table's system, or that of a job's target."""
    return {number: system for number, (system,) in (await _systems(db, ids, *_SYSTEMS[model])).items()}


async def fed_systems(db: Transaction, table_ids: Collection[int]) -> dict[int, list[VirtualSystem]]:
    """The systems that each table's virtual jobs lead into."""
    fed = select(_SYSTEM_ID).where(_INTO_TABLE, virtual_jobs.c.deleted_at.is_(None)).distinct()
    return await _systems(db, table_ids, virtual_jobs.c.source_id, fed)


async def _systems(
    db: Transaction, ids: Collection[int], key: Column[Any], query: AnySelect
) -> dict[int, list[VirtualSystem]]:
    rows = [row for row in await db.rows(query.add_columns(key.label("id")).where(db.among(key, ids))) if row.system_id]
    wanted = db.among(virtual_systems.c.id, {row.system_id for row in rows})
    systems = {each.id: each for each in (await load_virtual(db, VirtualSystem, wanted) if rows else ())}
    found = defaultdict(list)
    for row in rows:
        found[row.id].append(systems[row.system_id])
    return found
