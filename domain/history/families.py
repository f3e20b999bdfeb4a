"""What a run learns from the other runs of its family. That becomes one more of its reports."""

from collections.abc import Iterable, Mapping, Sequence

from domain.history.reports import Mode, Report, unite
from domain.history.runs import RunRecord
from domain.instants import Instant
from domain.keys import Key


def is_lone_stream(run: Report) -> bool:
    """A stream that only reads. Spark's foreachBatch reports its writes as other runs."""
    return run.mode is Mode.STREAMING and bool(run.inputs) and not run.outputs


def only_writes(run: Report) -> bool:
    """A MERGE also reads its target."""
    return bool(run.written()) and run.read() <= run.outputs.keys() and not run.awaits_sql


def from_family(own: Report, children: Iterable[Sequence[Report]], streams: Iterable[Report]) -> Report | None:
    """`children` has each child's reports, oldest child first. `streams` are the lone streams that it ran inside."""
    learnt = Report(is_learnt=True)
    for reports in children if own.written() else ():
        # Leaves out what the child has learnt itself, so that no run's lesson depends on another's.
        child = unite([report for report in reports if not report.is_learnt])
        if child.is_outsider:
            continue
        if child.sql and not child.has_datasets:
            learnt.child_sql += (child.sql,)
        elif child.written() and child.read():
            learnt.read_by_children |= child.read()
            learnt.written_by_children |= child.written().keys()
    feeds = {frozenset(stream.inputs) for stream in streams if not stream.is_outsider}
    if len(feeds) == 1 and only_writes(own):
        learnt.inputs = set(*feeds)
    return learnt if learnt != Report(is_learnt=True) else None


def inherited_nominal(run: RunRecord, family: Mapping[Key, RunRecord]) -> Instant | None:
    """A scheduler gives the nominal time to its task, and not to the Spark or dbt runs beneath that."""
    seen = {run.key}
    while run.parent and run.parent.key in family and run.parent.key not in seen:
        run = family[run.parent.key]
        seen.add(run.key)
        if run.nominal:
            return run.nominal[1]
    return None
