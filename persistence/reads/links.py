import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import ColumnElement, func, select

from domain.catalog.entities import Asset, Link
from domain.catalog.graphs import Surroundings
from domain.errors import LinksPendingError
from domain.instants import BEGINNING, FOREVER, Instant
from domain.lineage.evidence import NOWHERE, Basis, ColumnCoverage, Evidence, coverage_of
from domain.lineage.view import TODAY, View
from domain.lineage.walk import Direction
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row, finds_any
from persistence.reads.assets import assets_by_id, has_in_a_name
from persistence.reads.paging import Listing, ListOwners
from persistence.reads.views import are_all_overdue, ends, link_totals, look_up_in_view, origin_of, shown, shown_links
from persistence.tables import assets, flows, jobs, names, usages, waiting_replays

Ends = tuple[int, int]

SOURCE, TARGET = assets.alias("source"), assets.alias("target")
_ENDS = (flows.c.source_id, flows.c.target_id)


async def require_all_links(db: Transaction) -> None:
    """For an answer that people rely on for what it leaves out. A job whose replay waits may lack some of its links."""
    if await db.exists(select(waiting_replays).where(waiting_replays.c.since < FOREVER)):
        raise LinksPendingError("A large merge or a late event is being worked in. Ask again in a few seconds")


async def neighbours(
    db: Transaction, frontier: Collection[int], direction: Direction, view: View
) -> dict[int, list[int]]:
    next_to = defaultdict(list)
    for row in await look_up_in_view(db, view, _neighbours, direction, ids=frontier):
        next_to[row.near].append(row.far)
    return next_to


def _neighbours(sql: Dialect, direction: Direction, view: View) -> AnySelect:
    near, far = ends(direction)
    return select(near.label("near"), far.label("far")).where(sql.among(near, Parameter("ids")), shown_links(view))


async def surroundings(db: Transaction, ids: Collection[int], view: View) -> Surroundings:
    found, rows = await asyncio.gather(assets_by_id(db, ids), look_up_in_view(db, view, _links_among, ids=ids))
    return Surroundings(found, _links(rows, found, view))


def _links_among(sql: Dialect, view: View) -> AnySelect:
    ids = Parameter("ids")
    # The flows are found by target. By source, one hub could give a million.
    inner = (sql.among(flows.c.target_id, ids), sql.also_among(flows.c.source_id, ids))
    query = select(*_ENDS, *link_totals(view)).where(*inner, shown(view))
    return query.group_by(*reversed(_ENDS)).order_by(*reversed(_ENDS))


async def leading_out(db: Transaction, ids: Collection[int], view: View) -> dict[Direction, set[int]]:
    """By direction, the assets that have links to assets outside `ids`."""
    rows = await look_up_in_view(db, view, _leading_out, ids=ids)
    return {direction: {row.id for row in rows if getattr(row, direction.name)} for direction in Direction}


def _leading_out(sql: Dialect, view: View) -> AnySelect:
    ids = Parameter("ids")

    def leads_out(direction: Direction) -> ColumnElement[bool]:
        near, far = ends(direction)
        return finds_any(select(far).where(near == assets.c.id, ~sql.also_among(far, ids), shown_links(view)))

    return select(assets.c.id, *(leads_out(each).label(each.name) for each in Direction)).where(
        sql.among(assets.c.id, ids)
    )


async def flows_by_asset(db: Transaction, ids: Collection[int], view: View) -> dict[int, list[tuple[int, int, int]]]:
    """The (job, source, target) of the flows into each asset, and of its lone reads."""
    query = select(flows.c.job_id, *_ENDS).where(shown(view))
    into = query.where(db.among(flows.c.target_id, ids))
    lone_reads = query.where(db.among(flows.c.source_id, ids), flows.c.target_id == NOWHERE)
    by_asset = defaultdict(list)
    for row in await db.rows(into.union(lone_reads)):
        by_asset[row.target_id or row.source_id].append((row.job_id, row.source_id, row.target_id))
    return by_asset


async def assets_by_job(db: Transaction, job_ids: Collection[int], view: View) -> dict[int, set[int]]:
    """What each job reads or writes, by itself or through the jobs that it contains at any depth."""
    family = select(jobs.c.id.label("root_id"), jobs.c.id).where(db.among(jobs.c.id, job_ids)).cte(recursive=True)
    family = family.union(select(family.c.root_id, jobs.c.id).where(jobs.c.parent_id == family.c.id))
    used: dict[int, set[int]] = defaultdict(set)
    for row in await db.rows(select(family.c.root_id, *_ENDS).where(flows.c.job_id == family.c.id, shown(view))):
        used[row.root_id] |= {row.source_id, row.target_id} - {NOWHERE}
    return used


async def ends_by_job(db: Transaction, job_ids: Collection[int]) -> dict[int, Ends]:
    """The source and target of each job that has exactly one link."""
    query = select(flows.c.job_id, *(func.min(end).label(end.name) for end in _ENDS)).group_by(flows.c.job_id)
    rows = await db.rows(query.where(db.among(flows.c.job_id, job_ids), shown_links(TODAY)).having(func.count() == 1))
    return {row.job_id: (row.source_id, row.target_id) for row in rows}


async def links_by_ends(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, Link]:
    if not wanted:
        return {}
    rows = await db.rows(
        between(db, select(*_ENDS, *link_totals(view)).group_by(*_ENDS), wanted).where(shown_links(view))
    )
    return {link.ends: link for link in _links(rows, await assets_at_ends(db, rows), view)}


async def last_seen(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, Instant]:
    writes = (usages.c.name_id == names.c.id) & usages.c.writes & (usages.c.job_id == flows.c.job_id)
    query = (
        between(db, select(*_ENDS, func.max(usages.c.last_at).label("at")), wanted)
        .join(names, names.c.asset_id == flows.c.target_id)
        .join(usages, writes)
        .where(shown_links(view), usages.c.last_at > BEGINNING)
        .group_by(*_ENDS)
    )
    return {(row.source_id, row.target_id): row.at for row in await db.rows(query)}


async def column_coverage(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, ColumnCoverage]:
    query = between(db, select(*_ENDS, *flows.c["basis", "set_key", "partial"]), wanted).where(shown_links(view))
    evidence = defaultdict(list)
    for row in await db.rows(query.distinct()):
        evidence[row.source_id, row.target_id].append(Evidence(Basis(row.basis), row.set_key, row.partial))
    # A plan says nothing about what the real jobs beside it leave out.
    real = {link: [one for one in each if one.basis is not Basis.MANUAL] for link, each in evidence.items()}
    return {link: coverage_of(real[link] or each) for link, each in evidence.items()}


async def staleness(db: Transaction, wanted: Collection[Ends], view: View) -> dict[Ends, bool]:
    """For each link with real jobs, whether they are all overdue."""
    query = between(db, select(*_ENDS, are_all_overdue(view.present).label("stale")), wanted).group_by(*_ENDS)
    rows = await db.rows(query.where(shown_links(view), flows.c.basis != Basis.MANUAL))
    return {(row.source_id, row.target_id): row.stale for row in rows}


def asset_links(
    _db: Transaction, asset: ListOwners, direction: Direction, search: str | None, view: View
) -> Listing[Link]:
    near, far = ends(direction)
    members = select(asset.slot, near, far).where(near == asset.id, shown_links(view))
    if search:
        members = members.where(assets.c.id == far, has_in_a_name(search))
    link = members.distinct().subquery()
    query = select(link, assets.c.sort_key).where(assets.c.id == link.c[far.name])
    return Listing(query, ("sort_key", far.name), partial(_build, view), members=link)


def job_links(_db: Transaction, job: ListOwners, view: View) -> Listing[Link]:
    """The links that a job is on. Each counts its other jobs too."""
    return listed_links(with_assets(select(job.slot)).where(flows.c.job_id == job.id, shown(view)), view)


def listed_links(members: AnySelect, view: View) -> Listing[Link]:
    """`members` is a query of the owner's `slot` from flows, passed through `with_assets`."""
    links = members.add_columns(*_ENDS).distinct()
    query = links.add_columns(SOURCE.c.sort_key.label("source_key"), TARGET.c.sort_key.label("target_key"))
    order = ("source_key", "source_id", "target_key", "target_id")
    return Listing(query, order, partial(_build, view), members=links.subquery())


def with_assets(query: AnySelect) -> AnySelect:
    """Joins the flows to the assets at their ends."""
    return query.join_from(flows, SOURCE, SOURCE.c.id == flows.c.source_id).join(
        TARGET, TARGET.c.id == flows.c.target_id
    )


async def assets_at_ends(db: Transaction, rows: Sequence[Row]) -> dict[int, Asset]:
    return await assets_by_id(db, {end for row in rows for end in (row.source_id, row.target_id)})


def between(db: Transaction, query: AnySelect, wanted: Collection[Ends]) -> AnySelect:
    link = db.inline_table(wanted, source_id=int, target_id=int)
    return query.join_from(
        link, flows, (flows.c.source_id == link.c.source_id) & (flows.c.target_id == link.c.target_id)
    )


async def _build(view: View, db: Transaction, rows: Sequence[Row]) -> list[Link]:
    wanted = [(row.source_id, row.target_id) for row in rows]
    found = await links_by_ends(db, set(wanted), view)
    return [found[each] for each in wanted]


def _links(rows: Sequence[Row], found: dict[int, Asset], view: View) -> list[Link]:
    bases, origins = list(Basis), [origin_of(basis) for basis in Basis]
    return [
        Link(
            found[row.source_id],
            found[row.target_id],
            origins[row.weakest_basis],
            bases[row.basis],
            row.job_count,
            view,
        )
        for row in rows
    ]
