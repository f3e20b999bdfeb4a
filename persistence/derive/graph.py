"""Brings the graph up to date with what is stale: flows first, then what is summed up from them."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import CompoundSelect, FromClause, or_, select, text, union

from domain.catalog.entities import EntityType
from domain.instants import FOREVER
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.replay import Flow
from persistence.database import Transaction
from persistence.derive.expiry import expire_flows
from persistence.derive.merged import remove_merged
from persistence.derive.replays import Replays, leave_to_backlog, replay_some, take_waiting
from persistence.derive.stale import Stale
from persistence.engine import AnySelect, Dialect, Parameter, finds_any
from persistence.record.analyses import reopen
from persistence.record.unindexed import mark_unindexed
from persistence.tables import assets, flows, system_jobs, system_links
from persistence.tables.derived import UNENDED

_JOBS_AT_ONCE = 1_000
_SECONDS_AT_ONCE = 0.04
_ENDS = flows.c["source_id", "target_id"]
_HAS_FLOWS = or_(*(finds_any(select(flows.c.job_id).where(end == assets.c.id)) for end in _ENDS))
_WRONGLY_HIDDEN_OR_SHOWN = select(*assets.c["id", "hidden"]).where(assets.c.doubted, assets.c.hidden == _HAS_FLOWS)


class _SystemJob(NamedTuple):
    job_id: int
    source_id: int
    target_id: int
    is_real: bool


async def derive_graph(
    db: Transaction, stale: Stale, analysis_round: int = 0, *, own_steps: int = 0, begun: Replays | None = None
) -> set[Key]:
    """Stale analyses of SQL are only queued, and returned. `analysis_round` counts the analyses that led to them.

    What is too much for one transaction is left to the backlog. There is always room for `own_steps` more steps.
    `begun` has what the caller has replayed itself.
    """
    job_ids, changed, ended = await replay_some(db, stale.jobs, own_steps, begun or Replays(set(), [], []))
    moved = sorted(stale.to_sum_up)
    await leave_to_backlog(db, ((job_id, FOREVER) for job_id in moved[_JOBS_AT_ONCE:]))
    to_sum_up = {flow.job for flow in ended}.union(moved[:_JOBS_AT_ONCE])
    ends = {end for flow in changed for end in (flow.source, flow.target)}
    # The assets that may have gained or lost columns, since relations name some that no schema has.
    reshaped = {end for flow in changed if flow.evidence.beyond_schema for end in (flow.source, flow.target)}
    for row in await expire_flows(db, job_ids, ends, stale.archived):
        to_sum_up.add(row.job_id)
        ends.update((row.source_id, row.target_id))
        reshaped.update((row.source_id, row.target_id))
    opened = [flow for flow in changed if flow.valid_until == FOREVER and flow.job not in to_sum_up]
    if to_sum_up or opened:
        await _sum_up_systems(db, to_sum_up, opened)
    if assets_touched := (ends | stale.unconfirmed) - {NOWHERE}:
        wrong = await db.matching(_WRONGLY_HIDDEN_OR_SHOWN, assets.c.id, assets_touched)
        await db.update(assets.c.hidden, {row.id: not row.hidden for row in wrong})
        db.changed_assets |= assets_touched
        await mark_unindexed(db, EntityType.ASSET, reshaped.union(row.id for row in wrong) - {NOWHERE})
    if stale.has_merged:
        await remove_merged(db)
    return await reopen(db, stale.analyses, analysis_round)


async def derive_waiting(db: Transaction) -> None:
    """Goes on with the replays that were left to the backlog, for a short while."""
    deadline = time.monotonic() + _SECONDS_AT_ONCE
    while (stale := await take_waiting(db)).jobs:
        await derive_graph(db, stale | Stale(has_merged=True))
        if time.monotonic() > deadline:
            return


async def _sum_up_systems(db: Transaction, job_ids: set[int], opened: Collection[Flow]) -> None:
    """Sums these jobs up anew, and adds the flows that other jobs have opened."""
    links = {(*flow[:3], int(flow.evidence.basis)) for flow in opened}
    stored = await db.where(system_jobs.c.job_id, job_ids.union(flow.job for flow in opened), *system_jobs.c)
    # An end has no system in a lone read or write, or at a virtual table that is in none.
    current = [
        row for row in await db.look_up(_by_system, ids=job_ids, opened=links) if row.source_id and row.target_id
    ]
    old, new = ({_SystemJob(**row.as_dict()) for row in rows} for rows in (stored, current))
    new.update(row for row in old if row.job_id not in job_ids)
    await db.delete(system_jobs, [row._asdict() for row in old - new])
    await db.append(system_jobs, list(new - old))
    jobs, real_jobs = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for rows, sign in ((old - new, -1), (new - old, 1)):
        for row in rows:
            jobs[row.source_id, row.target_id] += sign
            real_jobs[row.source_id, row.target_id] += sign * row.is_real
    sources = {source for source, _ in jobs}
    for link in await db.where(system_links.c.source_id, sources, *system_links.c):
        if (ends := (link.source_id, link.target_id)) in jobs:
            jobs[ends] += link.job_count
            real_jobs[ends] += link.real_job_count
    totals = [
        {"source_id": ends[0], "target_id": ends[1], "job_count": count, "real_job_count": real_jobs[ends]}
        for ends, count in jobs.items()
    ]
    await db.delete(system_links, [row for row in totals if not row["job_count"]])
    await db.upsert(system_links, [row for row in totals if row["job_count"]])


def _by_system(sql: Dialect) -> CompoundSelect[Any]:
    def of(links: FromClause) -> AnySelect:
        systems = (select(assets.c.system_id).where(assets.c.id == links.c[end.name]).label(end.name) for end in _ENDS)
        return select(links.c.job_id, *systems, (links.c.basis != Basis.MANUAL).label("is_real"))

    opened = sql.inline_table(Parameter("opened"), job_id=int, source_id=int, target_id=int, basis=int)
    return union(of(flows).where(sql.among(flows.c.job_id, Parameter("ids")), text(UNENDED)), of(opened))
