"""Derives flows from steps. Nothing else writes the graph."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import CompoundSelect, func, select, union_all

from domain.history.steps import Step
from domain.identity.assets import AssetKind, removed_at
from domain.instants import FOREVER, Instant
from domain.keys import Key
from domain.lineage.evidence import Basis, Evidence, StepLineage
from domain.lineage.replay import Flow, replay
from domain.relations import Directness, Relation, RelationSets
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, finds_any, unindexed
from persistence.reads.analyses import interpreter_of
from persistence.reads.records import step_of
from persistence.tables import assets, flows, jobs, relations, steps
from persistence.tables.columns import fold

_ARCHIVED = select(*assets.c["id", "kind", "archived_at"]).where(assets.c.archived_at.is_not(None))
_RELATION_SETS = select(relations.c.set_key).where(relations.c.position == 0)
_JOBS_WITH_FLOWS = select(jobs.c.id).where(finds_any(select(flows.c.job_id).where(flows.c.job_id == jobs.c.id)))


async def derive_flows(db: Transaction, since: Mapping[int, Instant]) -> list[tuple[int, Flow]]:
    """Replays each job from its time on, and writes what differs. Returns the flows that came or went, by job id."""
    lineages, sets = await _load_lineages(db, since)
    stored, removed_files = await _load_flows(db, since, lineages)
    stored_sets = {flow.evidence.relations for each in stored.values() for flow in each if flow.evidence.relations}
    await _load_relation_sets(db, stored_sets - sets.keys(), sets)

    gone: list[tuple[int, Flow]] = []
    new: list[tuple[int, Flow]] = []
    for job_id, start in since.items():
        wanted = replay(stored[job_id], start, lineages[job_id], removed_files, sets)
        gone += ((job_id, flow) for flow in stored[job_id] - wanted)
        new += ((job_id, flow) for flow in wanted - stored[job_id])
    used = {flow.evidence.relations for _, flow in new if flow.evidence.relations}
    await _save_relation_sets(db, used - stored_sets, sets)
    await db.delete(flows, [_row(*each) for each in gone])
    await db.insert(flows, [_row(*each) for each in new])
    return gone + new


async def _load_lineages(
    db: Transaction, since: Mapping[int, Instant]
) -> tuple[dict[int, list[StepLineage]], RelationSets]:
    history = await _load_steps(db, since)
    interpreter = await interpreter_of(
        db, {run for each in history.values() for step in each for run in step.content.runs}
    )
    lineages = {job_id: [interpreter.step_lineage(step) for step in history[job_id]] for job_id in since}
    return lineages, interpreter.relation_sets


async def _load_steps(db: Transaction, since: Mapping[int, Instant]) -> dict[int, list[Step]]:
    history = defaultdict(list)
    for row in await db.look_up(_steps_since, starts=since.items()):
        history[row.job_id].append(step_of(row))
    return history


def _steps_since(sql: Dialect) -> AnySelect:
    """Each job's steps in order, except those that repeat the one before and so change nothing."""
    wanted = sql.inline_table(Parameter("starts"), job_id=int, since=int)
    previous = func.lag(steps.c.content).over(partition_by=steps.c.job_id, order_by=(steps.c.at, steps.c.tiebreak))
    later = (
        select(steps, previous.label("previous"))
        .join(wanted, (steps.c.job_id == wanted.c.job_id) & (steps.c.at >= wanted.c.since))
        .subquery()
    )
    changes = select(*later.c["job_id", "at", "tiebreak", "content"])
    return changes.where(later.c.previous.is_distinct_from(later.c.content)).order_by(later.c.at, later.c.tiebreak)


async def _load_flows(
    db: Transaction, since: Mapping[int, Instant], lineages: Mapping[int, list[StepLineage]]
) -> tuple[dict[int, set[Flow]], dict[int, Instant]]:
    """The flows that a replay can change, and when each of their source files was removed."""
    said = [(job_id, lineage) for job_id, each in lineages.items() for lineage in each]
    # A new job has no flows to load.
    known = {row.id: since[row.id] for row in await db.matching(_JOBS_WITH_FLOWS, jobs.c.id, since)}
    stored = (
        await _touchable_flows(db, known, [each for each in said if each[0] in known]) if known else defaultdict(set)
    )
    sources = {flow.source for each in stored.values() for flow in each}
    sources.update(source for _, each in said for named in each.sources.values() for source in named)
    times = {
        row.id: removed_at(AssetKind(row.kind), row.archived_at)
        for row in await db.matching(_ARCHIVED, assets.c.id, sources)
    }
    return stored, {asset_id: at for asset_id, at in times.items() if at is not None}


async def _touchable_flows(
    db: Transaction, since: Mapping[int, Instant], said: list[tuple[int, StepLineage]]
) -> dict[int, set[Flow]]:
    rows = await db.look_up(
        _touchable,
        starts=since.items(),
        targets={(job_id, target) for job_id, each in said for target in (*each.sources, *each.complete_targets)},
        replaced={job_id for job_id, each in said if each.replaces_all},
    )
    stored = defaultdict(set)
    for row in rows:
        evidence = Evidence(Basis(row.basis), row.set_key, row.partial, row.beyond_schema)
        stored[row.job_id].add(Flow(row.source_id, row.target_id, evidence, row.valid_from, row.valid_until))
    return stored


def _touchable(sql: Dialect) -> CompoundSelect[Any]:
    started = sql.inline_table(Parameter("starts"), job_id=int, since=int)
    aimed = sql.inline_table(Parameter("targets"), job_id=int, target_id=int)
    # With the index on target, the planner would read the lone reads of every job, which all have the target NOWHERE.
    still_open = select(flows).where(unindexed(flows.c.valid_until) == FOREVER)
    return union_all(
        select(flows).join(started, (flows.c.job_id == started.c.job_id) & (flows.c.changed_at >= started.c.since)),
        still_open.join(aimed, (flows.c.job_id == aimed.c.job_id) & (flows.c.target_id == aimed.c.target_id)),
        still_open.where(sql.among(flows.c.job_id, Parameter("replaced"))),
    )


def _row(job_id: int, flow: Flow) -> dict[str, object]:
    return {
        "job_id": job_id,
        "target_id": flow.target,
        "source_id": flow.source,
        "valid_from": flow.valid_from,
        "valid_until": flow.valid_until,
        "changed_at": flow.valid_from if flow.valid_until == FOREVER else flow.valid_until,
        "basis": int(flow.evidence.basis),
        "set_key": flow.evidence.relations,
        "partial": flow.evidence.partial,
        "beyond_schema": flow.evidence.beyond_schema,
    }


async def _load_relation_sets(db: Transaction, keys: Collection[Key], sets: RelationSets) -> None:
    columns = relations.c["set_key", "position", "target_column", "source_column", "type", "directness", "masking"]
    rows = await db.where(relations.c.set_key, keys, *columns, relations.c.description)
    by_set = defaultdict(list)
    for row in sorted(rows):
        by_set[row.set_key].append(
            Relation(
                row.target_column, row.source_column, row.type, Directness(row.directness), row.masking, row.description
            )
        )
    sets.update((key, tuple(each)) for key, each in by_set.items())


async def _save_relation_sets(db: Transaction, keys: set[Key], sets: RelationSets) -> None:
    known = [row.set_key for row in await db.matching(_RELATION_SETS, relations.c.set_key, keys)]
    rows = [
        (key, position, source, target, fold(source), fold(target), kind, directness, masking, text, text.casefold())
        for key in keys.difference(known)
        for position, (target, source, kind, directness, masking, text) in enumerate(sets[key])
    ]
    await db.append(relations, rows)
