"""Works out the steps of pools from their runs."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Subquery,
    func,
    literal_column,
    select,
    text,
    union_all,
)

from domain.history.long_goes import with_new_tail
from domain.history.pools import StepRun, earliest_go, go_key, is_first_of_go, key_of_kind, steps_of_pool
from domain.history.run_changes import RunChanges, StepId
from domain.history.runs import RunState
from domain.history.steps import Step
from domain.instants import FOREVER, HOUR, Instant
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row, finds_any, unindexed
from persistence.reads.records import step_of
from persistence.reads.steps import is_later_in_go, other_steps
from persistence.tables import runs, steps
from persistence.tables.received import UNFINISHED

# How many steps before the change a long go is cut again from. If none will do, all of it is.
_TAILS = (2, 100)


class PoolSteps(NamedTuple):
    """The steps that the changed runs may bear on: as they are stored, and as the pools' runs now make them."""

    old: dict[StepId, Step]
    new: dict[StepId, Step]
    # The first steps of long goes, old and new, where no more than their content and `until` changes.
    grown: dict[StepId, tuple[Step, Step]]


async def steps_of_pools(db: Transaction, changes: RunChanges) -> PoolSteps:
    found, whole = PoolSteps({}, {}, {}), {}
    for pool, first in (await _cut(db, changes.pools, found, but_long=True)).items():
        if pool in changes.left_pools or not await _cut_tail(db, first, changes.pools[pool], found):
            whole[pool] = changes.pools[pool]
    await _cut(db, whole, found, but_long=False)
    return found


async def _cut(
    db: Transaction, pools: Mapping[StepId, Instant], found: PoolSteps, *, but_long: bool
) -> dict[StepId, Row]:
    """Adds the pools' steps to `found`. For each pool that it leaves out, it returns the first step of a long go."""
    if not pools:
        return {}
    starts = [(job_id, pool, earliest_go(pool, at)) for (job_id, pool), at in pools.items()]
    ranges = [(job_id, pool, at, go_key(pool, at), go_key(pool, FOREVER)) for job_id, pool, at in starts]
    run_rows, step_rows = await asyncio.gather(
        db.look_up(_pooled, but_long, starts=starts), db.look_up(_stored, but_long, ranges=ranges)
    )
    # Each pool is cut again from the first of its goes that began before the change.
    since, long = dict(pools), {}
    for row in sorted(step_rows, key=lambda row: row.at):
        if but_long and row.long_pool:
            long[row.job_id, row.pool] = row
            continue
        found.old[row.job_id, row.key] = step_of(row)
        if is_first_of_go(row.key):
            since[row.job_id, row.pool] = min(row.at, since[row.job_id, row.pool])
    members = defaultdict(list)
    for row in (row for row in run_rows if row.last_start >= since[row.job_id, row.step_key]):
        members[row.job_id, row.step_key].append(_step_run(row))
    for (job_id, pool), each in members.items():
        found.new.update(((job_id, key), step) for key, step in steps_of_pool(pool, each))
    return long


async def _cut_tail(db: Transaction, first: Row, changed_at: Instant, found: PoolSteps) -> bool:
    """A fast path: only the end of a long go is cut again, where that says all. Returns whether it did."""
    job_id, pool, before = first.job_id, first.long_pool, step_of(first)
    for length in _TAILS:
        rows = await db.look_up(_tail, go=[(job_id, first.key, changed_at)], length=length)
        old = {row.key: step_of(row) for row in rows}
        since = min((step.at for step in old.values()), default=changed_at)
        if not first.at < since < changed_at:
            return False
        tail = list(map(_step_run, await db.look_up(_pooled, False, starts=[(job_id, pool, since)])))
        unfinished = map(
            _step_run, await db.look_up(_unfinished, job_id=job_id, pools=[pool], since=first.at, until=since)
        )
        kinds = {*(run.reports for run in tail), *(step.content.runs[0] for step in old.values())}
        if await _any_before(db, job_id, (key_of_kind(first.key, kind) for kind in kinds), since):
            continue
        if new := with_new_tail(pool, before, list(unfinished), old, tail):
            found.grown[job_id, first.key] = before, new.pop(first.key)
            found.old.update(((job_id, key), step) for key, step in old.items())
            found.new.update(((job_id, key), step) for key, step in new.items())
            return True
    return False


async def _any_before(db: Transaction, job_id: int, keys: Iterable[Key], time: Instant) -> bool:
    return any(row.at < time for row in await db.look_up(_times, ids=[(job_id, key) for key in keys]))


def _step_run(row: Row) -> StepRun:
    state, reports = RunState[row.state], tuple(row.report_keys.split())
    times = (row.until or row.at, row.read_at or row.at, row.nominal_at, row.last_start)
    return StepRun(row.at, row.run_id, state, reports, row.writes is not False, *times)


def _alike_runs() -> AnySelect:
    alike = runs.c["job_id", "step_key", "state", "report_keys", "writes"]
    first = (func.min(column).label(column.name) for column in runs.c["at", "run_id"])
    last = (func.max(column).label(column.name) for column in runs.c["until", "read_at", "nominal_at"])
    query = select(*alike, *first, *last, func.max(runs.c.at).label("last_start"))
    return query.group_by(*alike, runs.c.at // literal_column(str(HOUR), BigInteger))


def _pooled(sql: Dialect, but_long: bool) -> AnySelect:
    wanted = sql.inline_table(Parameter("starts"), job_id=int, pool=str, since=int)
    is_member = (runs.c.step_key == wanted.c.pool) & (runs.c.job_id == wanted.c.job_id)
    query = _alike_runs().join(wanted, is_member & (runs.c.at >= wanted.c.since))
    return query.where(_has_no_long_go(wanted)) if but_long else query


def _unfinished(sql: Dialect) -> AnySelect:
    job_id, since, until = (Parameter(name, type_=BigInteger()) for name in ("job_id", "since", "until"))
    states = [state.name for state in RunState if state is not RunState.COMPLETED]
    query = _alike_runs().where(
        text(UNFINISHED), runs.c.state.in_(states), runs.c.at >= since, unindexed(runs.c.at) < until
    )
    return query.where(unindexed(runs.c.job_id) == job_id, sql.also_among(runs.c.step_key, Parameter("pools")))


def _stored(sql: Dialect, but_long: bool) -> CompoundSelect[Any]:
    wanted = sql.inline_table(Parameter("ranges"), job_id=int, pool=str, since=int, low=str, high=str)
    every = select(steps, wanted.c.pool)
    own = every.where(steps.c.job_id == wanted.c.job_id, *([_has_no_long_go(wanted)] if but_long else []))
    return union_all(
        own.where(steps.c.key.between(wanted.c.low, wanted.c.high)),
        # In format 1 a pool was one step, under the pool's own key.
        own.where(steps.c.key == wanted.c.pool),
        *([every.where(_is_long_go(steps, wanted))] if but_long else []),
    )


def _is_long_go(step: Any, wanted: Subquery) -> ColumnElement[bool]:
    is_own: ColumnElement[bool] = (step.c.long_pool == wanted.c.pool) & (unindexed(step.c.job_id) == wanted.c.job_id)
    return is_own & (unindexed(step.c.at) >= wanted.c.since)


def _has_no_long_go(wanted: Subquery) -> ColumnElement[bool]:
    return ~finds_any(select(other_steps.c.at).where(_is_long_go(other_steps, wanted)).correlate(wanted))


def _tail(sql: Dialect) -> AnySelect:
    """The later steps of a go, from a few before a time."""
    go = sql.inline_table(Parameter("go"), job_id=int, key=str, at=int)
    earlier = select(other_steps.c.at).where(
        other_steps.c.job_id == go.c.job_id,
        other_steps.c.at < go.c.at,
        is_later_in_go(unindexed(other_steps.c.key), go.c.key),
    )
    start = earlier.order_by(other_steps.c.at.desc()).offset(Parameter("length", type_=BigInteger())).limit(1)
    is_in_tail = (steps.c.job_id == go.c.job_id) & (steps.c.at >= start.correlate(go).scalar_subquery())
    return select(steps).join_from(go, steps, is_in_tail).where(is_later_in_go(unindexed(steps.c.key), go.c.key))


def _times(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("ids"), job_id=int, key=str)
    return select(steps.c.at).join_from(
        wanted, steps, (steps.c.job_id == wanted.c.job_id) & (steps.c.key == wanted.c.key)
    )
