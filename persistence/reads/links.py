from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Subquery, exists, func, select

from domain.catalog import Asset, Link
from domain.instants import BEGINNING, Instant
from domain.lineage.graphs import Surroundings
from domain.lineage.statements import NOWHERE, Basis
from domain.lineage.view import TODAY, View
from domain.lineage.walk import Direction
from persistence.reads.assets import assets_by_id
from persistence.reads.paging import Listing, contains
from persistence.reads.views import LINK_TOTALS, ends, origin_of, shown, shown_links
from persistence.tables import assets, flows, names, usages
from persistence.transaction import AnyRow, AnySelect, Transaction

Ends = tuple[int, int]

_ENDS = (flows.c.source_id, flows.c.target_id)
_LINKS = select(*_ENDS, *LINK_TOTALS).group_by(*_ENDS)


async def neighbours(
    db: Transaction, frontier: Collection[int], direction: Direction, view: View
) -> dict[int, set[int]]:
    near, far = ends(direction)
    next_to = defaultdict(set)
    for asset_id, neighbour in await db.rows(select(near, far).where(db.among(near, frontier), shown_links(view))):
        next_to[asset_id].add(neighbour)
    return next_to


async def surroundings(db: Transaction, ids: Collection[int], view: View) -> Surroundings:
    found = await assets_by_id(db, ids)
    # Adding 0 keeps a planner from starting at the sources, where one hub can have a million links.
    inner = _LINKS.where(db.among(flows.c.target_id, ids), db.among(flows.c.source_id + 0, ids), shown(view))
    links_from, links_into = defaultdict(list), defaultdict(list)
    for row in await db.rows(inner.order_by(*_ENDS)):
        link = _link(row, found, view)
        links_from[link.source.id].append(link)
        links_into[link.target.id].append(link)

    def leads_out(direction: Direction) -> ColumnElement[bool]:
        near, far = ends(direction)
        return exists().where(near == assets.c.id, ~db.among(far, ids), shown_links(view))

    edge = await db.rows(select(assets.c.id, *map(leads_out, Direction)).where(db.among(assets.c.id, ids)))
    open_upstream = {asset_id for asset_id, upstream, _ in edge if upstream}
    open_downstream = {asset_id for asset_id, _, downstream in edge if downstream}
    return Surroundings(found, links_from, links_into, open_upstream, open_downstream)


async def flows_by_asset(db: Transaction, ids: Collection[int], view: View) -> dict[int, list[tuple[int, int, int]]]:
    """The (job, source, target) of the flows into each asset, and of its lone reads."""
    query = select(flows.c.job_id, *_ENDS).where(shown(view))
    into = query.where(db.among(flows.c.target_id, ids))
    lone_reads = query.where(db.among(flows.c.source_id, ids), flows.c.target_id == NOWHERE)
    by_asset = defaultdict(list)
    for job_id, source, target in await db.rows(into.union(lone_reads)):
        by_asset[target or source].append((job_id, source, target))
    return by_asset


async def assets_by_job(db: Transaction, job_ids: Collection[int], view: View) -> dict[int, set[int]]:
    used: dict[int, set[int]] = defaultdict(set)
    for job_id, *both in await db.rows(
        select(flows.c.job_id, *_ENDS).where(db.among(flows.c.job_id, job_ids), shown(view))
    ):
        used[job_id].update(end for end in both if end != NOWHERE)
    return used


async def ends_by_job(db: Transaction, job_ids: Collection[int]) -> dict[int, Ends]:
    """For the jobs that have exactly one link."""
    query = select(flows.c.job_id, *map(func.min, _ENDS)).where(db.among(flows.c.job_id, job_ids), shown_links(TODAY))
    rows = await db.rows(query.group_by(flows.c.job_id).having(func.count() == 1))
    return {job_id: (source, target) for job_id, source, target in rows}


async def links_by_ends(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, Link]:
    if not wanted:
        return {}
    rows = await db.rows(between(db, _LINKS, wanted).where(shown_links(view)))
    return {link.ends: link for link in await _build(view, db, rows)}


async def last_seen(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, Instant]:
    writes = (usages.c.name_id == names.c.id) & usages.c.writes & (usages.c.job_id == flows.c.job_id)
    query = (
        between(db, select(*_ENDS, func.max(usages.c.last_at)), wanted)
        .join(names, names.c.asset_id == flows.c.target_id)
        .join(usages, writes)
        .where(shown_links(view), usages.c.last_at > BEGINNING)
        .group_by(*_ENDS)
    )
    return {(source, target): at for source, target, at in await db.rows(query)}


def asset_links(
    _db: Transaction, asset: Subquery, direction: Direction, search: str | None, view: View
) -> Listing[Link]:
    near, far = ends(direction)
    members = select(asset.c.slot).join_from(asset, flows, near == asset.c.id)
    if search:
        members = members.join(assets, assets.c.id == far).where(contains(assets.c.search_text, search))
    return listed_links(members, view)


def job_links(_db: Transaction, job: Subquery, view: View) -> Listing[Link]:
    """The links that a job is on. Each counts its other jobs too."""
    own = select(job.c.slot, *_ENDS).join_from(job, flows, flows.c.job_id == job.c.id).where(shown_links(view))
    link = own.distinct().subquery()
    on_link = (flows.c.source_id == link.c.source_id) & (flows.c.target_id == link.c.target_id)
    return listed_links(select(link.c.slot).join_from(link, flows, on_link), view)


def listed_links(members: AnySelect, view: View) -> Listing[Link]:
    """`members` selects an owner's slot, joined to its flows."""
    grouped = members.add_columns(*_ENDS, *LINK_TOTALS).group_by(members.selected_columns.slot, *_ENDS)
    link = grouped.where(shown_links(view)).subquery()
    source, target = assets.alias(), assets.alias()
    query = (
        select(link, source.c.sort_key.label("source_key"), target.c.sort_key.label("target_key"))
        .join_from(link, source, source.c.id == link.c.source_id)
        .join(target, target.c.id == link.c.target_id)
    )
    return Listing(query, ("source_key", "source_id", "target_key", "target_id"), partial(_build, view))


async def assets_at_ends(db: Transaction, rows: Sequence[AnyRow]) -> dict[int, Asset]:
    return await assets_by_id(db, {end for row in rows for end in (row.source_id, row.target_id)})


def between(db: Transaction, query: AnySelect, wanted: Collection[Ends]) -> AnySelect:
    link = db.inline_table(("source_id", "target_id"), wanted)
    return query.join_from(
        link, flows, (flows.c.source_id == link.c.source_id) & (flows.c.target_id == link.c.target_id)
    )


async def _build(view: View, db: Transaction, rows: Sequence[AnyRow]) -> list[Link]:
    found = await assets_at_ends(db, rows)
    return [_link(row, found, view) for row in rows]


def _link(row: AnyRow, found: dict[int, Asset], view: View) -> Link:
    origin = origin_of(row.weakest_basis)
    return Link(found[row.source_id], found[row.target_id], origin, Basis(row.basis), row.job_count, view)
