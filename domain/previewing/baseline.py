"""What a preview needs to know of today's graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from domain import openlineage
from domain.events.event import Event
from domain.history.analyses import SqlText
from domain.history.names import NameRecord
from domain.identity.columns import SchemaColumn
from domain.keys import Key
from domain.lineage.replay import Flow
from domain.relations import RelationSets
from domain.sql.findings import DatasetName


@dataclass
class StoredJob:
    id: int
    flows: list[Flow] = field(default_factory=list)
    # What its latest run or declaration wrote.
    outputs: set[int] = field(default_factory=set)
    # Its latest SQL as it was written, and the checksum of a job that has none.
    sql: openlineage.Sql | None = None
    checksum: Key | None = None
    # Where that run's SQL came in child runs: their statements, as they are analysed.
    child_queries: list[str] = field(default_factory=list)

    @property
    def query(self) -> str | None:
        return self.sql.query if self.sql else None

    @property
    def views(self) -> Sequence[openlineage.SqlPastView]:
        return self.sql.views if self.sql else ()

    @property
    def routine(self) -> str:
        """The label of the routine that it is, or else empty."""
        return SqlText("", None, routine=self.sql.routine if self.sql else "").label


class Place(NamedTuple):
    # Below zero for an asset that is not known.
    asset_id: int
    # As in `ResolvedName`.
    is_part: bool = False
    is_member: bool = False


class Origins(NamedTuple):
    """Which of some jobs dbt has reported, and which a crawl has, from what a database holds."""

    dbt: set[int]
    crawl: set[int]
    # The name of the view that each of those stands for.
    crawled_views: dict[int, DatasetName]


class Departures(NamedTuple):
    """What inventories no longer list."""

    jobs: set[Key]
    # A job, and a table that it no longer writes.
    outputs: set[tuple[int, int]]
    tables: set[int]
    # Where no inventory came before: the project's tables in other schemas, which may be another target's.
    strays: set[int]


class Baseline(Protocol):
    async def places(self, wanted: Collection[NameRecord]) -> Mapping[Key, Place]: ...

    async def columns(self, asset_ids: Collection[int]) -> Mapping[int, Sequence[SchemaColumn]]: ...

    async def jobs(self, keys: Collection[Key]) -> Mapping[Key, StoredJob]: ...

    async def origins(self, job_ids: Collection[int]) -> Origins: ...

    async def routines(self, label: Key) -> Sequence[SqlText]: ...

    async def departures(self, events: Sequence[Event]) -> Departures: ...

    async def flows_at(self, asset_ids: Collection[int]) -> Sequence[Flow]:
        """Those into these assets and out of them."""

    async def relations(self, of_flows: Collection[Flow]) -> RelationSets: ...
