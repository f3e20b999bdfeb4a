from collections import defaultdict

from sqlalchemy import func, select

from domain.history.pools import GO_SUFFIX_LENGTH
from domain.history.run_changes import RunChanges, StepId
from domain.history.steps import Step, StepEffect, with_backfills
from domain.instants import BEGINNING
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.reads.records import step_of
from persistence.record.pools import steps_of_pools
from persistence.tables import steps

Steps = dict[StepId, Step]


async def save_steps(db: Transaction, of_runs: RunChanges) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id. A changed step is both."""
    old, new, grown = await steps_of_pools(db, of_runs)
    old, new = old | of_runs.old_steps, new | of_runs.new_steps
    await _mark_backfills(db, old, new)
    for step_id, (before, after) in grown.items():
        old[step_id], new[step_id] = before, after._replace(is_backfill=new.get(step_id, before).is_backfill)
    return await replace_steps(db, old, new)


async def replace_steps(db: Transaction, old: Steps, new: Steps) -> set[tuple[int, Step]]:
    await db.delete(steps, [{"job_id": job_id, "key": key} for job_id, key in old.keys() - new.keys()])
    await db.upsert(steps, [step_row(*step_id, step) for step_id, step in new.items() - old.items()])
    return {(job_id, step) for (job_id, _), step in old.items() ^ new.items()}


def step_row(job_id: int, key: Key, step: Step) -> dict[str, object]:
    return {
        "job_id": job_id,
        "key": key,
        "at": step.at,
        "tiebreak": step.tiebreak,
        "content": as_text(step.content),
        "until": step.until,
        "read_at": " ".join(map(str, step.read_at)),
        "nominal_at": step.nominal,
        "is_backfill": step.is_backfill,
        "ends_links": step.effect is not StepEffect.ADDS,
        "member_key": step.member or None,
        "long_pool": None if step.content.rest is None else key[:-GO_SUFFIX_LENGTH],
    }


async def _mark_backfills(db: Transaction, old: Steps, new: Steps) -> None:
    """Marks the new steps. It adds any later step whose mark changes to both `old` and `new`."""
    dated = [(job_id, step.at) for (job_id, _), step in (*old.items(), *new.items()) if step.nominal is not None]
    since = dict(sorted(dated, reverse=True))
    if not since:
        return
    latest, later = dict.fromkeys(since, BEGINNING), defaultdict[int, Steps](dict)
    for row in await db.look_up(_dated, starts=since.items()):
        step_id, step = (row.job_id, row.key), step_of(row)
        if row.at < since[row.job_id]:
            latest[row.job_id] = max(row.nominal_at, latest[row.job_id])
        elif step_id in old or step_id in new:
            old[step_id] = step
        else:
            old[step_id] = new[step_id] = step
    for step_id, step in new.items():
        if step.nominal is not None:
            later[step_id[0]][step_id] = step
    for job_id, own in later.items():
        ids = sorted(own, key=lambda step_id: own[step_id][:2])
        new.update(zip(ids, with_backfills((own[step_id] for step_id in ids), latest[job_id]), strict=True))


def _dated(sql: Dialect) -> AnySelect:
    """The steps with a nominal time, from the last one before each start that was no backfill."""
    wanted, other = sql.inline_table(Parameter("starts"), job_id=int, since=int), steps.alias()
    before = select(other.c.at).where(other.c.job_id == wanted.c.job_id, other.c.at < wanted.c.since)
    last = before.where(other.c.nominal_at.is_not(None), ~other.c.is_backfill).order_by(other.c.at.desc()).limit(1)
    first = func.coalesce(last.correlate(wanted).scalar_subquery(), wanted.c.since)
    is_later = (steps.c.job_id == wanted.c.job_id) & (steps.c.at >= first)
    return select(steps).join(wanted, is_later).where(steps.c.nominal_at.is_not(None))
