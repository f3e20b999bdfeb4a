"""What follows when events add to runs: their steps, lifecycle entries and analyses change."""

from dataclasses import dataclass, field
from typing import NamedTuple

from domain.history.analyses import AnalysisUse, analysis_input_of
from domain.history.lifecycle import EntryChanges, LifecycleEntry, lifecycle_entries_of
from domain.history.reports import Report, names_in
from domain.history.runs import RunRecord, RunState
from domain.history.steps import Step, StepRun, step_of_runs
from domain.instants import BEGINNING
from domain.keys import Key

# A job's id and a step's key.
StepId = tuple[int, Key]
# A longer run id is cut and given its key, so that an index can hold it. Stored entries depend on this number.
_LONGEST_RUN_ID = 200


class RunVersion(NamedTuple):
    job_id: int
    record: RunRecord
    reports: list[Report]

    def lifecycle_entries(self) -> set[LifecycleEntry]:
        run = self.record
        if run.ended_at is None or run.state is not RunState.COMPLETED:
            return set()
        run_id = run.run_id if len(run.run_id) < _LONGEST_RUN_ID else run.run_id[:_LONGEST_RUN_ID] + run.key
        return lifecycle_entries_of(self.reports, run.ended_at, run_id)


@dataclass
class RunChanges:
    job_ids: set[int] = field(default_factory=set)
    # The steps of the runs without a parent, before and after.
    old_steps: dict[StepId, Step] = field(default_factory=dict)
    new_steps: dict[StepId, Step] = field(default_factory=dict)
    # The steps that runs share with their siblings. These must be worked out from all the siblings.
    shared_steps: set[StepId] = field(default_factory=set)
    # The runs that are new, or that now belong to another job.
    new_or_moved: set[Key] = field(default_factory=set)
    # (job id, name): a run of this job has the name from an event that was sent under another job.
    borrowed_names: set[tuple[int, Key]] = field(default_factory=set)
    analysis_uses: dict[Key, AnalysisUse] = field(default_factory=dict)
    lifecycle: EntryChanges = field(default_factory=EntryChanges)

    def add(self, key: Key, before: RunVersion | None, after: RunVersion, *, names_other_job: bool) -> None:
        """`names_other_job`: one of the new events gives the run another job than the one that it ends up with."""
        run, job_id = after.record, after.job_id
        if before:
            self._add_step(key, before, self.old_steps)
        self._add_step(key, after, self.new_steps)
        has_moved = before is not None and before.job_id != job_id
        if has_moved or not before:
            self.new_or_moved.add(key)
        if has_moved or names_other_job:
            self.borrowed_names.update((job_id, name) for name in names_in(after.reports))
        old_input, new_input = before and analysis_input_of(before.reports), analysis_input_of(after.reports)
        if old_input or new_input:
            at = run.at if run.state is RunState.COMPLETED else BEGINNING
            self.analysis_uses[key] = AnalysisUse(old_input, new_input, job_id, run.step_key, at, run.last_event_at)
        self.lifecycle.replace(before.lifecycle_entries() if before else set(), after.lifecycle_entries())

    def _add_step(self, key: Key, version: RunVersion, steps: dict[StepId, Step]) -> None:
        run = version.record
        self.job_ids.add(version.job_id)
        if run.parent:
            self.shared_steps.add((version.job_id, run.step_key))
        elif run.reported:
            alone = StepRun(run.at, run.run_id, run.state is RunState.COMPLETED, run.report_keys)
            steps[version.job_id, key] = step_of_runs([alone])
