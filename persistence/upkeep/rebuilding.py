from collections.abc import AsyncIterator
from dataclasses import replace

from sqlalchemy import ColumnElement, Table, func, select

from domain.editing.virtual import VirtualAsset
from domain.instants import BEGINNING
from persistence.reads.assets import NOT_DELETED
from persistence.reads.virtual import load_virtual
from persistence.tables import (
    analyses,
    assets,
    flows,
    jobs,
    names,
    namespaces,
    relations,
    schemas,
    system_jobs,
    system_links,
)
from persistence.transaction import Transaction
from persistence.writes.assets import derive_assets
from persistence.writes.graph import derive_graph
from persistence.writes.names import load_names, write_names
from persistence.writes.remapping import remap_jobs
from persistence.writes.staleness import Stale
from persistence.writes.systems import regroup_systems
from persistence.writes.virtual import derive_virtual_assets

_IDS_AT_ONCE = 2_000


async def rebuild(db: Transaction) -> int:
    """Derive the graph afresh from what was received and what people made, and count its assets. Ids stay."""
    for table in (flows, relations, assets, schemas, system_jobs, system_links):
        await db.execute(table.delete())
    await regroup_systems(db)
    async for stretch in _stretches(db, names):
        await write_names(db, [replace(name, asset_id=name.id) for name in (await load_names(db, stretch)).values()])
    async for stretch in _stretches(db, names):
        await derive_assets(db, await load_names(db, stretch), (), Stale())
    await derive_virtual_assets(db, await load_virtual(db, VirtualAsset))
    async for stretch in _stretches(db, jobs):
        job_ids = await db.values(select(jobs.c.id).where(stretch))
        await remap_jobs(db, job_ids)
        await derive_graph(db, Stale(dict.fromkeys(job_ids, BEGINNING)))
    async for stretch in _stretches(db, assets):
        await derive_graph(
            db, Stale(doubted=set(await db.values(select(assets.c.id).where(stretch, assets.c.doubted))))
        )
    await db.execute(namespaces.update().values(remap_after=None))
    # The answers stand until new ones replace them.
    await db.execute(analyses.update().values(round=0))
    return int((await db.values(select(func.count()).select_from(assets).where(NOT_DELETED, ~assets.c.hidden)))[0])


async def _stretches(db: Transaction, table: Table) -> AsyncIterator[ColumnElement[bool]]:
    for start in range(1, await db.next_id(table), _IDS_AT_ONCE):
        yield table.c.id.between(start, start + _IDS_AT_ONCE - 1)
