"""Which failed runs still count, where later runs of the same job have completed."""

from collections.abc import Sequence

from domain.history.run_changes import RunVersion
from domain.history.runs import RunState


def unmended(siblings: Sequence[RunVersion]) -> list[RunVersion]:
    """Of one job's runs under one parent, the failed ones that were not tried again with success."""
    completed = [run for run in siblings if run.record.state is RunState.COMPLETED]
    failed = (run for run in siblings if run.record.state is RunState.FAILED)
    return [run for run in failed if not any(_is_retry(later, run) for later in completed)]


def _is_retry(later: RunVersion, failed: RunVersion) -> bool:
    """It began after the failure, and did all that the failed run had named by then."""
    new, old = later.own_report, failed.own_report
    return (
        later.record.at >= (failed.record.ended_at or failed.record.at)
        and later.record.task_index == failed.record.task_index
        and old.inputs <= new.inputs
        and old.outputs.keys() <= new.outputs.keys()
    )
