from dataclasses import dataclass, field

from domain.instants import BEGINNING, Instant
from domain.keys import Key


@dataclass
class Stale:
    """What a change has outdated."""

    # The jobs whose flows must be derived again, each with the time to start from.
    jobs: dict[int, Instant] = field(default_factory=dict)
    # The jobs whose links may now lie between other systems.
    regrouped: set[int] = field(default_factory=set)
    # The assets that may have to be hidden.
    doubted: set[int] = field(default_factory=set)
    # The analyses that must be done again, and the round in which they then are.
    analyses: set[Key] = field(default_factory=set)
    round: int = 0

    def note(self, job_id: int, since: Instant = BEGINNING) -> None:
        self.jobs[job_id] = min(since, self.jobs.get(job_id, since))
