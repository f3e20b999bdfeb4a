"""Brings the graph up to date with what is stale: flows first, then what is summed up from them."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import TypeVar

from sqlalchemy import or_, select

from domain.instants import FOREVER
from domain.lineage.evidence import NOWHERE, Basis
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive.flows import derive_flows
from persistence.derive.staleness import Stale
from persistence.engine.dialects.base import Dialect, Parameter, finds_any, unindexed
from persistence.tables import assets, flows, system_jobs, system_links

T = TypeVar("T")

_JOBS_AT_ONCE = 500


async def derive_graph(db: Transaction, stale: Stale) -> None:
    regrouped, doubted = set(stale.regrouped), set(stale.doubted)
    for some in _in_parts(sorted(stale.jobs.items())):
        for job_id, flow in await derive_flows(db, dict(some)):
            regrouped.add(job_id)
            doubted.update(flow[:2])
    for job_ids in _in_parts(sorted(regrouped)):
        await _sum_up_systems(db, job_ids)
    if doubted := doubted - {NOWHERE}:
        wrong = await db.look_up(_wrongly_hidden_or_shown, ids=doubted)
        await db.update(assets.c.hidden, {asset_id: not hidden for asset_id, hidden in wrong})
        db.touched |= doubted


def _in_parts(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _JOBS_AT_ONCE] for start in range(0, len(items), _JOBS_AT_ONCE))


def _wrongly_hidden_or_shown(sql: Dialect) -> AnySelect:
    holders = (select(flows.c.job_id).where(end == assets.c.id) for end in flows.c["source_id", "target_id"])
    is_held = or_(*map(finds_any, holders))
    doubted = select(*assets.c["id", "hidden"]).where(sql.among(assets.c.id, Parameter("ids")), assets.c.doubted)
    return doubted.where(assets.c.hidden == is_held)


async def _sum_up_systems(db: Transaction, job_ids: Collection[int]) -> None:
    summed = await db.where(system_jobs.c.job_id, job_ids, *system_jobs.c)
    old, new = (
        {(*row[:3], bool(row[3])) for row in rows} for rows in (summed, await db.look_up(_by_system, ids=job_ids))
    )
    # A lone read or write has no system at one end, and neither has some virtual asset.
    new = {row for row in new if None not in row}
    columns = system_jobs.c.keys()
    await db.delete(system_jobs, [dict(zip(columns, row, strict=True)) for row in old - new])
    await db.append(system_jobs, list(new - old))
    jobs, real_jobs = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for rows, sign in ((old - new, -1), (new - old, 1)):
        for _, source, target, is_real in rows:
            jobs[source, target] += sign
            real_jobs[source, target] += sign * is_real
    sources = {source for source, _ in jobs}
    for source, target, count, real_count in await db.where(system_links.c.source_id, sources, *system_links.c):
        if (source, target) in jobs:
            jobs[source, target] += count
            real_jobs[source, target] += real_count
    totals = [
        {"source_id": ends[0], "target_id": ends[1], "job_count": count, "real_job_count": real_jobs[ends]}
        for ends, count in jobs.items()
    ]
    await db.delete(system_links, [row for row in totals if not row["job_count"]])
    await db.upsert(system_links, [row for row in totals if row["job_count"]])


def _by_system(sql: Dialect) -> AnySelect:
    source, target = (
        select(assets.c.system_id).where(assets.c.id == end).scalar_subquery()
        for end in flows.c["source_id", "target_id"]
    )
    held = select(
        flows.c.job_id,
        source.label("source_id"),
        target.label("target_id"),
        (flows.c.basis != Basis.MANUAL).label("is_real"),
    )
    return held.where(sql.among(flows.c.job_id, Parameter("ids")), unindexed(flows.c.valid_until) == FOREVER).distinct()
