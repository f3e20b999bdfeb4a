"""How much work a replay is, so that one transaction takes on only so much. A repeated step is the unit."""

from collections.abc import Iterable

from domain.history.steps import Step
from domain.instants import FOREVER, Instant

_OF_A_JOB, _OF_NEW_CONTENT = 10, 10


def effort_of(step_count: int, content_count: int) -> int:
    """Of one job, with so many steps, which say so many different things."""
    return _OF_A_JOB + step_count + _OF_NEW_CONTENT * content_count


def reach_of(histories: Iterable[Iterable[Step]], room: int) -> tuple[Instant, int]:
    """The time before which all these jobs' steps can be replayed, and the effort. That is one instant at least."""
    numbered = [(step, number) for number, steps in enumerate(histories) for step in steps]
    numbered.sort(key=lambda each: each[0].at)
    # The first step cannot be put off. If it is a go's, the go's later steps then cost little.
    effort, jobs, seen = 0, set[int](), {run for step, _ in numbered[:1] for run in step.content.runs}
    for step, number in numbered:
        effort += 1 + _OF_A_JOB * (number not in jobs) + _OF_NEW_CONTENT * len(set(step.content.runs) - seen)
        jobs.add(number)
        seen.update(step.content.runs)
        if effort > room:
            return step.at + 1, effort
    return FOREVER, effort
