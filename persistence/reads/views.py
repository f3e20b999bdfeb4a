"""Which flows a view shows."""

from sqlalchemy import Column, ColumnElement, and_, exists, func, select

from domain.instants import FOREVER
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.view import Origin, View
from domain.lineage.walk import Direction
from persistence.tables import assets, flows, names, usages


def link_totals(view: View, *, several_links: bool = False) -> tuple[ColumnElement[int], ...]:
    """Of a group of flows. Only a virtual job's basis is MANUAL, and at one moment a job has one flow on a link."""
    jobs = func.count(flows.c.job_id.distinct()) if several_links or view.since is not None else func.count()
    return (
        func.min(flows.c.basis).label("basis"),
        func.max(flows.c.basis).label("weakest_basis"),
        jobs.label("job_count"),
    )


def origin_of(weakest_basis: int) -> Origin:
    return Origin.VIRTUAL if weakest_basis == Basis.MANUAL else Origin.REAL


def ends(direction: Direction) -> tuple[Column[int], Column[int]]:
    """A flow's near and far end, for one who walks in that direction."""
    if direction is Direction.UPSTREAM:
        return flows.c.target_id, flows.c.source_id
    return flows.c.source_id, flows.c.target_id


def shown(view: View) -> ColumnElement[bool]:
    """Links, and lone reads and writes."""
    times = [time for time in (view.as_of, view.since) if time is not None]
    conditions = [flows.c.valid_until > min(times) if times else flows.c.valid_until == FOREVER]
    if view.as_of is not None:
        conditions.append(flows.c.valid_from <= view.as_of)
    manual = flows.c.basis == Basis.MANUAL
    if view.origin:
        conditions.append(manual if view.origin is Origin.VIRTUAL else ~manual)
    for end, writes in ((flows.c.source_id, False), (flows.c.target_id, True)):
        if view.seen_since is not None:
            conditions.append(manual | (end == NOWHERE) | _used_since(end, writes, view.seen_since))
        if not view.include_archived:
            asset = assets.alias()
            archived = asset.c.archived_at <= (FOREVER if view.as_of is None else view.as_of)
            conditions.append(~exists().where(asset.c.id == end, archived).correlate_except(asset))
    return and_(*conditions)


def shown_links(view: View) -> ColumnElement[bool]:
    return and_(shown(view), flows.c.source_id != NOWHERE, flows.c.target_id != NOWHERE)


def _used_since(asset_id: ColumnElement[int], writes: bool, since: int) -> ColumnElement[bool]:
    uses = select(usages.c.job_id).join(names, names.c.id == usages.c.name_id)
    recent = (usages.c.job_id == flows.c.job_id, usages.c.writes == writes, usages.c.last_at >= since)
    return uses.where(names.c.asset_id == asset_id, *recent).correlate(flows).exists()
