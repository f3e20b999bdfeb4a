from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec
from sqlalchemy import func, select

from domain.events.decode import Event
from domain.history.runs import RunState
from domain.history.steps import Step, StepContent, StepRun, step_of_runs
from domain.keys import Key
from persistence.database.blobs import as_text
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive import shortcuts
from persistence.derive.staleness import Stale
from persistence.engine.dialects.base import Dialect, Parameter, RawRow
from persistence.record.runs import RunChanges, StepId
from persistence.tables import runs, steps


async def save_steps(
    db: Transaction, of_runs: RunChanges, events: Sequence[Event], job_ids: Mapping[Key, int], stale: Stale
) -> None:
    old, new = await _pool_runs(db, of_runs.pools) if of_runs.pools else ({}, {})
    old, new = old | of_runs.old_steps, new | of_runs.new_steps
    new |= {(job_ids[event.jobs[0].key], event.key): event.step for event in events if event.step}
    await db.delete(steps, [{"job_id": job_id, "key": key} for job_id, key in old.keys() - new.keys()])
    await db.upsert(steps, [step_row(*step_id, step) for step_id, step in new.items() - old.items()])
    changed = {(job_id, step) for (job_id, _), step in old.items() ^ new.items()}
    for job_id, step in changed - await shortcuts.echoes(db, changed):
        stale.note(job_id, step.at)


def step_row(job_id: int, key: Key, step: Step) -> dict[str, object]:
    return {"job_id": job_id, "key": key, "at": step.at, "tiebreak": step.tiebreak, "content": as_text(step.content)}


def step_of(row: RawRow) -> Step:
    """From its last three columns."""
    *_, at, tiebreak, content = row
    return Step(at, tiebreak, msgspec.json.decode(content, type=StepContent))


async def _pool_runs(db: Transaction, ids: Collection[StepId]) -> tuple[dict[StepId, Step], dict[StepId, Step]]:
    """The steps as they are stored, and as their runs now make them."""
    siblings = defaultdict(list)
    for job_id, key, state, report_keys, at, run_id in await db.look_up(_members, ids=ids):
        siblings[job_id, key].append(StepRun(at, run_id, state == RunState.COMPLETED.name, tuple(report_keys.split())))
    old = {(row[0], row[1]): step_of(row) for row in await db.look_up(_stored, ids=ids)}
    return old, {step_id: step_of_runs(each) for step_id, each in siblings.items()}


def _members(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("ids"), job_id=int, key=str)
    alike = (runs.c.job_id, runs.c.step_key, runs.c.state, runs.c.report_keys)
    return (
        select(*alike, func.min(runs.c.at), func.min(runs.c.run_id))
        .join(wanted, (runs.c.job_id == wanted.c.job_id) & (runs.c.step_key == wanted.c.key))
        .group_by(*alike)
    )


def _stored(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("ids"), job_id=int, key=str)
    return select(steps).join(wanted, (steps.c.job_id == wanted.c.job_id) & (steps.c.key == wanted.c.key))
