from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, FromClause, case, func, literal, select

from domain.catalog.entities import Asset, EntityType, ProcessingType, QualifiedName, System
from domain.history.exposures import EXPOSURES
from domain.history.facts import FacetKeys, in_force
from domain.history.names import NameRecord, name_key
from domain.history.runs import RunState
from domain.identity.assets import AssetKind
from domain.identity.schemas import schema_facet
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.view import TODAY, Origin
from domain.lineage.walk import Direction
from domain.search.documents import Label
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.reads.labels import has_labels
from persistence.reads.mappings import current_mappings
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, ListOwners, contains
from persistence.reads.views import ends, shown
from persistence.tables import added_aliases, assets, flows, jobs, names, schemas, systems, usages
from persistence.tables.columns import fold
from persistence.tables.paths import beneath

_ASSETS = select(
    *assets.c["id", "origin", "kind", "namespace", "name", "label", "archived_at", "name_id", "path", "system_id"],
    systems.c.origin.label("system_origin"),
    systems.c.name.label("system_name"),
).outerjoin_from(assets, systems, systems.c.id == assets.c.system_id)
# A page is chosen by ids and sort keys alone, and its assets are read afterwards.
_IDS = select(assets.c.id)
NOT_DELETED = assets.c.archived_at.is_(None) | (assets.c.origin == Origin.REAL.name)
PRESENT = assets.c.archived_at.is_(None) & ~assets.c.hidden


class AssetFilter(NamedTuple):
    search: str | None = None
    origin: Origin | None = None
    kind: AssetKind | None = None
    system_id: int | None = None
    unread_since: Instant | None = None
    include_archived: bool = False
    path: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()

    @property
    def scans(self) -> bool:
        return bool(self.search or self.path)


class Names(NamedTuple):
    """What an asset's names add up to."""

    spellings: list[QualifiedName]
    facet_keys: FacetKeys


async def assets_by_id(db: Transaction, ids: Collection[int]) -> dict[int, Asset]:
    return {asset.id: asset for asset in _assets(await db.matching(_ASSETS, assets.c.id, ids))}


async def assets_by_name_id(db: Transaction, ids: Collection[int]) -> dict[int, Asset]:
    """Finds assets by any id that was ever handed out, also one from before a merge."""
    return await _by_names(db, "id", ids)


async def assets_by_name_key(db: Transaction, keys: Collection[Key]) -> dict[Key, Asset]:
    return await _by_names(db, "key", keys)


async def assets_by_name(db: Transaction, wanted: Collection[QualifiedName]) -> dict[QualifiedName, Asset]:
    """Finds assets by any spelling of a name, by any path beneath a folder, or by any name in a group."""
    # Until a change of mappings has reached a name, only its own spelling finds it.
    spelled = await assets_by_name_key(db, [name_key(*name) for name in wanted])
    found = {name: spelled[key] for name in wanted if (key := name_key(*name)) in spelled}
    if len(found) == len(wanted):
        return found
    mappings = await current_mappings(db)
    normals = {name: mappings.normalise(*name) for name in wanted if name not in found}
    rulings = {name: mappings.dataset_ruling(normal, name.name) for name, normal in normals.items()}
    groups = {
        name: normals[name].address.normalise(each.group) for name, each in rulings.items() if each and each.group
    }
    keys = {normal.key for normal in (*normals.values(), *groups.values())}
    exact = await _by_names(db, "second_key", keys) | await _by_names(db, "normal_key", keys)
    above = {name: [folder.key for folder in normal.folders()] for name, normal in normals.items()}
    folders = await _by_names(db, "normal_key", {key for keys in above.values() for key in keys}, only_folders=True)
    for name, normal in normals.items():
        fitting = (exact.get(normal.key), exact.get(groups.get(name, normal).key), *map(folders.get, above[name]))
        if asset := next(filter(None, fitting), None):
            found[name] = asset
    return found


async def names_by_asset(db: Transaction, ids: Collection[int]) -> dict[int, Names]:
    return {asset_id: _names(each) for asset_id, each in (await records_by_asset(db, ids)).items()}


async def records_by_asset(db: Transaction, ids: Collection[int]) -> dict[int, list[NameRecord]]:
    records: dict[int, list[NameRecord]] = {asset_id: [] for asset_id in ids}
    for row in await db.where(names.c.asset_id, ids, *names.c["asset_id", "record"]):
        if row.record:
            records[row.asset_id].append(msgspec.json.decode(row.record, type=NameRecord))
    return records


async def count_assets(db: Transaction) -> int:
    """Counts archived assets too."""
    return await db.count(_IDS.where(NOT_DELETED, ~assets.c.hidden))


def all_assets(_db: Transaction, _owner: ListOwners, wanted: AssetFilter) -> Listing[Asset]:
    query = _IDS.where(*has_labels(assets.c.id, EntityType.ASSET, wanted.labels))
    if wanted.origin:
        query = query.where(assets.c.origin == wanted.origin.name)
    if wanted.kind:
        query = query.where(assets.c.kind == wanted.kind.name)
    if wanted.system_id is not None:
        query = query.where(assets.c.system_id == current_id(wanted.system_id, System))
    if wanted.path:
        query = query.where(beneath(assets, wanted.path))
    if wanted.unread_since is not None:
        query = query.where(_is_unread_since(wanted.unread_since))
    return _listing(query.where(NOT_DELETED & ~assets.c.hidden if wanted.include_archived else PRESENT), wanted.search)


def _is_unread_since(since: Instant) -> ColumnElement[bool]:
    reads = select(usages.c.job_id).join(names, names.c.id == usages.c.name_id)
    recent = reads.where(names.c.asset_id == assets.c.id, ~usages.c.writes, usages.c.last_at >= since)
    readers = select(flows.c.job_id).where(flows.c.source_id == assets.c.id, shown(TODAY))
    # A stream that is running reads all the time, and may say so only once.
    streams = readers.join(jobs, jobs.c.id == flows.c.job_id).where(
        jobs.c.processing_type == ProcessingType.STREAMING.name, jobs.c.last_run_state == RunState.RUNNING.name
    )
    # People look at a dashboard without anyone reporting it. The same goes for a virtual model, and any exposure.
    target = assets.alias()
    exposed = readers.where(target.c.id == flows.c.target_id, target.c.archived_at.is_(None), _is_exposure(target))
    return ~recent.exists() & ~streams.exists() & ~exposed.exists() & ~_is_exposure(assets)


def _is_exposure(asset: FromClause) -> ColumnElement[bool]:
    is_virtual_model = (asset.c.kind == AssetKind.MODEL.name) & (asset.c.origin == Origin.VIRTUAL.name)
    return (
        (asset.c.kind == AssetKind.DASHBOARD.name)
        | is_virtual_model
        | func.coalesce(asset.c.namespace, "").startswith(EXPOSURES)
    )


def system_assets(_db: Transaction, system: ListOwners, search: str | None) -> Listing[Asset]:
    return assets_where(system, (assets.c.system_id == system.id) & PRESENT, search)


def assets_where(owner: ListOwners, belongs: ColumnElement[bool], search: str | None) -> Listing[Asset]:
    return _listing(_IDS.add_columns(owner.slot).where(belongs), search)


def job_assets(_db: Transaction, job: ListOwners, direction: Direction) -> Listing[Asset]:
    """Upstream of a job are its inputs."""
    _, far = ends(direction)
    members = select(job.slot, far.label("id")).where(flows.c.job_id == job.id, shown(TODAY))
    return listed_assets(members)


def assets_among(db: Transaction, _owner: ListOwners, ids: Collection[int]) -> Listing[Asset]:
    return replace(_listing(_IDS.where(db.among(assets.c.id, ids)), None), total=select(literal(len(ids))))


def listed_assets(members: AnySelect, search: str | None = None) -> Listing[Asset]:
    """`members` selects an owner's slot and an asset's id."""
    member = members.distinct().subquery()
    return _listing(_IDS.add_columns(member.c.slot).join(member, member.c.id == assets.c.id), search)


def has_in_a_name(search: str) -> ColumnElement[bool]:
    return contains(assets.c.search_text, search) | _has_alias(contains(added_aliases.c.search_text, search))


def _has_alias(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    # As a subquery, so that the aliases are gone through and not all names.
    owner = select(names.c.asset_id).where(names.c.id == added_aliases.c.name_id).correlate(added_aliases)
    return assets.c.id.in_(select(owner.scalar_subquery()).where(condition).correlate(None))


def _listing(query: AnySelect, search: str | None) -> Listing[Asset]:
    query = query.add_columns(assets.c.sort_key)
    if not search:
        return Listing(query, ("sort_key", "id"), _build)
    label = assets.c.search_label
    rank = case(
        (
            contains(assets.c.search_text, f"\n{search}\n")
            | _has_alias(added_aliases.c.search_text == search.casefold()),
            0,
        ),
        (label == fold(search), 1),
        (label.startswith(fold(search), autoescape=True), 2),
        (contains(label, search), 3),
        (contains(assets.c.sort_key, search), 4),
        else_=5,
    )
    query = query.add_columns(rank.label("rank"), func.length(label).label("label_length"))
    return Listing(query.where(has_in_a_name(search)), ("rank", "label_length", "sort_key", "id"), _build)


async def _by_names(
    db: Transaction, column: str, values: Collection[Any], only_folders: bool = False
) -> dict[Any, Asset]:
    rows = await db.look_up(_with_names, column, only_folders, values=values) if values else []
    return {row.found_by: asset for row, asset in zip(rows, _assets(rows), strict=True)}


def _with_names(sql: Dialect, column: str, only_folders: bool) -> AnySelect:
    query = _ASSETS.add_columns(names.c[column].label("found_by")).join(names, names.c.asset_id == assets.c.id)
    query = query.where(sql.among(names.c[column], Parameter("values")))
    if column == "second_key":
        query = query.where(schemas.c.id == assets.c.id, schemas.c.whole_key == names.c.second_key)
    # An id resolves even while its asset is hidden.
    query = query if column == "id" else query.where(~assets.c.hidden)
    # Job-local names can share a normal form. The oldest asset comes last, and so wins.
    return (query.where(names.c.declared_folder) if only_folders else query).order_by(assets.c.id.desc())


async def _build(db: Transaction, rows: Sequence[Row]) -> list[Asset]:
    found = await assets_by_id(db, {row.id for row in rows})
    return [found[row.id] for row in rows]


def _assets(rows: Sequence[Row]) -> list[Asset]:
    origins, kinds = dict(Origin.__members__), dict(AssetKind.__members__)
    systems = {
        system_id: system_id and System(system_id, origins[row.system_origin], row.system_name)
        for system_id, row in {row.system_id: row for row in rows}.items()
    }
    return [
        Asset(
            row.id,
            origins[row.origin],
            kinds[row.kind],
            row.namespace,
            row.name,
            row.label,
            row.archived_at,
            systems[row.system_id],
            row.name_id,
            row.path,
        )
        for row in rows
    ]


def _names(records: list[NameRecord]) -> Names:
    facets = in_force(record.facets for record in records) + schema_facet(records)
    return Names(sorted({QualifiedName(record.namespace, record.name) for record in records}), facets)
