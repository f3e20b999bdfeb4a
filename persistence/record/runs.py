from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from sqlalchemy import select

from domain.events.decode import Event
from domain.events.payloads import check_links
from domain.events.scopes import check_job
from domain.history.analyses import analysis_input_of
from domain.history.jobs import JobRecord
from domain.history.lifecycle import LifecycleEntry, lifecycle_entries_of
from domain.history.reports import Report, names_in, unite
from domain.history.runs import RunRecord, RunState
from domain.history.steps import Step, StepRun, step_of_runs
from domain.instants import BEGINNING
from domain.keys import Key
from domain.limits import Limits
from persistence.database.blobs import as_text, load_blobs
from persistence.database.transaction import AnySelect, Transaction
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.record.analyses import AnalysisUse
from persistence.record.lifecycle import MarkChanges
from persistence.record.merging import load_records, merge_records
from persistence.tables import job_records, jobs, runs
from persistence.tables.columns import INDEXED_LENGTH

# A job's id and a step's key.
StepId = tuple[int, Key]


@dataclass
class RunChanges:
    job_ids: set[int] = field(default_factory=set)
    # The steps of the runs without a parent, before and after.
    old_steps: dict[StepId, Step] = field(default_factory=dict)
    new_steps: dict[StepId, Step] = field(default_factory=dict)
    # The steps of sibling runs that gained, lost or changed one.
    pools: set[StepId] = field(default_factory=set)
    # The runs that now belong to another job.
    moved: set[Key] = field(default_factory=set)
    new: set[Key] = field(default_factory=set)
    # The (job id, name) of names that a run reported under another job's name.
    borrowed: set[tuple[int, Key]] = field(default_factory=set)
    askings: dict[Key, AnalysisUse] = field(default_factory=dict)

    def note_step(self, job_id: int, run: RunRecord, own_steps: dict[StepId, Step]) -> None:
        self.job_ids.add(job_id)
        if run.parent:
            self.pools.add((job_id, run.step_key))
        elif run.reported:
            sibling = StepRun(run.at, run.run_id, run.state is RunState.COMPLETED, run.report_keys)
            own_steps[job_id, run.key] = step_of_runs([sibling])


async def save_runs(
    db: Transaction, events: Sequence[Event], job_ids: Mapping[Key, int], marks: MarkChanges, limits: Limits
) -> RunChanges:
    news = [run for event in events for run in event.runs]
    deployments = await _deployments(db, events)
    deployed = await db.where(runs.c.job_id, [job_ids[key] for key in deployments], runs.c.record)
    stoppable = [msgspec.json.decode(text, type=RunRecord) for (text,) in deployed]
    merged = await merge_records(db, runs, RunRecord, [*news, *stoppable], "job_id")
    for each in merged.values():
        if deployment := deployments.get(each.record.job.key):
            each.record.stop = deployment.stop_after(each.record.deployed_at)
    reports = {event.payload.report_key: event.report for event in events}
    versions = [run for each in merged.values() for run in (each.record, each.before) if run]
    reports |= await load_blobs(db, {key for run in versions for key in run.report_keys} - reports.keys(), Report)
    disputed = {run.key for run in news if run.job.key != merged[run.key].record.job.key}

    changes, rows = RunChanges(), []
    for key, each in merged.items():
        run, before = each.record, each.before
        job_id = job_ids[run.job.key] if run.job.key in job_ids else each.stored["job_id"]
        rows.append(_row(key, job_id, run))
        own_reports, earlier_reports = _reports(run, reports), _reports(before, reports)
        if len(own_reports) > 1:
            check_links(unite(own_reports), limits)
        if before:
            changes.note_step(each.stored["job_id"], before, changes.old_steps)
            if each.stored["job_id"] != job_id:
                changes.moved.add(key)
        else:
            changes.new.add(key)
        changes.note_step(job_id, run, changes.new_steps)
        if key in disputed or key in changes.moved:
            changes.borrowed.update((job_id, name) for name in names_in(own_reports))
        asked, question = analysis_input_of(earlier_reports), analysis_input_of(own_reports)
        if asked or question:
            at = run.at if run.state is RunState.COMPLETED else BEGINNING
            changes.askings[key] = AnalysisUse(asked, question, job_id, run.step_key, at, run.last_event_at)
        marks.replace(_marks(before, earlier_reports), _marks(run, own_reports))
    await db.upsert(runs, rows)
    return changes


async def check_run_owners(db: Transaction, events: Sequence[Event]) -> None:
    """With another team's run id, an event could end that run, take it over or give it a parent."""
    scoped = [(run.key, event.sender) for event in events if event.sender and event.sender.scope for run in event.runs]
    if not scoped:
        return
    owners = {
        key: namespace
        for key, namespace, record in await db.look_up(_with_namespaces, keys={key for key, _ in scoped})
        if msgspec.json.decode(record, type=RunRecord).reported
    }
    for key, sender in scoped:
        if key in owners:
            check_job(sender, owners[key], "A runId in the event is that of a run")


def _with_namespaces(sql: Dialect) -> AnySelect:
    query = select(runs.c.key, jobs.c.namespace, runs.c.record).where(jobs.c.id == runs.c.job_id)
    return query.where(sql.among(runs.c.key, Parameter("keys")))


async def _deployments(db: Transaction, events: Sequence[Event]) -> dict[Key, JobRecord]:
    """The jobs whose earlier runs these events stop."""
    keys = {job.key for event in events for job in event.jobs if job.stops}
    return await load_records(db, job_records, JobRecord, keys)


def _reports(run: RunRecord | None, reports: Mapping[Key, Report]) -> list[Report]:
    return [reports[key] for key in run.report_keys] if run else []


def _marks(run: RunRecord | None, reports: Sequence[Report]) -> set[LifecycleEntry]:
    if run is None or run.ended_at is None or run.state is not RunState.COMPLETED:
        return set()
    origin = run.run_id if len(run.run_id) < INDEXED_LENGTH else run.run_id[:INDEXED_LENGTH] + run.key
    return lifecycle_entries_of(reports, run.ended_at, origin)


def _row(key: Key, job_id: int, run: RunRecord) -> dict[str, object]:
    return {
        "key": key,
        "run_id": run.run_id,
        "job_id": job_id,
        "at": run.at,
        "state": run.state.name,
        "parent_key": run.parent.key if run.parent else None,
        "batch_key": (run.batch and run.batch.key) or None,
        "step_key": run.step_key if run.reported and run.parent else None,
        "report_keys": " ".join(run.report_keys),
        "record": as_text(run),
        "senders": "\n".join(sorted(run.senders)),
    }
