"""dbt's exposures, such as dashboards. Each is an asset, with one job for each schema whose tables it reads.

dbt-ol lists them on the tables that a run has read or built, and says nothing once they are gone.
"""

from typing import NamedTuple

from domain.history.reports import Output, Report
from domain.instants import Instant
from domain.keys import Key

# Followed by a project's name, it is the namespace of that project's exposures.
EXPOSURES = "dbt://"


class Exposure(NamedTuple):
    unique_id: str
    name: str
    type: str | None

    @property
    def namespace(self) -> str:
        return EXPOSURES + (self.unique_id.split(".")[1] if self.unique_id.count(".") > 1 else "dbt")

    @property
    def dataset_type(self) -> str:
        return "MODEL" if (self.type or "").lower() == "ml" else "DASHBOARD"

    def job_name(self, table: str) -> str:
        """The table's schema keeps a developer's build apart from production's, as it does for models."""
        return ".".join(filter(None, [table.rpartition(".")[0], self.unique_id or f"exposure.{self.name}"]))


class Mention(NamedTuple):
    """When a table was first and last said to be read by one exposure, and by the runs of which project."""

    last_at: Instant
    first_at: Instant
    exposure: Key
    project: str = ""

    def merged(self, other: "Mention") -> "Mention":
        return max(self, other)._replace(first_at=min(self.first_at, other.first_at))


class Exposed(NamedTuple):
    job: Key
    exposure: Key
    since: Instant
    # None while it lasts.
    until: Instant | None

    def reports(self, table: Key) -> list[tuple[Instant, Report]]:
        begun = Report(inputs={table}, outputs={self.exposure: Output(declared={table: set()})})
        ended = [] if self.until is None else [(self.until, Report(withdrawn_links={table: self.exposure}))]
        return [(self.since, begun), *ended]
