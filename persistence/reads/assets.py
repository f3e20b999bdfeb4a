from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Subquery, case, exists, func, or_, select

from domain.catalog import Asset, QualifiedName, System
from domain.history.facts import FacetKeys, in_force
from domain.history.names import NameRecord, name_key
from domain.identity.assets import AssetKind
from domain.identity.columns import schemas_in_force
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.view import TODAY, Origin
from domain.lineage.walk import Direction
from persistence.paths import beneath
from persistence.reads.mappings import current_mappings
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, contains
from persistence.reads.views import ends, shown
from persistence.tables import assets, flows, fold, names, systems, usages
from persistence.transaction import AnyRow, AnySelect, Transaction

_ASSETS = select(
    *assets.c["id", "origin", "kind", "namespace", "name", "label", "archived_at", "name_id", "path", "system_id"],
    systems.c.origin.label("system_origin"),
    systems.c.name.label("system_name"),
).outerjoin_from(assets, systems, systems.c.id == assets.c.system_id)
NOT_DELETED = assets.c.archived_at.is_(None) | (assets.c.origin == Origin.REAL.name)
# A name that only stood beside SQL, which does not use it, is no asset.
UPHELD = or_(
    ~assets.c.doubted,
    *(
        exists().where(end == assets.c.id).correlate(assets)
        for end in flows.alias("holder").c["source_id", "target_id"]
    ),
)
PRESENT = assets.c.archived_at.is_(None) & UPHELD


class AssetFilter(NamedTuple):
    search: str | None = None
    origin: Origin | None = None
    kind: AssetKind | None = None
    system_id: int | None = None
    unread_since: Instant | None = None
    include_archived: bool = False
    path: tuple[str, ...] = ()


class Names(NamedTuple):
    """What an asset's names add up to."""

    spellings: list[QualifiedName]
    facet_keys: FacetKeys


async def assets_by_id(db: Transaction, ids: Collection[int]) -> dict[int, Asset]:
    return {row.id: _asset(row) for row in await db.rows(_ASSETS.where(db.among(assets.c.id, ids)))}


async def assets_by_name_id(db: Transaction, ids: Collection[int]) -> dict[int, Asset]:
    """By any id that was ever handed out."""
    return await _by_names(db, names.c.id, ids)


async def assets_by_name_key(db: Transaction, keys: Collection[Key]) -> dict[Key, Asset]:
    return await _by_names(db, names.c.key, keys)


async def assets_by_name(db: Transaction, wanted: Collection[QualifiedName]) -> dict[QualifiedName, Asset]:
    """By any spelling, or by any path beneath a folder."""
    mappings = await current_mappings(db)
    normals = {name: mappings.normalise(*name) for name in wanted}
    # Until a change of mappings has reached a name, only its own spelling finds it.
    spelled = await assets_by_name_key(db, [name_key(*name) for name in wanted])
    above = {name: [folder.key for folder in normal.folders()] for name, normal in normals.items()}
    exact = await _by_names(db, names.c.normal_key, [normal.key for normal in normals.values()])
    folder_keys = {key for keys in above.values() for key in keys}
    folders = await _by_names(db, names.c.normal_key, folder_keys, names.c.declared_folder)
    found = {
        name: spelled.get(name_key(*name))
        or exact.get(normal.key)
        or next((folders[key] for key in above[name] if key in folders), None)
        for name, normal in normals.items()
    }
    return {name: asset for name, asset in found.items() if asset}


async def names_by_asset(db: Transaction, ids: Collection[int]) -> dict[int, Names]:
    records: dict[int, list[NameRecord]] = {asset_id: [] for asset_id in ids}
    query = select(names.c.asset_id, names.c.record).where(db.among(names.c.asset_id, ids), names.c.record.is_not(None))
    for asset_id, text in await db.rows(query):
        records[asset_id].append(msgspec.json.decode(text, type=NameRecord))
    return {asset_id: _names(each) for asset_id, each in records.items()}


def all_assets(_db: Transaction, _owner: Subquery, wanted: AssetFilter) -> Listing[Asset]:
    query = _ASSETS
    if wanted.origin:
        query = query.where(assets.c.origin == wanted.origin.name)
    if wanted.kind:
        query = query.where(assets.c.kind == wanted.kind.name)
    if wanted.system_id is not None:
        query = query.where(assets.c.system_id == current_id(wanted.system_id, System))
    if wanted.path:
        query = query.where(beneath(assets, wanted.path))
    if wanted.unread_since is not None:
        reads = select(usages.c.job_id).join(names, names.c.id == usages.c.name_id)
        recent = reads.where(names.c.asset_id == assets.c.id, ~usages.c.writes, usages.c.last_at >= wanted.unread_since)
        query = query.where(~recent.exists())
    return _listing(query.where(NOT_DELETED & UPHELD if wanted.include_archived else PRESENT), wanted.search)


def system_assets(db: Transaction, system: Subquery, search: str | None) -> Listing[Asset]:
    listing = all_assets(db, system, AssetFilter(search))
    listing.query = listing.query.add_columns(system.c.slot).join(system, system.c.id == assets.c.system_id)
    return listing


def job_assets(_db: Transaction, job: Subquery, direction: Direction) -> Listing[Asset]:
    """Upstream of a job are its inputs."""
    _, far = ends(direction)
    members = select(job.c.slot, far.label("id")).join_from(job, flows, flows.c.job_id == job.c.id)
    return listed_assets(members.where(shown(TODAY)))


def assets_among(db: Transaction, _owner: Subquery, ids: frozenset[int]) -> Listing[Asset]:
    return _listing(_ASSETS.where(db.among(assets.c.id, ids)), None)


def listed_assets(members: AnySelect, search: str | None = None) -> Listing[Asset]:
    """`members` selects an owner's slot and an asset's id."""
    member = members.distinct().subquery()
    return _listing(_ASSETS.add_columns(member.c.slot).join(member, member.c.id == assets.c.id), search)


def _listing(query: AnySelect, search: str | None) -> Listing[Asset]:
    query = query.add_columns(assets.c.sort_key)
    if not search:
        return Listing(query, ("sort_key", "id"), _build)
    label = assets.c.search_label
    rank = case(
        (contains(assets.c.search_text, f"\n{search}\n"), 0),
        (label == fold(search), 1),
        (label.startswith(fold(search), autoescape=True), 2),
        (contains(label, search), 3),
        (contains(assets.c.sort_key, search), 4),
        else_=5,
    )
    query = query.add_columns(rank.label("rank"), func.length(label).label("label_length"))
    return Listing(
        query.where(contains(assets.c.search_text, search)), ("rank", "label_length", "sort_key", "id"), _build
    )


async def _by_names(
    db: Transaction, column: ColumnElement[Any], values: Collection[Any], *conditions: ColumnElement[bool]
) -> dict[Any, Asset]:
    query = _ASSETS.add_columns(column.label("found_by")).join(names, names.c.asset_id == assets.c.id)
    # Job-local names can share a normal form. The first one reported answers to it.
    rows = await db.rows(query.where(db.among(column, values), UPHELD, *conditions).order_by(assets.c.id.desc()))
    return {row.found_by: _asset(row) for row in rows}


async def _build(_db: Transaction, rows: Sequence[AnyRow]) -> list[Asset]:
    return [_asset(row) for row in rows]


def _asset(row: AnyRow) -> Asset:
    asset_id, origin, kind, namespace, name, label, archived_at, name_id, path, system_id = row[:10]
    system = system_id and System(system_id, Origin[row[10]], row[11])
    return Asset(asset_id, Origin[origin], AssetKind[kind], namespace, name, label, archived_at, system, name_id, path)


def _names(records: list[NameRecord]) -> Names:
    facets = in_force(record.facets for record in records)
    if schemas := schemas_in_force(records, only_reported=True):
        facets += (("schema", schemas[-1]),)
    return Names(sorted({QualifiedName(record.namespace, record.name) for record in records}), facets)
