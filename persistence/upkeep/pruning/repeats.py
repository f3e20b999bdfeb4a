"""Drops the steps that say the same as the one before and the one after, with their runs."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, FromClause, Subquery, exists, func, or_, select, tuple_, union_all

from domain.history.pools import GO_SUFFIX_LENGTH
from domain.history.run_changes import StepId, Touch
from domain.history.runs import WORKFLOW
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.view import Origin
from persistence.database import Database, Transaction
from persistence.engine import PAUSE_SECONDS, AnySelect, Dialect, Parameter, Position, Row, finds_any
from persistence.engine.runner import as_row, position_of
from persistence.reads.runs import run_versions
from persistence.record.health import save_touches
from persistence.record.names import name_ids
from persistence.tables import analysed_runs, assertions, events, flows, jobs, runs, steps

_STEPS_AT_ONCE, _RUNS_AT_ONCE = 2_000, 400
_ORDER = list(steps.c["job_id", "at", "tiebreak"])

_child, _member = runs.alias(), jobs.alias()
HAS_CHILDREN = finds_any(select(_child.c.key).where(_child.c.parent_key == runs.c.key).correlate(runs))
# A group's run may repeat only another member's, and is needed once the rule is taken back.
_PRUNABLE_JOBS = select(jobs.c.id).where(
    jobs.c.origin == Origin.REAL.name, ~exists().where(_member.c.home_id == jobs.c.id)
)


async def drop_repeats(database: Database, before: Instant) -> int:
    """Goes through all steps once, and returns how many went."""
    start: Position = ()
    count = 0
    while True:
        async with database.reading() as snapshot:
            page = await _page(snapshot, start)
            repeats = await _without_turning_points(snapshot, await _repeats(snapshot, page, before))
            members = await _runs_unless_needed(snapshot, repeats, before)
        for some in _in_parts(repeats, members):
            count += await database.write(partial(_drop, doomed=some, before=before))
            await asyncio.sleep(PAUSE_SECONDS)
        if len(page) < _STEPS_AT_ONCE:
            return count
        # The last step has yet to be compared with its neighbours.
        start = position_of(next(row for row in page[-2::-1] if (row.job_id, row.key) not in members), _ORDER)


async def _page(db: Transaction, start: Position) -> list[Row]:
    """A go counts as one step."""
    query = select(*steps.c["job_id", "key", "at", "tiebreak", "until", "content"], _senders().label("senders"))
    query = query.where(steps.c.key.not_like("%.%.%"), *([tuple_(*_ORDER) >= as_row(_ORDER, start)] if start else []))
    return await db.rows(query.order_by(*_ORDER).limit(_STEPS_AT_ONCE))


async def _repeats(db: Transaction, page: Sequence[Row], before: Instant) -> list[Row]:
    prunable = {row.id for row in await db.matching(_PRUNABLE_JOBS, jobs.c.id, {row.job_id for row in page})}
    return [
        step
        for earlier, step, later in zip(page, page[1:], page[2:], strict=False)
        if step.job_id in prunable
        and step.at < before
        # The sender must repeat too. Otherwise, forgetting the neighbours' sender would lose this run's lineage.
        and len({(each.job_id, each.content, each.senders) for each in (earlier, step, later)}) == 1
        # A go's runs are found by their times, which must not reach into the next go of its pool.
        and ("." not in step.key or step.key.startswith(WORKFLOW) or _end(step) < later.at)
    ]


async def _without_turning_points(db: Transaction, repeats: Sequence[Row]) -> list[Row]:
    """A step that repeats its neighbours still counts if it displaced a job, came back, or met a new schema."""
    spans: dict[int, tuple[Instant, Instant]] = {}
    for step in repeats:
        first, last = spans.get(step.job_id, (step.at, step.at))
        spans[step.job_id] = first, max(last, _end(step))
    times = defaultdict(list)
    for row in sorted(await db.look_up(_turning_points, spans=[(job, *span) for job, span in spans.items()])):
        times[row.job_id].append(row.at)
    return [
        step
        for step in repeats
        if bisect_left(times[step.job_id], step.at) == bisect_left(times[step.job_id], _end(step) + 1)
    ]


async def _runs_unless_needed(db: Transaction, found: Sequence[Row], before: Instant) -> dict[StepId, list[Key]]:
    """The runs of each step, if none of them has to stay."""
    members: dict[StepId, list[Key]] = {(step.job_id, step.key): [] for step in found}
    rows = await db.look_up(_members, spans=_spans(found))
    for row in rows:
        members[row.job_id, row.step].append(row.key)
    needed = {(row.job_id, row.step) for row in rows if row.is_needed or row.at >= before}
    return {step: own for step, own in members.items() if step not in needed}


def _in_parts(repeats: Sequence[Row], members: Mapping[StepId, Sequence[Key]]) -> Iterator[list[Row]]:
    part, size = [], 0
    for step in (each for each in repeats if (each.job_id, each.key) in members):
        part.append(step)
        size += len(members[step.job_id, step.key]) or 1
        if size >= _RUNS_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part


async def _drop(db: Transaction, doomed: Sequence[Row], before: Instant) -> int:
    # An event may have come for one of them since they were found.
    stored = await db.look_up(_with_later_steps, spans=_spans(doomed))
    as_they_are = {(row.job_id, row.key, row.at, row.until, row.content) for row in stored}
    same = [step for step in doomed if (step.job_id, step.key, step.at, step.until, step.content) in as_they_are]
    members = await _runs_unless_needed(db, same, before)

    await db.delete(steps, [row.as_dict() for row in stored if (row.job_id, row.first_key) in members])
    origins = {key for _, key in members}.union(*members.values())
    touches = set[Touch]().union(*(run.touches() for run in await run_versions(db, origins)))
    await save_touches(db, touches, set(), await name_ids(db, {name for name, _, _ in touches}, {}))
    await db.delete(analysed_runs, [{"origin": key} for key in origins])
    await db.delete(runs, [{"key": key} for key in origins])
    return len(members)


def _end(step: Row) -> Instant:
    return int(step.until or step.at)


def _spans(found: Sequence[Row]) -> list[tuple[int, Key, Instant, Instant]]:
    return [(step.job_id, step.key, step.at, _end(step)) for step in found]


def _given_steps(sql: Dialect) -> Subquery:
    return sql.inline_table(Parameter("spans"), job_id=int, key=str, at=int, until=int)


def _with_later_steps(sql: Dialect) -> AnySelect:
    step = _given_steps(sql)
    # The keys of a go's later steps begin with that of its first.
    of_go = (steps.c.job_id == step.c.job_id) & steps.c.key.between(step.c.key, step.c.key + "/")
    own = steps.c["job_id", "key", "at", "until", "content"]
    return select(*own, step.c.key.label("first_key")).join_from(step, steps, of_go)


def _members(sql: Dialect) -> CompoundSelect[Any]:
    step = _given_steps(sql)
    has_result = finds_any(select(assertions.c.run_key).where(assertions.c.run_key == runs.c.key).correlate(runs))
    is_last = finds_any(select(jobs.c.id).where(jobs.c.id == runs.c.job_id, jobs.c.last_run_key == runs.c.key))
    is_needed = or_(HAS_CHILDREN, has_result, is_last, _names_last_run()).label("is_needed")
    query = select(step.c.job_id, step.c.key.label("step"), *runs.c["key", "at"], is_needed)
    return union_all(*(query.join_from(step, runs, each) for each in _membership(step, runs)))


def _names_last_run() -> ColumnElement[bool]:
    """It is the last child of some job's last run. Nothing else may speak of that run, or even of its job."""
    parent, sibling = runs.alias(), runs.alias()
    of_job = select(jobs.c.id).where(
        parent.c.key == runs.c.parent_key, jobs.c.id == parent.c.job_id, jobs.c.last_run_key == parent.c.key
    )
    later = select(sibling.c.key).where(sibling.c.parent_key == runs.c.parent_key, sibling.c.at > runs.c.at)
    return finds_any(of_job.correlate(runs)) & ~finds_any(later.correlate(runs))


def _membership(step: FromClause, run: FromClause) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """Whether the run is the step's only one, and whether it is in the step's go."""
    pool = func.substr(step.c.key, 1, func.length(step.c.key) - GO_SUFFIX_LENGTH)
    is_in_go = (run.c.step_key == pool) & (run.c.job_id == step.c.job_id) & run.c.at.between(step.c.at, step.c.until)
    return run.c.key == step.c.key, is_in_go


def _turning_points(sql: Dialect) -> CompoundSelect[Any]:
    job = sql.inline_table(Parameter("spans"), id=int, since=int, until=int)
    return union_all(
        *(
            select(job.c.id.label("job_id"), time.label("at")).join_from(
                job, flows, (actor == job.c.id) & time.between(job.c.since, job.c.until)
            )
            for actor, time in (flows.c["job_id", "valid_from"], flows.c["displaced_by", "valid_until"])
        )
    )


def _senders() -> ColumnElement[str]:
    """Who sent a step: its run, its sibling runs, or its declaration, whose stored key begins with the step's."""
    run = runs.alias()
    is_declaration = (events.c.at == steps.c.at) & events.c.key.between(steps.c.key, steps.c.key + "g")
    places = (*((run.c.senders, each) for each in _membership(steps, run)), (events.c.sender, is_declaration))
    found = (select(func.min(sender) + func.max(sender)).where(condition) for sender, condition in places)
    return func.coalesce(*(each.correlate(steps).scalar_subquery() for each in found), "")
