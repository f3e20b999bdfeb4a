"""Which flows a view shows."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

from sqlalchemy import BigInteger, ClauseElement, Column, ColumnElement, and_, case, exists, false, func, select

from domain.instants import FOREVER, Instant
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.view import Origin, View
from domain.lineage.walk import Direction
from persistence.database import Transaction
from persistence.engine import Parameter, Row, finds_any
from persistence.tables import assets, flows, jobs, names, passages, usages


def link_totals(view: View, *, several_links: bool = False) -> tuple[ColumnElement[int], ...]:
    """The aggregates of a group of flows. At one moment a job has one flow on a link, so counting needs no DISTINCT."""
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


class _ViewShape(View):
    """Says only which times a view has. In SQL they are parameters, so one compiled statement serves all times."""


async def look_up_in_view(
    db: Transaction, view: View, build: Callable[..., ClauseElement], *shape: Hashable, **keys: Collection[Any]
) -> list[Row]:
    """`db.look_up` for a statement that has `shown(view)` in it. `build` gets the view as its last argument."""
    times = {"as_of": view.as_of, "since": view.since, "seen_since": view.seen_since}
    as_of, since, seen_since = (None if time is None else 0 for time in times.values())
    view_shape = _ViewShape(as_of, since, seen_since, view.origin, view.include_archived, view.include_stale)
    return await db.look_up(build, *shape, view_shape, **keys, **times, earliest=view.earliest, present=view.present)


def shown(view: View) -> ColumnElement[bool]:
    """Whether the view shows a flow, be it a link or a lone read or write."""

    def time(name: str) -> Any:
        return Parameter(name, type_=BigInteger()) if isinstance(view, _ViewShape) else getattr(view, name)

    is_today = view.earliest is None
    conditions = [flows.c.valid_until == FOREVER if is_today else flows.c.valid_until > time("earliest")]
    if view.as_of is not None:
        conditions.append(flows.c.valid_from <= time("as_of"))
    manual = flows.c.basis == Basis.MANUAL
    if view.origin:
        conditions.append(manual if view.origin is Origin.VIRTUAL else ~manual)
    if not view.include_stale:
        conditions.append(~_is_overdue(time("present")))
    for end, writes in ((flows.c.source_id, False), (flows.c.target_id, True)):
        if view.seen_since is not None:
            is_exempt = manual | (end == NOWHERE) | (false() if writes else _reads_ignored_assets())
            conditions.append(is_exempt | _used_since(end, writes, time("seen_since")))
        if not view.include_archived:
            asset = assets.alias()
            archived = asset.c.archived_at <= (FOREVER if view.as_of is None else time("as_of"))
            conditions.append(~exists().where(asset.c.id == end, archived).correlate_except(asset))
    return and_(*conditions)


def _is_overdue(present: Any) -> ColumnElement[bool]:
    """Whether a flow's job is."""
    job = jobs.alias()
    return finds_any(
        select(job.c.id).where(job.c.id == flows.c.job_id, job.c.overdue_at <= present).correlate_except(job)
    )


def are_all_overdue(present: Instant) -> ColumnElement[bool]:
    """Whether the jobs of a group of flows are."""
    return func.max(case((_is_overdue(present), 0), else_=1)) == 0


def shown_links(view: View) -> ColumnElement[bool]:
    return and_(shown(view), flows.c.source_id != NOWHERE, flows.c.target_id != NOWHERE)


def _reads_ignored_assets() -> ColumnElement[bool]:
    """Such a job has sources that it has never read itself."""
    own = (passages.c.job_id == flows.c.job_id, passages.c.source_id == passages.c.target_id, ~passages.c.is_complete)
    return finds_any(select(passages.c.at).where(*own).correlate(flows))


def _used_since(asset_id: ColumnElement[int], writes: bool, since: Any) -> ColumnElement[bool]:
    uses = select(usages.c.job_id).join(names, names.c.id == usages.c.name_id)
    recent = (usages.c.job_id == flows.c.job_id, usages.c.writes == writes, usages.c.last_at >= since)
    return uses.where(names.c.asset_id == asset_id, *recent).correlate(flows).exists()
