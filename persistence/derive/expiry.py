"""Ends the flows into a dropped table that its writers have left behind and nothing current reads.

That depends on the flows of other tables, so it follows the replay. It only sets `valid_until`, and can take that back.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Column, ColumnElement, CompoundSelect, ScalarSelect, case, false, func, select, true, union

from domain.instants import BEGINNING, FOREVER, Instant
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.expiry import Reading, expiry_times, was_read_after_drop
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row, finds_any, unindexed
from persistence.reads.analyses import interpreter_of
from persistence.reads.steps import latest_step, other_steps, whole_steps
from persistence.tables import assets, flows, jobs, steps

_DROPPED = select(*assets.c["id", "archived_at"]).where(unindexed(assets.c.archived_at).is_not(None))
_WRITES = select(flows).where(
    (unindexed(flows.c.valid_until) == FOREVER) | flows.c.expired, flows.c.basis != Basis.MANUAL
)
_READS = select(*flows.c["source_id", "job_id", "target_id", "valid_until", "expired"]).where(
    flows.c.target_id != NOWHERE, flows.c.target_id != flows.c.source_id
)


async def expire_flows(
    db: Transaction, job_ids: Collection[int], touched: Collection[int], archived: Collection[int]
) -> list[Row]:
    """Call it with the jobs that were replayed, the ends of the flows that changed, and the assets whose archival did.

    Returns the flows that it changed.
    """
    rows = await db.look_up(_candidates, job_ids=job_ids, touched=touched) if job_ids or touched else []
    pending, changed = {row.id for row in rows}.union(archived), list[Row]()
    while pending:
        latest = await _settle(db, pending)
        changed += latest
        pending = {row.id for row in await db.matching(_DROPPED, assets.c.id, {row.source_id for row in latest})}
    return changed


def end_before_expiry(row: Row) -> Instant:
    """The end that the replay gave a flow."""
    until: Instant = FOREVER if row.expired else row.valid_until
    return until


async def _settle(db: Transaction, tables: Collection[int]) -> list[Row]:
    dropped, readings = await _downstream(db, tables)
    # Most dropped tables that come here are still read, and then no step needs interpreting.
    ever = {each[:2] for own in readings.values() for each in own if each.target in dropped}
    unread = {table for table, at in expiry_times(dropped, readings, ever).items() if at < FOREVER}
    writes = await db.matching(_WRITES, flows.c.target_id, unread.union(tables))
    writers = {(row.job_id, row.target_id) for row in writes if row.target_id in unread}
    moved_on = {(job_id, table) for job_id, table in writers if was_read_after_drop(dropped[table], readings[table])}
    moved_on |= await _moved_on(db, writers - moved_on)
    times = expiry_times(dropped, readings, moved_on)

    def until(row: Row) -> Instant:
        return max(times[row.target_id], row.valid_from + 1) if (row.job_id, row.target_id) in moved_on else FOREVER

    def marks(row: Row) -> dict[str, object]:
        return {"valid_until": until(row), "expired": until(row) < FOREVER, "dropped_at": dropped.get(row.target_id)}

    own = [row for row in writes if row.target_id in tables]
    changed = [row for row in own if until(row) != row.valid_until]
    redated = [row for row in own if row.dropped_at != dropped.get(row.target_id)]
    await db.upsert(flows, [row.as_dict() | marks(row) for row in {*changed, *redated}])
    return changed


async def _downstream(db: Transaction, tables: Collection[int]) -> tuple[dict[int, Instant], dict[int, set[Reading]]]:
    """The dropped ones of these tables and those that their open flows lead to, with the flows out of each."""
    dropped: dict[int, Instant] = {}
    readings = defaultdict(set)
    while new := {row.id: row.archived_at for row in await db.matching(_DROPPED, assets.c.id, tables)}:
        dropped |= new
        for row in await db.matching(_READS, flows.c.source_id, new):
            readings[row.source_id].add(Reading(row.job_id, row.target_id, end_before_expiry(row)))
        tables = {
            each.target for table in new for each in readings[table] if each.valid_until == FOREVER
        } - dropped.keys()
    return dropped, readings


async def _moved_on(db: Transaction, writers: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
    """The (job, table) where the job's latest completed run or declaration did not write the table."""
    if not writers:
        return set()
    latest = dict(await whole_steps(db, await db.look_up(_latest_steps, ids={(job_id,) for job_id, _ in writers})))
    interpreter = await interpreter_of(db, {run for step in latest.values() for run in step.content.runs})
    return {
        (job_id, table)
        for job_id, table in writers
        if job_id in latest and table not in interpreter.step_lineage(latest[job_id]).sources
    }


def _latest(column: Column[Any], job_id: ColumnElement[int]) -> ScalarSelect[Any]:
    """A column of the job's latest step that ended links."""
    return latest_step(column, job_id, other_steps.c.ends_links)


def _latest_steps(sql: Dialect) -> AnySelect:
    job = sql.inline_table(Parameter("ids"), id=int)
    return select(steps).join_from(
        job, steps, (steps.c.job_id == job.c.id) & (steps.c.key == _latest(steps.c.key, job.c.id))
    )


def _candidates(sql: Dialect) -> CompoundSelect[Any]:
    """The dropped tables that were touched, or that these jobs may have left or come back to."""
    job = select(jobs.c.id).where(sql.among(jobs.c.id, Parameter("job_ids"))).subquery()
    into = select(flows.c.target_id.label("id")).where(flows.c.dropped_at.is_not(None))
    other = flows.alias()
    expired = select(other.c.job_id).where(
        other.c.job_id == job.c.id, other.c.expired == true(), other.c.dropped_at.is_not(None)
    )
    # The latest step that ended links may lie a long go back, so it is looked for only if need be.
    since = func.coalesce(case((finds_any(expired.correlate(job)), _latest(steps.c.at, job.c.id))), BEGINNING)
    return union(
        _DROPPED.with_only_columns(assets.c.id).where(sql.among(assets.c.id, Parameter("touched"))),
        into.where(sql.among(flows.c.job_id, Parameter("job_ids")), flows.c.expired == false()),
        into.join_from(job, flows, flows.c.job_id == job.c.id).where(
            flows.c.expired == true(), flows.c.dropped_at >= since
        ),
    )
