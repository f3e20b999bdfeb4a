"""Which runs count as one."""

from collections import defaultdict
from copy import copy
from datetime import datetime, timedelta


class Go:
    """Runs of one job under one parent, or a run or a declaration alone."""

    def __init__(self, runs):
        self.job, self.start, self.id = runs[0].job, runs[0].start, min(run.id for run in runs)
        self.last = max(run.last for run in runs)
        self.still_streams = any(run.streams and not run.end for run in runs)
        self.completed = all(run.completed or was_retried(run, runs) for run in runs)
        kinds = defaultdict(list)
        for run in runs:
            kinds[run.content].append(run)
        counted = [run for like in kinds.values() for run in first_and_last(like)]
        self.runs = sorted(counted, key=lambda run: run.start)

    def nominal(self, run):
        """The first run stands for the whole go."""
        runs = self.runs if run is self.runs[0] else [run]
        return max((each.nominal for each in runs if each.completed), default="")


def was_retried(run, siblings):
    return run.state == "FAILED" and run.written() and any(each.completed and run.last < each.last for each in siblings)


def first_and_last(like):
    """Of runs that say the same, these two count, each with what any of them achieved."""
    for start in sorted({like[0].start, like[-1].start}):
        run = copy(max(like, key=lambda each: each.completed))
        run.start, run.last, run.nominal = start, max(each.last for each in like), max(each.nominal for each in like)
        yield run


def goes_of(runs):
    goes, latest = [], {}
    for run in runs:
        is_dbt = run.job_type.get("integration") == "DBT"
        go = latest.get((run.job, run.parent, is_dbt)) if run.parent else None
        if not go or (not is_dbt and (hours(go[0], run) >= 24 or hours(go[-1], run) > 12)):
            go = latest[run.job, run.parent, is_dbt] = []
            goes.append(go)
        go.append(run)
    return sorted(map(Go, goes), key=lambda go: (go.start, go.id))


def hours(earlier, later):
    """Between the starts of two runs, by the clock."""
    first, second = (datetime.fromisoformat(run.start).replace(minute=0, second=0) for run in (earlier, later))
    return (second - first) / timedelta(hours=1)
