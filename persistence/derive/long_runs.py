"""A fast path: a long run that reports more inputs is replayed for those alone."""

from collections.abc import Collection, Mapping

from sqlalchemy import BigInteger, select

from domain.history.long_runs import is_long, runs_that_go_on, stand_ins
from domain.history.reports import Report
from domain.history.steps import Step
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, StepLineage
from domain.lineage.replay import Past, Turn, replay
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.derive.flows import relation_set_keys, removed_files, write_flows
from persistence.derive.graph import derive_graph
from persistence.derive.relations import load_relation_sets
from persistence.derive.replayed import flow_of, shift_of
from persistence.derive.replays import Replays
from persistence.derive.withdrawals import withdraw_late_flows
from persistence.engine import AnySelect, Dialect, Parameter, finds_any, unindexed
from persistence.reads.analyses import interpreter_with
from persistence.reads.records import step_of
from persistence.reads.steps import latest_step
from persistence.tables import flows, jobs, passages, steps


async def replay_new_inputs(db: Transaction, changed: Collection[tuple[int, Step]]) -> set[tuple[int, Step]]:
    """Returns the steps whose flows are now up to date. It may always return less."""
    going_on = dict(runs_that_go_on(changed))
    keys = {key for both in going_on.values() for step in both for key in step.report_keys}
    reports, done = await load_blobs(db, keys, Report), set[tuple[int, Step]]()
    long = [job_id for job_id, both in going_on.items() if is_long(both[0].content.runs[0], reports)]
    for row in await db.look_up(_last_steps, ids=long) if long else ():
        both, now = going_on[row.job_id], step_of(row)
        earlier = [step for step in both if step != now]
        if len(earlier) == 1 and await _replay(db, row.job_id, earlier[0], now, reports):
            done.update((row.job_id, step) for step in both)
    return done


async def _replay(db: Transaction, job_id: int, before: Step, step: Step, reports: Mapping[Key, Report]) -> bool:
    if not (both := stand_ins(before.content.runs[0], step.content.runs[0], reports)):
        return False
    interpreter = await interpreter_with(db, dict(zip(("old", "new"), both, strict=True)), {})
    old, new = (
        interpreter.step_lineage(step._replace(content=step.content._replace(runs=((key,),)))) for key in ("old", "new")
    )
    if not _has_sources(old) or new.passages or new.ignored_sources:
        return False
    sources = interpreter.assets.ids(both[1].inputs)
    stored = set(map(flow_of, await db.look_up(_flows_from, job_id=job_id, sources=sources, since=step.at)))
    targets = {flow.target for flow in stored}.union(new.sources) - {NOWHERE}
    if await db.look_up(_rivals, job_id=job_id, targets=targets, since=step.at):
        return False

    turns, sets = [Turn(step.at, job_id, shift_of(step), new)], interpreter.relation_sets
    await load_relation_sets(db, relation_set_keys(stored), sets)
    wanted = replay(Past(stored, removed_files=await removed_files(db, stored, turns)), {job_id: step.at}, turns, sets)
    changed, ended, outdated = await write_flows(db, stored, {flow for flow in wanted if flow.source in sources}, sets)
    await derive_graph(db, outdated | await withdraw_late_flows(db, changed), begun=Replays({job_id}, changed, ended))
    return True


def _has_sources(lineage: StepLineage) -> bool:
    """A table's first source, other than itself, also bears on links that do not come from it."""
    return all(target == NOWHERE or each.keys() - {target, NOWHERE} for target, each in lineage.sources.items())


def _last_steps(sql: Dialect) -> AnySelect:
    """Of those jobs that are not ignored, and use no ignored dataset."""
    is_last = (steps.c.job_id == jobs.c.id) & (steps.c.key == latest_step(steps.c.key, jobs.c.id))
    has_passages = finds_any(select(passages.c.job_id).where(passages.c.job_id == jobs.c.id))
    query = select(steps).join_from(jobs, steps, is_last)
    return query.where(sql.among(jobs.c.id, Parameter("ids")), unindexed(jobs.c.home_id).is_(None), ~has_passages)


def _flows_from(sql: Dialect) -> AnySelect:
    job_id, since = (Parameter(name, type_=BigInteger()) for name in ("job_id", "since"))
    may_change = (unindexed(flows.c.valid_until) >= since) | flows.c.expired
    return select(flows).where(
        sql.among(flows.c.source_id, Parameter("sources")), unindexed(flows.c.job_id) == job_id, may_change
    )


def _rivals(sql: Dialect) -> AnySelect:
    job_id, since = (Parameter(name, type_=BigInteger()) for name in ("job_id", "since"))
    replacing = select(flows.c.job_id).where(sql.among(flows.c.target_id, Parameter("targets")), flows.c.replaces)
    return replacing.where(flows.c.valid_until >= since, flows.c.job_id != job_id).limit(1)
