from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import func, select

from domain.events.event import Event
from domain.history.run_changes import RunChanges, StepId
from domain.history.runs import RunState
from domain.history.steps import Step, StepRun, step_of_runs
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.reads.records import step_of
from persistence.tables import runs, steps


async def save_steps(
    db: Transaction, of_runs: RunChanges, events: Sequence[Event], job_ids: Mapping[Key, int]
) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id. A changed step is both."""
    old, new = await _shared_steps(db, of_runs.shared_steps) if of_runs.shared_steps else ({}, {})
    old, new = old | of_runs.old_steps, new | of_runs.new_steps
    new |= {(job_ids[event.jobs[0].key], event.key): event.step for event in events if event.step}
    await db.delete(steps, [{"job_id": job_id, "key": key} for job_id, key in old.keys() - new.keys()])
    await db.upsert(steps, [step_row(*step_id, step) for step_id, step in new.items() - old.items()])
    return {(job_id, step) for (job_id, _), step in old.items() ^ new.items()}


def step_row(job_id: int, key: Key, step: Step) -> dict[str, object]:
    return {"job_id": job_id, "key": key, "at": step.at, "tiebreak": step.tiebreak, "content": as_text(step.content)}


async def _shared_steps(db: Transaction, ids: Collection[StepId]) -> tuple[dict[StepId, Step], dict[StepId, Step]]:
    """The steps of sibling runs as they are stored, and as those runs now make them."""
    siblings = defaultdict(list)
    for row in await db.look_up(_sibling_runs, ids=ids):
        run = StepRun(row.at, row.run_id, row.state == RunState.COMPLETED.name, tuple(row.report_keys.split()))
        siblings[row.job_id, row.step_key].append(run)
    old = {(row.job_id, row.key): step_of(row) for row in await db.look_up(_stored, ids=ids)}
    return old, {step_id: step_of_runs(each) for step_id, each in siblings.items()}


def _sibling_runs(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("ids"), job_id=int, key=str)
    alike = (runs.c.job_id, runs.c.step_key, runs.c.state, runs.c.report_keys)
    return (
        select(*alike, func.min(runs.c.at).label("at"), func.min(runs.c.run_id).label("run_id"))
        .join(wanted, (runs.c.job_id == wanted.c.job_id) & (runs.c.step_key == wanted.c.key))
        .group_by(*alike)
    )


def _stored(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("ids"), job_id=int, key=str)
    return select(steps).join(wanted, (steps.c.job_id == wanted.c.job_id) & (steps.c.key == wanted.c.key))
