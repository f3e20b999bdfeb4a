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
from persistence.database.transaction import AnySelect, Transaction
from persistence.engine.dialects.base import Dialect, Parameter, finds_any, unindexed
from persistence.reads.interpreting import interpreter_of
from persistence.record.steps import step_of
from persistence.tables import assets, flows, jobs, relations, steps
from persistence.tables.columns import fold


async def derive_flows(db: Transaction, since: Mapping[int, Instant]) -> list[tuple[int, Flow]]:
    """Replay each job from its time on, and write what differs from the stored flows. Returns that, by job."""
    statements, sets = await _load_statements(db, since)
    stored, removed_files = await _load_flows(db, since, statements)
    stored_sets = {flow.claim.relations for each in stored.values() for flow in each if flow.claim.relations}
    await _load_relation_sets(db, stored_sets - sets.keys(), sets)

    gone: list[tuple[int, Flow]] = []
    new: list[tuple[int, Flow]] = []
    for job_id, start in since.items():
        wanted = replay(stored[job_id], start, statements[job_id], removed_files, sets)
        gone += ((job_id, flow) for flow in stored[job_id] - wanted)
        new += ((job_id, flow) for flow in wanted - stored[job_id])
    used = {flow.claim.relations for _, flow in new if flow.claim.relations}
    await _save_relation_sets(db, used - stored_sets, sets)
    await db.delete(flows, [_row(*each) for each in gone])
    await db.insert(flows, [_row(*each) for each in new])
    return gone + new


async def _load_statements(
    db: Transaction, since: Mapping[int, Instant]
) -> tuple[dict[int, list[StepLineage]], RelationSets]:
    history = await _load_steps(db, since)
    interpreter = await interpreter_of(
        db, {run for each in history.values() for step in each for run in step.content.runs}
    )
    statements = {job_id: [interpreter.statement(step) for step in history[job_id]] for job_id in since}
    return statements, interpreter.relation_sets


async def _load_steps(db: Transaction, since: Mapping[int, Instant]) -> dict[int, list[Step]]:
    history = defaultdict(list)
    for row in await db.look_up(_steps_since, starts=since.items()):
        history[row[0]].append(step_of(row))
    return history


def _steps_since(sql: Dialect) -> AnySelect:
    """Each job's in order, without those that repeat the one before and so change nothing."""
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
    db: Transaction, since: Mapping[int, Instant], statements: Mapping[int, list[StepLineage]]
) -> tuple[dict[int, set[Flow]], dict[int, Instant]]:
    """The flows that a replay can touch, and when those of their sources that are files were removed."""
    said = [(job_id, statement) for job_id, each in statements.items() for statement in each]
    # A new job has none.
    known = {job_id: since[job_id] for (job_id,) in await db.look_up(_jobs_with_flows, ids=since)}
    stored = (
        await _touchable_flows(db, known, [each for each in said if each[0] in known]) if known else defaultdict(set)
    )
    sources = {flow.source for each in stored.values() for flow in each}
    sources.update(source for _, each in said for claims in each.claims.values() for source in claims)
    times = {
        asset_id: removed_at(AssetKind(kind), at) for asset_id, kind, at in await db.look_up(_archived, ids=sources)
    }
    return stored, {asset_id: at for asset_id, at in times.items() if at is not None}


def _jobs_with_flows(sql: Dialect) -> AnySelect:
    own = select(flows.c.job_id).where(flows.c.job_id == jobs.c.id)
    return select(jobs.c.id).where(sql.among(jobs.c.id, Parameter("ids")), finds_any(own))


def _archived(sql: Dialect) -> AnySelect:
    query = select(*assets.c["id", "kind", "archived_at"])
    return query.where(sql.among(assets.c.id, Parameter("ids")), assets.c.archived_at.is_not(None))


async def _touchable_flows(
    db: Transaction, since: Mapping[int, Instant], said: list[tuple[int, StepLineage]]
) -> dict[int, set[Flow]]:
    rows = await db.look_up(
        _touchable,
        starts=since.items(),
        targets={(job_id, target) for job_id, each in said for target in (*each.claims, *each.settled)},
        replaced={job_id for job_id, each in said if each.replaces_all},
    )
    stored = defaultdict(set)
    for job_id, target, source, valid_from, valid_until, _, basis, set_key, partial, beyond_schema in rows:
        claim = Evidence(Basis(basis), set_key, bool(partial), bool(beyond_schema))
        stored[job_id].add(Flow(source, target, claim, valid_from, valid_until))
    return stored


def _touchable(sql: Dialect) -> CompoundSelect[Any]:
    started = sql.inline_table(Parameter("starts"), job_id=int, since=int)
    aimed = sql.inline_table(Parameter("targets"), job_id=int, target_id=int)
    # Going by target, a planner would read the lone reads of every job.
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
        "basis": int(flow.claim.basis),
        "set_key": flow.claim.relations,
        "partial": flow.claim.partial,
        "beyond_schema": flow.claim.beyond_schema,
    }


async def _load_relation_sets(db: Transaction, keys: Collection[Key], sets: RelationSets) -> None:
    columns = relations.c["set_key", "position", "target_column", "source_column", "type", "directness", "masking"]
    rows = await db.where(relations.c.set_key, keys, *columns, relations.c.description)
    members = defaultdict(list)
    for key, _, target, source, kind, directness, masking, description in sorted(map(tuple, rows)):
        members[key].append(Relation(target, source, kind, Directness(directness), bool(masking), description))
    sets.update((key, tuple(each)) for key, each in members.items())


async def _save_relation_sets(db: Transaction, keys: set[Key], sets: RelationSets) -> None:
    if not keys:
        return
    known = [key for (key,) in await db.look_up(_known_sets, keys=keys)]
    rows = [
        (
            key,
            position,
            source,
            target,
            fold(source),
            fold(target),
            kind,
            directness,
            masking,
            description,
            description.casefold(),
        )
        for key in keys.difference(known)
        for position, (target, source, kind, directness, masking, description) in enumerate(sets[key])
    ]
    await db.append(relations, rows)


def _known_sets(sql: Dialect) -> AnySelect:
    return select(relations.c.set_key).where(
        sql.among(relations.c.set_key, Parameter("keys")), relations.c.position == 0
    )
