from collections.abc import Iterable
from dataclasses import dataclass, field

from domain.instants import BEGINNING, Instant
from domain.keys import Key


@dataclass(frozen=True)
class Stale:
    """What a change has outdated."""

    # The jobs whose flows must be derived again, each with the time to start from.
    jobs: dict[int, Instant] = field(default_factory=dict)
    # The jobs whose links may now lie between other systems.
    to_sum_up: set[int] = field(default_factory=set)
    # The unconfirmed assets that may have to be hidden or shown.
    unconfirmed: set[int] = field(default_factory=set)
    # The analyses of SQL that depend on a schema that has changed.
    analyses: set[Key] = field(default_factory=set)
    # The assets that were archived or restored.
    archived: set[int] = field(default_factory=set)
    # Some asset has lost all its names to another, and goes with its last flow.
    has_merged: bool = False

    @staticmethod
    def of_jobs(starts: Iterable[tuple[int, Instant]]) -> "Stale":
        """Each job from the earliest of its times."""
        return Stale(dict(sorted(starts, reverse=True)))

    @staticmethod
    def of_whole_jobs(job_ids: Iterable[int]) -> "Stale":
        return Stale(dict.fromkeys(job_ids, BEGINNING))

    def __or__(self, other: "Stale") -> "Stale":
        return Stale(
            Stale.of_jobs([*self.jobs.items(), *other.jobs.items()]).jobs,
            self.to_sum_up | other.to_sum_up,
            self.unconfirmed | other.unconfirmed,
            self.analyses | other.analyses,
            self.archived | other.archived,
            self.has_merged or other.has_merged,
        )
