"""The lists of a link between two systems.

A wide link has too many flows to sort for one page. Its system's assets are then tried by name until the page is full.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, select, tuple_

from domain.catalog.entities import Asset, Job, Link, SystemLink
from domain.lineage.view import TODAY, View
from domain.lineage.walk import Direction
from persistence.database import Transaction
from persistence.engine import AnySelect, finds_any
from persistence.reads.assets import assets_where, listed_assets
from persistence.reads.jobs import listed_jobs
from persistence.reads.links import SOURCE, TARGET, listed_links, with_assets
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, ListOwners
from persistence.reads.views import ends, shown
from persistence.tables import assets, flows, system_jobs

MOST_JOBS_SORTED = 10_000


class EndFilter(NamedTuple):
    """Narrows a system link to the flows from one asset, into one asset, or both."""

    source_id: int | None = None
    target_id: int | None = None


def is_wide(link: SystemLink) -> bool:
    return link.job_count > MOST_JOBS_SORTED


def system_link_jobs(_db: Transaction, link: ListOwners, wanted: EndFilter, view: View) -> Listing[Job]:
    if view == TODAY and wanted == EndFilter():
        return listed_jobs(select(link.slot, system_jobs.c.job_id).where(_has_job(link)))
    return listed_jobs(_flows_of(link, wanted, view).add_columns(flows.c.job_id))


def system_link_links(_db: Transaction, link: ListOwners, wanted: EndFilter, view: View, wide: bool) -> Listing[Link]:
    listing = listed_links(_flows_of(link, wanted, view), view)
    if not wide or wanted != EndFilter():
        return listing
    flow = flows.alias()
    on_link = select(*flows.c["job_id", "valid_until"]).where(
        flows.c.source_id == flow.c.source_id, flows.c.target_id == flow.c.target_id, shown(view)
    )
    # Takes each link's first flow. DISTINCT would have to read all flows before it could return a page.
    first = on_link.order_by(*on_link.selected_columns).limit(1).scalar_subquery()
    is_first = tuple_(flow.c.job_id, flow.c.valid_until) == first
    # Written as CASE, the planner expects most rows to pass, and so picks a plan that stops when the page is full.
    passes = case(((_of_asset(flow.c.target_id, "system_id") == link.other_id) & is_first, 1)).is_not(None)
    by_name = select(
        link.slot,
        SOURCE.c.sort_key.label("source_key"),
        SOURCE.c.id.label("source_id"),
        _of_asset(flow.c.target_id, "sort_key").label("target_key"),
        flow.c.target_id,
    ).where(SOURCE.c.system_id == link.id, flow.c.source_id == SOURCE.c.id, passes)
    return replace(listing, query=by_name)


def system_link_assets(
    _db: Transaction, link: ListOwners, side: Direction, search: str | None, view: View, wide: bool
) -> Listing[Asset]:
    other_end, end = ends(side)
    listing = listed_assets(_flows_of(link, EndFilter(), view).add_columns(end.label("id")), search)
    if not wide:
        return listing
    own, other = (link.id, link.other_id) if side is Direction.UPSTREAM else (link.other_id, link.id)
    across = select(flows.c.job_id).where(end == assets.c.id, _of_asset(other_end, "system_id") == other)
    is_on_link = finds_any(across.where(shown(view)))
    by_name = assets_where(link, (assets.c.system_id == own) & is_on_link, search)
    return replace(by_name, members=listing.query.subquery())


def _of_asset(asset_id: ColumnElement[int], column: str) -> ColumnElement[Any]:
    """A column of an asset, as a subquery. With a join, the planner could start from the wrong table."""
    asset = assets.alias()
    return select(asset.c[column]).where(asset.c.id == asset_id).scalar_subquery()


def _has_job(link: ListOwners) -> ColumnElement[bool]:
    return (system_jobs.c.source_id == link.id) & (system_jobs.c.target_id == link.other_id)


def _flows_of(link: ListOwners, wanted: EndFilter, view: View) -> AnySelect:
    on_link = (SOURCE.c.system_id == link.id) & (TARGET.c.system_id == link.other_id)
    query = with_assets(select(link.slot)).where(on_link, shown(view))
    if view.as_of is None and view.since is None and wanted == EndFilter():
        # Today's jobs on the link are known, and are fewer than the assets of a system.
        return query.where(_has_job(link), flows.c.job_id == system_jobs.c.job_id)
    for end, name_id in zip((flows.c.source_id, flows.c.target_id), wanted, strict=True):
        if name_id is not None:
            query = query.where(end == current_id(name_id))
    return query
