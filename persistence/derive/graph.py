"""Brings the graph up to date with what is stale: flows first, then what is summed up from them."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeVar

from sqlalchemy import or_, select

from domain.catalog.entities import EntityType
from domain.instants import FOREVER
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, Basis
from persistence.database import Transaction
from persistence.derive.expiry import expire_flows
from persistence.derive.flows import derive_flows
from persistence.derive.stale import Stale
from persistence.derive.withdrawals import withdraw_late_flows
from persistence.engine import AnySelect, Dialect, Parameter, finds_any, unindexed
from persistence.record.analyses import reopen
from persistence.record.unindexed import mark_unindexed
from persistence.tables import assets, flows, system_jobs, system_links

T = TypeVar("T")

_JOBS_AT_ONCE = 500
_ENDS = flows.c["source_id", "target_id"]
_HAS_FLOWS = or_(*(finds_any(select(flows.c.job_id).where(end == assets.c.id)) for end in _ENDS))
_WRONGLY_HIDDEN_OR_SHOWN = select(*assets.c["id", "hidden"]).where(assets.c.doubted, assets.c.hidden == _HAS_FLOWS)


class _SystemJob(NamedTuple):
    job_id: int
    source_id: int
    target_id: int
    is_real: bool


async def derive_graph(db: Transaction, stale: Stale, analysis_round: int = 0) -> set[Key]:
    """Stale analyses of SQL are only queued, and returned. `analysis_round` counts the analyses that led to them."""
    to_sum_up, ends = set(stale.to_sum_up), set[int]()
    # The assets that may have gained or lost columns, since relations name some that no schema has.
    reshaped = set[int]()
    parts = list(_in_parts(sorted(stale.jobs.items())))
    while parts:
        changed, outdated = await derive_flows(db, dict(parts.pop(0)))
        outdated |= await withdraw_late_flows(db, changed)
        to_sum_up.update(flow.job for flow in changed)
        ends.update(end for flow in changed for end in (flow.source, flow.target))
        reshaped.update(end for flow in changed if flow.evidence.beyond_schema for end in (flow.source, flow.target))
        parts += _in_parts(sorted(outdated.jobs.items()))
    for row in await expire_flows(db, stale.jobs.keys(), ends, stale.archived):
        to_sum_up.add(row.job_id)
        ends.update((row.source_id, row.target_id))
        reshaped.update((row.source_id, row.target_id))
    for job_ids in _in_parts(sorted(to_sum_up)):
        await _sum_up_systems(db, job_ids)
    if assets_touched := (ends | stale.unconfirmed) - {NOWHERE}:
        wrong = await db.matching(_WRONGLY_HIDDEN_OR_SHOWN, assets.c.id, assets_touched)
        await db.update(assets.c.hidden, {row.id: not row.hidden for row in wrong})
        db.changed_assets |= assets_touched
        await mark_unindexed(db, EntityType.ASSET, reshaped.union(row.id for row in wrong) - {NOWHERE})
    return await reopen(db, stale.analyses, analysis_round)


def _in_parts(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _JOBS_AT_ONCE] for start in range(0, len(items), _JOBS_AT_ONCE))


async def _sum_up_systems(db: Transaction, job_ids: Collection[int]) -> None:
    stored = await db.where(system_jobs.c.job_id, job_ids, *system_jobs.c)
    # An end has no system in a lone read or write, or at a virtual table that is in none.
    current = [row for row in await db.look_up(_by_system, ids=job_ids) if row.source_id and row.target_id]
    old, new = ({_SystemJob(**row.as_dict()) for row in rows} for rows in (stored, current))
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


def _by_system(sql: Dialect) -> AnySelect:
    systems = (select(assets.c.system_id).where(assets.c.id == end).label(end.name) for end in _ENDS)
    held = select(flows.c.job_id, *systems, (flows.c.basis != Basis.MANUAL).label("is_real")).distinct()
    return held.where(sql.among(flows.c.job_id, Parameter("ids")), unindexed(flows.c.valid_until) == FOREVER)
