"""Systems and their links. Today's are summed up as they change, and those of any other view when they are read."""

from collections.abc import Collection, Sequence

from sqlalchemy import exists, func, select

from domain.catalog.entities import EntityType, System, SystemLink
from domain.catalog.graphs import SystemMap
from domain.lineage.evidence import Basis
from domain.lineage.view import TODAY, Origin, View
from domain.search.documents import Label
from persistence.database import Transaction
from persistence.engine import AnySelect, Row
from persistence.reads.assets import PRESENT
from persistence.reads.labels import has_labels
from persistence.reads.links import SOURCE, TARGET, Ends, with_assets
from persistence.reads.paging import Listing, ListOwners, contains
from persistence.reads.views import link_totals, shown
from persistence.tables import assets, system_links, systems

_SYSTEMS = select(*systems.c["id", "origin", "name", "search_text", "deleted"])
LISTED = ~systems.c.deleted & (
    (systems.c.origin == Origin.VIRTUAL.name) | exists().where(assets.c.system_id == systems.c.id, ~assets.c.hidden)
)


async def systems_by_id(db: Transaction, ids: Collection[int]) -> dict[int, System]:
    """Finds systems by any id that was ever handed out, also one from before a merge."""
    asked = systems.alias()
    query = _SYSTEMS.add_columns(asked.c.id.label("asked")).join(asked, asked.c.home_id == systems.c.id)
    rows = await db.rows(query.where(db.among(asked.c.id, ids)))
    return {row.asked: system_of(row) for row in rows}


async def asset_counts(db: Transaction, ids: Collection[int]) -> dict[int, int]:
    query = select(assets.c.system_id, func.count()).where(db.among(assets.c.system_id, ids))
    return await db.pairs(query.where(PRESENT).group_by(assets.c.system_id))


async def system_map(db: Transaction, view: View) -> SystemMap:
    found = {row.id: system_of(row) for row in await db.rows(_SYSTEMS.where(LISTED))}
    if view == TODAY:
        query = select(system_links, (system_links.c.real_job_count > 0).label("is_real"))
    else:
        both = (SOURCE.c.system_id, TARGET.c.system_id)
        _, weakest_basis, job_count = link_totals(view, several_links=True)
        query = select(both[0].label("source_id"), both[1].label("target_id"), job_count).group_by(*both)
        query = with_assets(query.add_columns((weakest_basis != Basis.MANUAL).label("is_real")))
        query = query.where(shown(view), *(each.is_not(None) for each in both))
    origins = {True: Origin.REAL, False: Origin.VIRTUAL}
    links = [
        SystemLink(found[row.source_id], found[row.target_id], origins[row.is_real], row.job_count, view)
        for row in sorted(await db.rows(query))
    ]
    return SystemMap(found.values(), links)


async def linked_systems(db: Transaction, wanted: Collection[Ends]) -> set[Ends]:
    """Those pairs of systems that have a link today."""
    query = select(system_links.c.source_id, system_links.c.target_id)
    rows = await db.rows(query.where(db.among(system_links.c.source_id, {source for source, _ in wanted})))
    return {(row.source_id, row.target_id) for row in rows}.intersection(wanted)


def all_systems(
    _db: Transaction, _owner: ListOwners, search: str | None, origin: Origin | None, labels: tuple[Label, ...]
) -> Listing[System]:
    query = _SYSTEMS.where(LISTED, *has_labels(systems.c.id, EntityType.SYSTEM, labels))
    if search:
        query = query.where(contains(systems.c.search_text, search))
    if origin:
        query = query.where(systems.c.origin == origin.name)
    return _listing(query)


def systems_among(db: Transaction, _owner: ListOwners, ids: Collection[int]) -> Listing[System]:
    return _listing(_SYSTEMS.where(db.among(systems.c.id, ids)))


async def systems_of_assets(db: Transaction, asset_ids: Collection[int]) -> dict[int, int | None]:
    return await db.by_key(assets.c.id, asset_ids, assets.c.system_id)


def _listing(query: AnySelect) -> Listing[System]:
    return Listing(query, ("search_text", "id"), _build)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[System]:
    return list(map(system_of, rows))


def system_of(row: Row) -> System:
    return System(row.id, Origin[row.origin], row.name, row.deleted)
