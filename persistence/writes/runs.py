from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from domain.events.decode import Event, check_links
from domain.history.marks import Mark, marks_of
from domain.history.reports import Report, names_in, unite
from domain.history.runs import RunRecord, RunState
from domain.keys import Key
from domain.limits import Limits
from persistence.blobs import as_text, load_blobs
from persistence.tables import INDEXED_LENGTH, runs
from persistence.transaction import Transaction
from persistence.writes.records import merge_records


@dataclass
class RunChanges:
    # The (job id, step key) of each step that gained, lost or changed a run.
    steps: set[tuple[int, Key]] = field(default_factory=set)
    # The runs that now belong to another job.
    moved: set[Key] = field(default_factory=set)
    # The (job id, name) of names that a run reported under another job's name.
    borrowed: set[tuple[int, Key]] = field(default_factory=set)
    added_marks: set[Mark] = field(default_factory=set)
    removed_marks: set[Mark] = field(default_factory=set)

    @property
    def names(self) -> set[Key]:
        marked = {mark.name for mark in self.added_marks | self.removed_marks}
        return marked | {name for _, name in self.borrowed}


async def save_runs(db: Transaction, events: Sequence[Event], job_ids: Mapping[Key, int], limits: Limits) -> RunChanges:
    news = [run for event in events for run in event.runs]
    merged = await merge_records(db, runs, RunRecord, news)
    before = {key: each.before for key, each in merged.items()}
    reports = {event.report_key: event.report for event in events}
    versions = [*(each.record for each in merged.values()), *filter(None, before.values())]
    reports |= await load_blobs(db, {key for run in versions for key in run.report_keys} - reports.keys(), Report)
    disputed = {run.key for run in news if run.job.key != merged[run.key].record.job.key}

    changes, rows = RunChanges(), []
    for key, each in merged.items():
        run, row = each.record, each.row
        job_id = row.job_id if row and run.job.key not in job_ids else job_ids[run.job.key]
        rows.append(_row(key, job_id, run))
        report = unite(_reports(run, reports))
        check_links(report, limits)
        if row and row.job_id != job_id:
            changes.moved.add(key)
        if row:
            changes.steps.add((row.job_id, row.step_key or ""))
        changes.steps.add((job_id, run.step_key))
        if key in disputed or key in changes.moved:
            changes.borrowed.update((job_id, name) for name in names_in([report]))
        marks, old_marks = _marks(run, reports), _marks(before[key], reports)
        changes.added_marks |= marks - old_marks
        changes.removed_marks |= old_marks - marks
    await db.upsert(runs, rows)
    return changes


def _reports(run: RunRecord, reports: Mapping[Key, Report]) -> list[Report]:
    return [reports[key] for key in run.report_keys]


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
        "step_key": run.step_key if run.reported else None,
        "report_keys": " ".join(run.report_keys),
        "record": as_text(run),
    }
