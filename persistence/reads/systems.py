"""Systems and their links, which are added up from the asset links at each reading and so always agree."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Subquery, exists, func, select

from domain.catalog import Asset, Job, Link, System, SystemLink
from domain.lineage.graphs import SystemMap
from domain.lineage.view import TODAY, Origin, View
from domain.lineage.walk import Direction
from persistence.reads.assets import PRESENT, UPHELD, listed_assets
from persistence.reads.jobs import listed_jobs
from persistence.reads.links import Ends, listed_links
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, contains
from persistence.reads.views import LINK_TOTALS, ends, origin_of, shown
from persistence.tables import assets, flows, systems
from persistence.transaction import AnyRow, AnySelect, Transaction

_SYSTEMS = select(*systems.c["id", "origin", "name", "search_text", "deleted"])
LISTED = ~systems.c.deleted & (
    (systems.c.origin == Origin.VIRTUAL.name) | exists().where(assets.c.system_id == systems.c.id, UPHELD)
)
_source, _target = assets.alias("source"), assets.alias("target")


class EndFilter(NamedTuple):
    """Narrows a system link to the flows from one asset, into one asset, or both."""

    source_id: int | None = None
    target_id: int | None = None


async def systems_by_id(db: Transaction, ids: Collection[int]) -> dict[int, System]:
    """By any id that was ever handed out."""
    asked = systems.alias()
    query = _SYSTEMS.add_columns(asked.c.id.label("asked")).join(asked, asked.c.home_id == systems.c.id)
    rows = await db.rows(query.where(db.among(asked.c.id, ids)))
    return {row.asked: system for row, system in zip(rows, await _build(db, rows), strict=True)}


async def asset_counts(db: Transaction, ids: Collection[int]) -> dict[int, int]:
    query = select(assets.c.system_id, func.count()).where(db.among(assets.c.system_id, ids))
    return await db.pairs(query.where(PRESENT).group_by(assets.c.system_id))


async def system_map(db: Transaction, _keys: object, view: View) -> SystemMap:
    found = {system.id: system for system in await _build(db, await db.rows(_SYSTEMS.where(LISTED)))}
    both = (_source.c.system_id, _target.c.system_id)
    query = _with_assets(select(*both, *LINK_TOTALS)).where(shown(view), *(each.is_not(None) for each in both))
    query = query.group_by(*both).order_by(*both)
    links = [
        SystemLink(found[source], found[target], origin_of(weakest_basis), job_count, view)
        for source, target, _, weakest_basis, job_count in await db.rows(query)
    ]
    return SystemMap(found.values(), links)


async def linked_systems(db: Transaction, wanted: Collection[Ends]) -> set[Ends]:
    """Those pairs of systems that have a link today."""
    if not wanted:
        return set()
    pair = db.inline_table(("source_id", "target_id"), wanted)
    on_link = (_source.c.system_id == pair.c.source_id, _target.c.system_id == pair.c.target_id)
    linked = _with_assets(select(flows.c.job_id)).where(shown(TODAY), *on_link).correlate(pair).exists()
    return {(source, target) for source, target in await db.rows(select(pair).where(linked))}


def all_systems(_db: Transaction, _owner: Subquery, search: str | None, origin: Origin | None) -> Listing[System]:
    query = _SYSTEMS.where(LISTED)
    if search:
        query = query.where(contains(systems.c.search_text, search))
    if origin:
        query = query.where(systems.c.origin == origin.name)
    return Listing(query, ("search_text", "id"), _build)


def system_link_jobs(_db: Transaction, link: Subquery, wanted: EndFilter, view: View) -> Listing[Job]:
    return listed_jobs(_flows_of(link, wanted).add_columns(flows.c.job_id).where(shown(view)))


def system_link_links(_db: Transaction, link: Subquery, wanted: EndFilter, view: View) -> Listing[Link]:
    return listed_links(_flows_of(link, wanted), view)


def system_link_assets(
    _db: Transaction, link: Subquery, side: Direction, search: str | None, view: View
) -> Listing[Asset]:
    _, far = ends(side)
    return listed_assets(_flows_of(link, EndFilter()).add_columns(far.label("id")).where(shown(view)), search)


def _with_assets(query: AnySelect) -> AnySelect:
    return query.join_from(flows, _source, _source.c.id == flows.c.source_id).join(
        _target, _target.c.id == flows.c.target_id
    )


def _flows_of(link: Subquery, wanted: EndFilter) -> AnySelect:
    query = (
        select(link.c.slot)
        .join_from(link, _target, _target.c.system_id == link.c.other_id)
        .join(flows, flows.c.target_id == _target.c.id)
        .join(_source, (_source.c.id == flows.c.source_id) & (_source.c.system_id == link.c.id))
    )
    for end, name_id in zip((flows.c.source_id, flows.c.target_id), wanted, strict=True):
        if name_id is not None:
            query = query.where(end == current_id(name_id))
    return query


async def _build(_db: Transaction, rows: Sequence[AnyRow]) -> list[System]:
    return [System(row.id, Origin[row.origin], row.name, row.deleted) for row in rows]
