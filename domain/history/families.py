"""What a run learns from the other runs of its family. That becomes one more of its reports."""

from collections.abc import Iterable, Sequence

from domain.history.reports import Mode, Report, unite


def is_lone_stream(run: Report) -> bool:
    """A stream that only reads. Spark's foreachBatch reports its writes as other runs."""
    return run.mode is Mode.STREAMING and bool(run.inputs) and not run.outputs


def only_writes(run: Report) -> bool:
    return bool(run.written()) and not run.read() and not run.awaits_sql


def from_family(own: Report, children: Iterable[Sequence[Report]], streams: Iterable[Report]) -> Report | None:
    """`children` has each child's reports, oldest child first. `streams` are the lone streams that it ran inside."""
    learnt = Report(is_learnt=True)
    for reports in children if own.written() else ():
        # Leaves out what the child has learnt itself, so that no run's lesson depends on another's.
        child = unite([report for report in reports if not report.is_learnt])
        if child.sql and not child.has_datasets:
            learnt.child_sql += (child.sql,)
        elif child.written() and child.read():
            learnt.read_by_children |= child.read()
            learnt.written_by_children |= child.written().keys()
    feeds = {frozenset(stream.inputs) for stream in streams}
    if len(feeds) == 1 and only_writes(own):
        learnt.inputs = set(*feeds)
    return learnt if learnt != Report(is_learnt=True) else None
