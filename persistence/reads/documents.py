"""What the index should hold of entities as they now stand."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from sqlalchemy import func, select

from domain.catalog.entities import EntityType
from domain.editing.virtual import VirtualAsset
from domain.history.facts import FacetKeys
from domain.history.names import NameRecord
from domain.search.documents import MOST_ALIASES, Document, document_of_job, document_of_system, documents_of_asset
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.reads.assets import NOT_DELETED, assets_by_id
from persistence.reads.columns import column_lists
from persistence.reads.details import details_by_job, details_by_system, details_with_facets
from persistence.reads.jobs import EXISTS, jobs_by_id
from persistence.reads.systems import LISTED, systems_by_id
from persistence.tables import assets, jobs, names, schemas, systems

_ASSETS = select(assets.c.id).where(NOT_DELETED, ~assets.c.hidden)
_JOBS = select(jobs.c.id).where(EXISTS, jobs.c.home_id.is_(None))
_SYSTEMS = select(systems.c.id).where(LISTED)
_other = names.alias()
_NEWEST = (
    select(_other.c.id).where(_other.c.asset_id == assets.c.id).order_by(_other.c.asset_id.desc(), _other.c.id.desc())
)
_OLDEST_INDEXED = func.coalesce(_NEWEST.offset(MOST_ALIASES).limit(1).correlate(assets).scalar_subquery(), 0)
_OLDEST = select(assets.c.id, _OLDEST_INDEXED.label("oldest"))

_record = msgspec.json.Decoder(NameRecord).decode
_facet_keys = msgspec.json.Decoder(FacetKeys).decode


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
    found, aliases = await assets_by_id(db, ids), defaultdict(list)
    oldest = [(row.id, row.oldest) for row in await db.matching(_OLDEST, assets.c.id, ids)]
    for row in await db.look_up(_names_from, oldest=oldest):
        aliases[row.asset_id].append(_record(row.record).name)
    stored = await db.by_key(schemas.c.id, ids, schemas.c.indexed_facets)
    facet_keys = {asset_id: _facet_keys(text or "[]") for asset_id, text in stored.items()}
    details = await details_with_facets(db, VirtualAsset, facet_keys, all_facets=False)
    return {
        asset.id: list(documents_of_asset(asset, aliases[asset.id], details[asset.id], columns))
        for asset, columns in (await column_lists(db, found.values())).items()
    }


def _names_from(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("oldest"), asset_id=int, name_id=int)
    is_own = (names.c.asset_id == wanted.c.asset_id) & (names.c.id >= wanted.c.name_id)
    return select(*names.c["asset_id", "record"]).join_from(wanted, names, is_own).where(names.c.record.is_not(None))


async def _of_jobs(db: Transaction, ids: Collection[int]) -> dict[int, list[Document]]:
    found = (await jobs_by_id(db, ids)).values()
    details = await details_by_job(db, [(job.id, job.facet_keys) for job in found], all_facets=False)
    return {job.id: [document_of_job(job, details[job.id])] for job in found}


async def _of_systems(db: Transaction, ids: Collection[int]) -> dict[int, list[Document]]:
    found = {system.id: system for system in (await systems_by_id(db, ids)).values() if system.id in ids}
    details = await details_by_system(db, found)
    return {number: [document_of_system(system, details[number])] for number, system in found.items()}
