"""What the index should hold of entities as they now stand."""

from collections.abc import Collection

from sqlalchemy import select

from domain.catalog.entities import EntityType
from domain.editing.virtual import VirtualAsset
from domain.search.documents import Document, document_of_job, document_of_system, documents_of_asset
from persistence.database import Transaction
from persistence.reads.assets import NOT_DELETED, assets_by_id, names_by_asset
from persistence.reads.columns import column_lists
from persistence.reads.details import details_by_job, details_by_system, details_with_facets
from persistence.reads.jobs import EXISTS, jobs_by_id
from persistence.reads.systems import LISTED, systems_by_id
from persistence.tables import assets, jobs, systems

_ASSETS = select(assets.c.id).where(NOT_DELETED, ~assets.c.hidden)
_JOBS = select(jobs.c.id).where(EXISTS, jobs.c.home_id.is_(None))
_SYSTEMS = select(systems.c.id).where(LISTED)


async def documents_of(db: Transaction, kind: EntityType, ids: Collection[int]) -> dict[int, list[Document]]:
    """An entity that no list shows has none."""
    shown, read = {
        EntityType.ASSET: (_ASSETS, _of_assets),
        EntityType.JOB: (_JOBS, _of_jobs),
        EntityType.SYSTEM: (_SYSTEMS, _of_systems),
    }[kind]
    listed = [row.id for row in await db.matching(shown, shown.selected_columns.id, ids)]
    return await read(db, listed) if listed else {}


async def _of_assets(db: Transaction, ids: Collection[int]) -> dict[int, list[Document]]:
    found, names = await assets_by_id(db, ids), await names_by_asset(db, ids)
    facet_keys = {asset_id: each.facet_keys for asset_id, each in names.items()}
    details = await details_with_facets(db, VirtualAsset, facet_keys, all_facets=False)
    return {
        asset.id: list(
            documents_of_asset(asset, (each.name for each in names[asset.id].spellings), details[asset.id], columns)
        )
        for asset, columns in (await column_lists(db, found.values())).items()
    }


async def _of_jobs(db: Transaction, ids: Collection[int]) -> dict[int, list[Document]]:
    found = (await jobs_by_id(db, ids)).values()
    details = await details_by_job(db, [(job.id, job.facet_keys) for job in found], all_facets=False)
    return {job.id: [document_of_job(job, details[job.id])] for job in found}


async def _of_systems(db: Transaction, ids: Collection[int]) -> dict[int, list[Document]]:
    found = {system.id: system for system in (await systems_by_id(db, ids)).values() if system.id in ids}
    details = await details_by_system(db, found)
    return {number: [document_of_system(system, details[number])] for number, system in found.items()}
