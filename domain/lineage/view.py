from enum import Enum
from typing import NamedTuple

from domain.instants import Instant, now


class Origin(Enum):
    REAL = "REAL"
    VIRTUAL = "VIRTUAL"


class View(NamedTuple):
    """Which lineage to look at. The defaults give today's."""

    as_of: Instant | None = None
    since: Instant | None = None
    seen_since: Instant | None = None
    origin: Origin | None = None
    include_archived: bool = True
    include_stale: bool = True

    @property
    def earliest(self) -> Instant | None:
        """Links that ended by then are left out. None if only today's are shown."""
        return min((time for time in (self.as_of, self.since) if time is not None), default=None)

    @property
    def present(self) -> Instant:
        """The time by which a job is overdue or not."""
        return now() if self.as_of is None else min(self.as_of, now())


TODAY = View()
