"""A step is one entry in a job's history: a run, sibling runs under one parent, or a declaration."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from domain.instants import Instant
from domain.keys import Key


class Force(IntEnum):
    """What a step may do to the links before it."""

    ADDS = 0
    COMPLETES = 1
    DECLARES = 2


class Content(NamedTuple):
    force: Force
    # For each distinct run, its reports, oldest first.
    runs: tuple[tuple[Key, ...], ...]

    def is_echo_of(self, earlier: "Content") -> bool:
        return self.runs == earlier.runs and self.force <= earlier.force


class Step(NamedTuple):
    at: Instant
    tiebreak: str
    content: Content

    @property
    def report_keys(self) -> set[Key]:
        return {key for run in self.content.runs for key in run}


class Sibling(NamedTuple):
    at: Instant
    run_id: str
    completed: bool
    reports: tuple[Key, ...]


def pool(siblings: Sequence[Sibling]) -> Step:
    force = Force.COMPLETES if all(run.completed for run in siblings) else Force.ADDS
    return Step(
        min(run.at for run in siblings),
        min(run.run_id for run in siblings),
        Content(force, tuple(sorted({run.reports for run in siblings}))),
    )
