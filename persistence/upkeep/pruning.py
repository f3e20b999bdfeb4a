"""Drops old history that no graph depends on. Each step is short, so that intake goes on meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Table, exists, func, or_, select

from domain.events.decoder import Decoder
from domain.events.event import StoredForm
from domain.history.lifecycle import EntryKind
from domain.history.pools import GO_SUFFIX_LENGTH
from domain.history.run_changes import Touch
from domain.history.runs import WORKFLOW
from domain.instants import Instant
from domain.limits import Limits
from domain.lineage.view import Origin
from persistence.database import Database, Transaction
from persistence.engine import PAUSE_SECONDS, AnySelect, Position
from persistence.reads.runs import run_versions
from persistence.record.health import save_touches
from persistence.record.names import name_ids
from persistence.tables import (
    analysed_runs,
    assertions,
    events,
    flows,
    jobs,
    lifecycle_entries,
    names,
    payloads,
    runs,
    steps,
)
from persistence.upkeep.orphans import drop_orphans
from persistence.upkeep.stored_events import cut_to_outlines, event_rows

_ROWS_AT_ONCE = 5_000
_IDS_AT_ONCE = 500


async def prune_events(database: Database, before: Instant) -> int:
    async def prune(db: Transaction, after: Position) -> tuple[Position, int]:
        rows, position = await event_rows(db, after, events.c.at < before, events.c.form == StoredForm.WHOLE)
        await cut_to_outlines(db, rows)
        return position, len(rows)

    return await _through_events(database, prune)


async def prune_runs(database: Database, before: Instant, limits: Limits) -> int:
    """Drops a run only if the runs before and after it say the same."""
    had = await _runs_before(database, before)
    # A parent goes once its children have.
    while await _by_id_range(database, jobs, partial(_prune_steps, before=before)):
        pass
    await _by_id_range(database, jobs, partial(_prune_silent_parents, before=before))
    await _by_id_range(database, names, partial(_prune_lifecycle, before=before))
    await _through_events(database, partial(drop_orphans, before=before, decoder=Decoder(limits.for_stored_events())))
    unused = select(payloads.c.key).except_(select(events.c.subject_key))
    await database.write(lambda db: db.execute(payloads.delete().where(payloads.c.key.in_(unused))))
    return had - await _runs_before(database, before)


async def _through_events(database: Database, work: Callable[..., Awaitable[tuple[Position, int]]]) -> int:
    after: Position = ()
    count = 0
    while True:
        after, done = await database.write(partial(work, after=after))
        count += done
        if not after:
            return count
        await asyncio.sleep(PAUSE_SECONDS)


async def _runs_before(database: Database, before: Instant) -> int:
    async with database.reading() as snapshot:
        return await snapshot.count(select(runs.c.key).where(runs.c.at < before))


async def _prune_steps(db: Transaction, first: int, before: Instant) -> int:
    # The sender must repeat too. Otherwise, forgetting the neighbours' sender would lose this run's lineage.
    said = steps.c.content + _senders_of_step()

    def beside(neighbour: Callable[..., Any], value: ColumnElement[Any]) -> Any:
        return neighbour(value).over(partition_by=steps.c.job_id, order_by=(steps.c.at, steps.c.tiebreak))

    is_repeat = (beside(func.lag, said) == said) & (beside(func.lead, said) == said)
    # A go's runs are found by their times, which must not reach into the next go of its pool.
    is_apart = or_(
        ~steps.c.key.contains("."), steps.c.key.startswith(WORKFLOW), steps.c.until < beside(func.lead, steps.c.at)
    )
    step = (
        select(steps, (is_repeat & is_apart).label("is_repeat"))
        .where(steps.c.job_id.between(first, first + _IDS_AT_ONCE - 1), steps.c.key.not_like("%.%.%"))
        .subquery()
    )
    member = jobs.alias()
    has_result = exists().where(assertions.c.run_key == runs.c.key).correlate(runs)
    is_needed = or_(_has_children(), has_result, runs.c.at >= before, runs.c.key == jobs.c.last_run_key)
    doomed = await db.rows(
        select(*step.c["job_id", "key", "at", "until"])
        .join_from(step, jobs, jobs.c.id == step.c.job_id)
        .where(step.c.is_repeat, step.c.at < before, jobs.c.origin == Origin.REAL.name, ~_is_turning_point(step))
        # A group's run may repeat only another member's, and is needed once the rule is taken back.
        .where(~exists().where(member.c.home_id == jobs.c.id).correlate(jobs))
        .where(~exists().where(or_(*_membership(step)), is_needed).correlate(step, jobs))
        .limit(_ROWS_AT_ONCE)
    )
    if not doomed:
        return 0
    spans = [(row.job_id, row.key, row.at, row.until or row.at) for row in doomed]
    wanted = db.inline_table(spans, job_id=int, key=str, at=int, until=int)
    siblings = select(runs.c.key).join(wanted, _membership(wanted)[1])
    origins = {row.key for row in doomed}.union(await db.values(siblings))
    # The keys of a go's later steps begin with that of its first.
    of_go = (steps.c.job_id == wanted.c.job_id) & steps.c.key.between(wanted.c.key, wanted.c.key + "/")
    await db.delete(steps, [row.as_dict() for row in await db.rows(select(*steps.primary_key).join(wanted, of_go))])
    touches = set[Touch]().union(*(run.touches() for run in await run_versions(db, origins)))
    await save_touches(db, touches, set(), await name_ids(db, {name for name, _, _ in touches}, {}))
    await db.delete(analysed_runs, [{"origin": key} for key in origins])
    await db.delete(runs, [{"key": key} for key in origins])
    return len(doomed)


def _membership(step: FromClause, run: FromClause = runs) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """Whether the run is the step's only one, and whether it is in the step's go."""
    pool = func.substr(step.c.key, 1, func.length(step.c.key) - GO_SUFFIX_LENGTH)
    is_in_go = (run.c.step_key == pool) & (run.c.job_id == step.c.job_id) & run.c.at.between(step.c.at, step.c.until)
    return run.c.key == step.c.key, is_in_go


def _is_turning_point(step: FromClause) -> ColumnElement[bool]:
    """A step that repeats its neighbours still counts if it displaced a job, came back, or met a new schema."""
    times = step.c.at, func.coalesce(step.c.until, step.c.at)
    own = (flows.c.job_id == step.c.job_id) & flows.c.valid_from.between(*times)
    displaced = (flows.c.displaced_by == step.c.job_id) & flows.c.valid_until.between(*times)
    return or_(*(exists().where(each).correlate(step) for each in (own, displaced)))


def _senders_of_step() -> ColumnElement[str]:
    """Who sent a step: its run, its sibling runs, or its declaration, whose stored key begins with the step's."""
    run = runs.alias()
    is_declaration = (events.c.at == steps.c.at) & events.c.key.between(steps.c.key, steps.c.key + "g")
    places = (*((run.c.senders, each) for each in _membership(steps, run)), (events.c.sender, is_declaration))
    found = (select(func.min(sender) + func.max(sender)).where(condition) for sender, condition in places)
    return func.coalesce(*(each.correlate(steps).scalar_subquery() for each in found), "")


async def _prune_silent_parents(db: Transaction, first: int, before: Instant) -> int:
    """Drops parent runs that sent no event, and whose children are gone."""
    silent = (
        select(runs.c.key)
        .join_from(runs, jobs, jobs.c.id == runs.c.job_id)
        .where(jobs.c.id.between(first, first + _IDS_AT_ONCE - 1), runs.c.report_keys == "", runs.c.at < before)
    )
    return await _delete(db, runs, silent.where(runs.c.key != jobs.c.last_run_key, ~_has_children()))


async def _prune_lifecycle(db: Transaction, first: int, before: Instant) -> int:
    """Of a name's writes, only the latest counts."""
    later = lifecycle_entries.alias()
    is_overtaken = exists().where(
        later.c.name_id == lifecycle_entries.c.name_id,
        later.c.effect == EntryKind.WRITTEN,
        later.c.at > lifecycle_entries.c.at,
        later.c.at < before,
    )
    written = select(*lifecycle_entries.primary_key).where(
        lifecycle_entries.c.name_id.between(first, first + _IDS_AT_ONCE - 1),
        lifecycle_entries.c.effect == EntryKind.WRITTEN,
    )
    return await _delete(db, lifecycle_entries, written.where(is_overtaken))


def _has_children() -> ColumnElement[bool]:
    child = runs.alias()
    return exists().where(child.c.parent_key == runs.c.key).correlate(runs)


async def _delete(db: Transaction, table: Table, doomed: AnySelect) -> int:
    rows = await db.rows(doomed.limit(_ROWS_AT_ONCE))
    await db.delete(table, [row.as_dict() for row in rows])
    return len(rows)


async def _by_id_range(database: Database, table: Table, work: Callable[..., Awaitable[int]]) -> int:
    end = await database.read_once(lambda db: db.next_id(table))
    return sum([await _until_done(database, partial(work, first=first)) for first in range(1, end, _IDS_AT_ONCE)])


async def _until_done(database: Database, work: Callable[[Transaction], Awaitable[int]]) -> int:
    count = 0
    while done := await database.write(work):
        count += done
        await asyncio.sleep(PAUSE_SECONDS)
    return count
