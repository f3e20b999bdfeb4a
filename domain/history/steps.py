"""A step is one entry in a job's history: a run, its runs in one go, or a declaration, which has no run."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from domain.instants import BEGINNING, Instant
from domain.keys import Key

# The keys of one run's reports, oldest first.
RunReports = tuple[Key, ...]


class StepEffect(IntEnum):
    """What a step does to its job's earlier links."""

    # A run that has not completed, or has written nothing, ends no links.
    ADDS = 0
    # A completed run ends the other links into the tables that it wrote.
    REPLACES_SOURCES = 1
    # A declaration ends all the other links of its job.
    REPLACES_ALL = 2


class StepContent(NamedTuple):
    effect: StepEffect
    # Its distinct runs, in the order in which they began. The later ones open their links in steps of their own.
    runs: tuple[RunReports, ...]
    # The positions of those that have not completed.
    unfinished: tuple[int, ...] = ()
    # Set if it is the first step of a long go, and is stored with its first run only. It is a digest of the others.
    rest: int | None = None


# A declaration that says nothing, and so ends all its job's links.
RETIREMENT = StepContent(StepEffect.REPLACES_ALL, ())


class Step(NamedTuple):
    at: Instant
    tiebreak: str
    content: StepContent
    # Until when the job was at work. None for a declaration.
    until: Instant | None = None
    # For each of its runs, the time whose schemas the SQL is read against.
    read_at: tuple[Instant, ...] = ()
    # The date that it completed for, if a scheduler gave one.
    nominal: Instant | None = None
    is_backfill: bool = False
    # For a declaration in a group's history, the job that made it.
    member: Key = ""

    @property
    def report_keys(self) -> set[Key]:
        return {key for run in self.content.runs for key in run}

    @property
    def effect(self) -> StepEffect:
        return StepEffect.ADDS if self.is_backfill else self.content.effect

    @property
    def read_times(self) -> tuple[Instant, ...]:
        return self.read_at or (self.at,) * len(self.content.runs)

    def with_runs_of(self, later: Iterable["Step"]) -> "Step":
        """The first step of a long go in full, from the go's later steps in order."""
        kinds: dict[RunReports, Step] = {}
        for step in (self, *later):
            kinds.setdefault(step.content.runs[0], step)
        unfinished = tuple(position for position, step in enumerate(kinds.values()) if step.content.unfinished)
        read_at = tuple(step.read_times[0] for step in kinds.values())
        return self._replace(content=StepContent(self.content.effect, tuple(kinds), unfinished), read_at=read_at)

    def repeats(self, earlier: "Step") -> bool:
        """Whether it says what the earlier step said, and does nothing that the earlier did not."""
        mine, theirs = self.content, earlier.content
        is_same = len(mine.runs) == 1 and mine.runs == theirs.runs and mine.rest is theirs.rest is None
        return is_same and all(own <= other for own, other in zip(self._powers, earlier._powers, strict=True))

    @property
    def _powers(self) -> tuple[int, ...]:
        is_finished = not self.content.unfinished
        return self.effect, is_finished, not self.is_backfill, self.until is not None


def with_backfills(steps: Iterable[Step], latest: Instant = BEGINNING) -> Iterator[Step]:
    """Marks each step that ran for an earlier date than one before it. `latest` is the latest date before them all."""
    for step in steps:
        yield step._replace(is_backfill=step.nominal is not None and step.nominal < latest)
        latest = max(latest, step.nominal or BEGINNING)
