from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from sqlalchemy import select

from domain.events.decode import Event
from domain.events.subjects import check_links
from domain.history.analyses import question_of
from domain.history.jobs import JobRecord
from domain.history.marks import Mark, marks_of
from domain.history.reports import Report, names_in, unite
from domain.history.runs import RunRecord, RunState
from domain.history.steps import Sibling, Step, pool
from domain.instants import BEGINNING
from domain.keys import Key
from domain.limits import Limits
from persistence.blobs import as_text, load_blobs
from persistence.tables import job_records, runs
from persistence.tables.columns import INDEXED_LENGTH
from persistence.transaction import Transaction
from persistence.writes.marks import MarkChanges
from persistence.writes.questions import Asking
from persistence.writes.records import merge_records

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
    # The (job id, name) of names that a run reported under another job's name.
    borrowed: set[tuple[int, Key]] = field(default_factory=set)
    askings: dict[Key, Asking] = field(default_factory=dict)

    def note_step(self, job_id: int, run: RunRecord, own_steps: dict[StepId, Step]) -> None:
        self.job_ids.add(job_id)
        if run.parent:
            self.pools.add((job_id, run.step_key))
        elif run.reported:
            sibling = Sibling(run.at, run.run_id, run.state is RunState.COMPLETED, run.report_keys)
            own_steps[job_id, run.key] = pool([sibling])


async def save_runs(
    db: Transaction, events: Sequence[Event], job_ids: Mapping[Key, int], marks: MarkChanges, limits: Limits
) -> RunChanges:
    news = [run for event in events for run in event.runs]
    deployments = await _deployments(db, events)
    merged = await merge_records(
        db, runs, RunRecord, [*news, *await _runs_of(db, [job_ids[key] for key in deployments])]
    )
    for each in merged.values():
        if deployment := deployments.get(each.record.job.key):
            each.record.stop = deployment.stop_after(each.record.deployed_at)
    before = {key: each.before for key, each in merged.items()}
    reports = {event.subject.report_key: event.report for event in events}
    versions = [*(each.record for each in merged.values()), *filter(None, before.values())]
    reports |= await load_blobs(db, {key for run in versions for key in run.report_keys} - reports.keys(), Report)
    disputed = {run.key for run in news if run.job.key != merged[run.key].record.job.key}

    changes, rows = RunChanges(), []
    for key, each in merged.items():
        run, row = each.record, each.row
        job_id = row.job_id if row and run.job.key not in job_ids else job_ids[run.job.key]
        rows.append(_row(key, job_id, run))
        own_reports = _reports(run, reports)
        if len(own_reports) > 1:
            check_links(unite(own_reports), limits)
        if row and row.job_id != job_id:
            changes.moved.add(key)
        if row and (earlier := before[key]):
            changes.note_step(row.job_id, earlier, changes.old_steps)
        changes.note_step(job_id, run, changes.new_steps)
        if key in disputed or key in changes.moved:
            changes.borrowed.update((job_id, name) for name in names_in(own_reports))
        asked, question = question_of(_reports(before[key], reports)), question_of(own_reports)
        if asked or question:
            at = run.at if run.state is RunState.COMPLETED else BEGINNING
            changes.askings[key] = Asking(asked, question, job_id, run.step_key, at, run.last_event_at)
        marks.replace(_marks(before[key], reports), _marks(run, reports))
    await db.upsert(runs, rows)
    return changes


async def _deployments(db: Transaction, events: Sequence[Event]) -> dict[Key, JobRecord]:
    """The jobs whose earlier runs these events stop."""
    keys = {job.key for event in events for job in event.jobs if job.stops}
    return {row.key: msgspec.json.decode(row.record, type=JobRecord) for row in await db.with_keys(job_records, keys)}


async def _runs_of(db: Transaction, job_ids: Collection[int]) -> list[RunRecord]:
    records = await db.values(select(runs.c.record).where(db.among(runs.c.job_id, job_ids))) if job_ids else []
    return [msgspec.json.decode(text, type=RunRecord) for text in records]


def _reports(run: RunRecord | None, reports: Mapping[Key, Report]) -> list[Report]:
    return [reports[key] for key in run.report_keys] if run else []


def _marks(run: RunRecord | None, reports: Mapping[Key, Report]) -> set[Mark]:
    if run is None or run.ended_at is None or run.state is not RunState.COMPLETED:
        return set()
    origin = run.run_id if len(run.run_id) < INDEXED_LENGTH else run.run_id[:INDEXED_LENGTH] + run.key
    return marks_of(_reports(run, reports), run.ended_at, origin)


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
    }
