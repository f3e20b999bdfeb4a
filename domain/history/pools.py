"""A pool is one job's runs under one parent run. It is cut into goes, and the runs of a go count as one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from domain.history.runs import WORKFLOW, RunState
from domain.history.steps import RunReports, Step, StepContent, StepEffect
from domain.instants import BEGINNING, HOUR, Instant
from domain.keys import Key, key_of

# A streaming application or a SQL server may be one parent run for years. These two limits cut its pools into goes.
_HOURS_OF_A_GO = 24
_HOURS_BETWEEN_GOES = 12
# What `go_key` adds to the pool's key.
GO_SUFFIX_LENGTH = 17
# A go with more distinct runs is long. Its first step then leaves them to be read from its later ones.
MOST_RUNS_STORED = 50


class StepRun(NamedTuple):
    """A run, or several that are alike and began in the same hour."""

    at: Instant
    run_id: str
    state: RunState
    reports: RunReports
    writes: bool
    until: Instant
    read_at: Instant
    nominal: Instant | None
    # When the last of them began.
    last_start: Instant

    @property
    def completed(self) -> bool:
        return self.state is RunState.COMPLETED


def step_of_runs(runs: Sequence[StepRun]) -> Step:
    distinct = _distinct(runs)
    last_success = max((run.until for run in runs if run.completed), default=BEGINNING)
    # A failure that named its outputs, and that a success followed, was most likely tried again.
    retried = (run.state is not RunState.RUNNING and run.writes and run.until < last_success for run in runs)
    completed = all(run.completed or is_retried for run, is_retried in zip(runs, retried, strict=True))
    effect = StepEffect.REPLACES_SOURCES if completed and any(run.writes for run in runs) else StepEffect.ADDS
    unfinished = tuple(position for position, run in enumerate(distinct) if not run.completed)
    return Step(
        distinct[0].at,
        min(run.run_id for run in runs),
        StepContent(effect, tuple(run.reports for run in distinct), unfinished),
        max(run.until for run in runs),
        tuple(run.read_at for run in distinct),
        max((run.nominal for run in distinct if run.completed and run.nominal is not None), default=None),
    )


def steps_of_pool(pool: Key, runs: Iterable[StepRun]) -> Iterator[tuple[Key, Step]]:
    """Each step with its key. The first of the runs must begin a go."""
    for go in goes_of(pool, sorted(runs, key=lambda run: run[:2])):
        first = step_of_runs(go)
        key = go_key(pool, first.at)
        later = dict(later_steps(key, first, go))
        yield key, _abridged(first, later) if len(first.content.runs) > MOST_RUNS_STORED else first
        yield from later.items()


def later_steps(key: Key, first: Step, runs: Sequence[StepRun]) -> Iterator[tuple[Key, Step]]:
    """The steps that follow a go's first, for its runs from any one on."""
    distinct = _distinct(runs)
    kinds = [(key_of_kind(key, run.reports), run) for run in distinct if run.reports != first.content.runs[0]]
    # The last run of each kind counts again, since a run outside the go may have ended its links meanwhile.
    repeats = [
        (f"{key_of_kind(key, run.reports)}-", run._replace(at=run.last_start))
        for run in distinct
        if run.last_start > run.at
    ]
    later = sorted([*kinds, *repeats], key=lambda each: each[1][:2])
    # Its job is at work until the go ends. Each step says so only up to the next, so that a new run changes few.
    ends = [*(run.at for _, run in later[1:]), max(run.until for run in runs)]
    for (own_key, run), end in zip(later, ends, strict=False):
        content = StepContent(StepEffect.ADDS, (run.reports,), () if run.completed else (0,))
        times = max(run.until, end), (run.read_at,), run.nominal if run.completed else None
        yield own_key, Step(run.at, f"{first.tiebreak} {run.run_id}", content, *times)


def _abridged(first: Step, later: Mapping[Key, Step]) -> Step:
    effect, runs, unfinished, _ = first.content
    content = StepContent(effect, runs[:1], (0,) if 0 in unfinished else (), digest_of(later))
    return first._replace(content=content, read_at=first.read_at[:1])


def digest_of(later: Mapping[Key, Step]) -> int:
    """A sum, so that some of the steps can be exchanged without the others."""
    return sum(int(key_of(step.content)[:10], 16) for key, step in later.items() if not key.endswith("-"))


def key_of_kind(go: Key, reports: RunReports) -> Key:
    """The key of the later step for the first run with these reports."""
    return f"{go}.{key_of(reports)}"


def go_key(pool: Key, at: Instant) -> Key:
    """The key of a go's first step. The keys of a pool's steps sort by the time of their go."""
    return f"{pool}.{at - BEGINNING:016x}"


def is_first_of_go(key: Key) -> bool:
    """Each later step adds one more part to the first's key."""
    return key.count(".") < 2


def earliest_go(pool: Key, at: Instant) -> Instant:
    """No go that began before this can take in a run of that time."""
    return BEGINNING if pool.startswith(WORKFLOW) else (at // HOUR - _HOURS_OF_A_GO) * HOUR


def goes_of(pool: Key, runs: Sequence[StepRun], began: Instant | None = None) -> Iterator[list[StepRun]]:
    """`began` is the start of the first run's go, if that is earlier."""
    go: list[StepRun] = []
    for hour, starting in groupby(runs, lambda run: run.at // HOUR):
        start = go[0].at if go and began is None else began
        is_long = start is not None and hour - start // HOUR >= _HOURS_OF_A_GO
        if go and (is_long or hour - go[-1].at // HOUR > _HOURS_BETWEEN_GOES) and not pool.startswith(WORKFLOW):
            yield go
            go, began = [], None
        go += starting
    if go:
        yield go


def _distinct(runs: Sequence[StepRun]) -> list[StepRun]:
    """One run for each list of reports, which has completed if any of its kind has."""
    found: dict[RunReports, StepRun] = {}
    for run in runs:
        first = found.setdefault(run.reports, run)
        found[run.reports] = first._replace(
            state=run.state if run.completed else first.state,
            last_start=max(first.last_start, run.last_start),
            read_at=max(first.read_at, run.read_at),
            nominal=max((each.nominal for each in (first, run) if each.nominal is not None), default=None),
        )
    return list(found.values())
