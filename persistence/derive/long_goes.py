"""A fast path: a long go is not replayed from its start for a run that has no bearing on the links of that time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import CompoundSelect, Subquery, select, tuple_, union_all

from domain.history.steps import Step, StepEffect
from domain.lineage.long_goes import bearing_of
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, finds_any, unindexed
from persistence.reads.analyses import interpreter_of
from persistence.reads.steps import latest_step, other_steps
from persistence.tables import flows, passages, steps


async def idle_first_steps(db: Transaction, changed: Collection[tuple[int, Step]]) -> set[tuple[int, Step]]:
    """The first steps of long goes whose change no flow depends on. It may always return less."""
    versions = defaultdict(list)
    for job_id, step in changed:
        if step.content.rest is not None:
            versions[
                job_id, step._replace(content=step.content._replace(effect=StepEffect.ADDS, rest=0), until=0)
            ].append(step)
    idle = set[tuple[int, Step]]()
    for (job_id, first), both in versions.items():
        later = [step for job, step in changed if job == job_id and step.tiebreak.startswith(f"{first.tiebreak} ")]
        if len(both) == 2 and await _is_idle(db, job_id, both, later):
            idle.update((job_id, step) for step in both)
    return idle


async def _is_idle(db: Transaction, job_id: int, both: Sequence[Step], later: Sequence[Step]) -> bool:
    first = both[0]
    (past,) = await db.look_up(_past, places=[(job_id, first.at, first.tiebreak)])
    if past.has_passages or past.step_at == first.at or (past.step_at is not None and first.effect != both[1].effect):
        return False
    interpreter = await interpreter_of(db, {run for step in (first, *later) for run in step.content.runs})
    alone, links, targets = interpreter.step_lineage(first), [], []
    for step in later:
        if not (bearing := bearing_of(alone, interpreter.step_lineage(first.with_runs_of([step])))):
            return False
        links += [(job_id, *link, first.at) for link in bearing.links]
        targets += [(job_id, target, first.at) for target in bearing.targets]
    return past.step_at is None or not await db.look_up(_held, links=links, targets=targets)


def _past(sql: Dialect) -> AnySelect:
    place = sql.inline_table(Parameter("places"), job_id=int, at=int, tiebreak=str)
    is_before = tuple_(other_steps.c.at, other_steps.c.tiebreak) < tuple_(place.c.at, place.c.tiebreak)
    return select(
        latest_step(steps.c.at, place.c.job_id, other_steps.c.at <= place.c.at, is_before).label("step_at"),
        finds_any(select(passages.c.job_id).where(passages.c.job_id == place.c.job_id)).label("has_passages"),
    ).select_from(place)


def _held(sql: Dialect) -> CompoundSelect[Any]:
    """A flow that held just before its time, on one of the links or into one of the targets."""
    link = sql.inline_table(Parameter("links"), job_id=int, source_id=int, target_id=int, at=int)
    target = sql.inline_table(Parameter("targets"), job_id=int, target_id=int, at=int)

    def into(wanted: Subquery) -> AnySelect:
        is_own = (flows.c.job_id == wanted.c.job_id) & (flows.c.target_id == wanted.c.target_id)
        spans = flows.c.valid_from < wanted.c.at, unindexed(flows.c.valid_until) >= wanted.c.at
        return select(flows.c.job_id).join_from(wanted, flows, is_own).where(spans[0], spans[1] | flows.c.expired)

    return union_all(into(link).where(flows.c.source_id == link.c.source_id), into(target)).limit(1)
