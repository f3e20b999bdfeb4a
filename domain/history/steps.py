"""A step is one entry in a job's history: a run, its runs under one parent, or a declaration, which has no run."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from domain.instants import Instant
from domain.keys import Key


class StepEffect(IntEnum):
    """What a step does to its job's earlier links."""

    # A run that has not completed ends no links.
    ADDS = 0
    # A completed run ends the other links into the tables that it wrote.
    REPLACES_SOURCES = 1
    # A declaration ends all the other links of its job.
    REPLACES_ALL = 2


class StepContent(NamedTuple):
    effect: StepEffect
    # For each distinct run, its reports, oldest first.
    runs: tuple[tuple[Key, ...], ...]

    def repeats(self, earlier: "StepContent") -> bool:
        return self.runs == earlier.runs and self.effect <= earlier.effect


class Step(NamedTuple):
    at: Instant
    tiebreak: str
    content: StepContent

    @property
    def report_keys(self) -> set[Key]:
        return {key for run in self.content.runs for key in run}


class StepRun(NamedTuple):
    at: Instant
    run_id: str
    completed: bool
    reports: tuple[Key, ...]


def step_of_runs(siblings: Sequence[StepRun]) -> Step:
    effect = StepEffect.REPLACES_SOURCES if all(run.completed for run in siblings) else StepEffect.ADDS
    return Step(
        min(run.at for run in siblings),
        min(run.run_id for run in siblings),
        StepContent(effect, tuple(sorted({run.reports for run in siblings}))),
    )
