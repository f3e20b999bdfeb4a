"""What a preview needs to know of today's graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from domain.events.event import Event
from domain.history.analyses import SqlText
from domain.history.names import NameRecord
from domain.identity.columns import SchemaColumn
from domain.keys import Key
from domain.lineage.replay import Flow
from domain.relations import RelationSets


@dataclass
class StoredJob:
    id: int
    flows: list[Flow] = field(default_factory=list)
    # What its latest run or declaration wrote.
    outputs: set[int] = field(default_factory=set)
    # Its latest SQL as it was written, and the checksum of a job that has none.
    query: str | None = None
    checksum: Key | None = None
    # Where that run's SQL came in child runs: their statements, as they are analysed.
    child_queries: list[str] = field(default_factory=list)


class Departures(NamedTuple):
    """What inventories no longer list."""

    jobs: set[int]
    # A job, and a table that it no longer writes.
    outputs: set[tuple[int, int]]
    tables: set[int]


class Baseline(Protocol):
    async def asset_ids(self, wanted: Collection[NameRecord]) -> Mapping[Key, int]:
        """Below zero for an asset that is not known."""

    async def columns(self, asset_ids: Collection[int]) -> Mapping[int, Sequence[SchemaColumn]]:
        """Each one's schema, and no entry for an asset that is archived."""

    async def jobs(self, keys: Collection[Key]) -> Mapping[Key, StoredJob]: ...

    async def dbt_jobs(self, job_ids: Collection[int]) -> set[int]: ...

    async def routines(self, label: Key) -> Sequence[SqlText]: ...

    async def departures(self, events: Sequence[Event]) -> Departures: ...

    async def flows_of(self, job_ids: Collection[int]) -> Sequence[Flow]: ...

    async def flows_at(self, asset_ids: Collection[int]) -> Sequence[Flow]:
        """Those into these assets and out of them."""

    async def relations(self, of_flows: Collection[Flow]) -> RelationSets: ...
