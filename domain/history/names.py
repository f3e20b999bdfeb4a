from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import msgspec

from domain.history.exposures import Exposed, Mention
from domain.history.facts import Fact, Facts, greatest, keep_greatest
from domain.instants import BEGINNING, FOREVER, HOUR, Instant
from domain.keys import Key, key_of
from domain.naming.names import NormalName, address_of

# The first and the last of some reports that followed each other closely.
Stretch = tuple[Instant, Instant]
# A daily job's reports make one stretch, so its record does not grow.
LONGEST_PAUSE = 26 * HOUR
# A stored record with this many symlinks or more may have earlier ones, which are stored beside it.
KEPT_SYMLINKS = 20


@lru_cache(maxsize=5_000)
def name_key(namespace: str, name: str, scope: Key = "") -> Key:
    return key_of(namespace, name, scope)


class NameHint(IntEnum):
    """What events have implied about a name, beyond its technology."""

    NONE = 0
    LOCATION = 1
    PARTITIONED = 2
    TABLE = 3


class Contents(IntEnum):
    """What a path holds that could be the location of a query's results. The highest wins."""

    UNSTATED = 0
    QUERY_RESULTS = 1
    DATA = 2


class Certainty(IntEnum):
    """Whether a name is a real dataset. The highest wins: REPORTED by any event, CERTAIN by a dataset event or DDL."""

    REPORTED = 0
    # Named only beside SQL, where it may be a CTE or a temporary table. It is hidden unless some flow has it.
    UNCONFIRMED = 1
    CERTAIN = 2


class SelectList(NamedTuple):
    """One list of columns, and the completed runs in a row whose SQL gave it to a table."""

    # When the latest of them began. The order of the fields makes that the greatest list.
    last_at: Instant
    first_at: Instant
    # When the first of them ended.
    known_at: Instant
    # Empty where the runs rebuilt the table with columns that are not known.
    key: Key
    # The SQL spells it out, so it rests on no other schema.
    is_literal: bool


class FromSql(NamedTuple):
    """What the current analyses of SQL say of a name."""

    # The latest of `select_lists`.
    select_list: Fact | None = None
    true_spelling: Key | None = None
    select_lists: tuple[SelectList, ...] = ()
    # The end of the latest completed run whose SQL dropped it, and of the latest that wrote it unlisted.
    dropped_at: Instant = BEGINNING
    written_at: Instant = BEGINNING


class Sighting(NamedTuple):
    at: Instant
    # Named only inside another dataset's facet.
    indirect: bool


class NameRecord(msgspec.Struct, omit_defaults=True):
    """All that events have said under one spelling of a dataset's name."""

    namespace: str
    name: str
    first_seen: Sighting
    # The job that a job-local name belongs to.
    scope: Key = ""
    hint: NameHint = NameHint.NONE
    certainty: Certainty = msgspec.field(default=Certainty.REPORTED, name="standing")
    facets: Facts = {}
    # The latest schema of each slot, and when the slot was reported, if more than once.
    schemas: Facts = {}
    schema_times: dict[str, list[Stretch]] = {}
    dataset_type: tuple[Instant, str] | None = None
    folder: tuple[Instant, bool] | None = None
    symlinks: dict[Key, Instant] = {}
    symlinks_deleted_at: Instant = BEGINNING
    # Replaced and not merged, since a later analysis can take it back.
    from_sql: FromSql | None = None
    # Set on a copy of another name's spelling, which only keeps the id of a forgotten or blanked name alive.
    only_id: bool = False
    # The last dataset event that gave its lineage as a view's, and the first that called it a table and gave none.
    view_until: Instant = BEGINNING
    table_since: Instant = FOREVER
    contents: Contents = Contents.UNSTATED
    # It has a date or the like that is no partition, as a table's location may.
    is_dated_location: bool = False
    # dbt's exposures by their jobs, and when each project's runs last listed all of its own.
    exposures: dict[Key, Mention] = {}
    exposures_listed: dict[str, Instant] = {}

    @property
    def key(self) -> Key:
        return name_key(self.namespace, self.name, self.scope)

    @property
    def normal(self) -> NormalName:
        """Its normal form by the built-in rules, without users' mappings."""
        return address_of(self.namespace).normalise(self.name, keeps_date=self.keeps_date)

    @property
    def declared_folder(self) -> bool:
        return self.folder is not None and self.folder[1]

    @property
    def keeps_date(self) -> bool:
        return self.is_dated_location or self.declared_folder

    @property
    def true_spelling(self) -> Key | None:
        return self.from_sql and self.from_sql.true_spelling

    @property
    def view_replaced_at(self) -> Instant | None:
        """When a table took the place of the view of this name, if it is a table now."""
        is_table = self.dataset_type and self.dataset_type[1] == "TABLE" and self.dataset_type[0] > self.view_until
        if not is_table or self.view_until == BEGINNING or self.table_since == FOREVER:
            return None
        return max(self.table_since, self.view_until + 1)

    @property
    def exposed(self) -> list[Exposed]:
        """One that a later list left out has ended just after its last mention, which holds in any order of events."""
        return [
            Exposed(job, exposure, first, last + 1 if last < self.exposures_listed.get(project, last) else None)
            for job, (last, first, exposure, project) in sorted(self.exposures.items())
        ]

    def stretches(self, slot: str) -> list[Stretch]:
        fact = self.schemas.get(slot)
        return self.schema_times.get(slot) or ([(fact.at, fact.at)] if fact else [])

    def merge(self, other: "NameRecord") -> None:
        self.first_seen = min(self.first_seen, other.first_seen)
        self.hint = max(self.hint, other.hint)
        self.certainty = max(self.certainty, other.certainty)
        for slot, fact in other.schemas.items():
            stretches = _joined(self.stretches(slot) + other.stretches(slot))
            self.schemas[slot] = max(self.schemas.get(slot, fact), fact)
            if stretches[0][0] < stretches[-1][1]:
                self.schema_times[slot] = stretches
        self.is_dated_location |= other.is_dated_location
        self.contents = max(self.contents, other.contents)
        self.view_until = max(self.view_until, other.view_until)
        self.table_since = min(self.table_since, other.table_since)
        keep_greatest(self.facets, other.facets)
        keep_greatest(self.symlinks, other.symlinks)
        keep_greatest(self.exposures_listed, other.exposures_listed)
        for job, mention in other.exposures.items():
            self.exposures[job] = self.exposures.get(job, mention).merged(mention)
        self.dataset_type = greatest(self.dataset_type, other.dataset_type)
        self.folder = greatest(self.folder, other.folder)
        self.symlinks_deleted_at = max(self.symlinks_deleted_at, other.symlinks_deleted_at)


def _joined(stretches: list[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for first, last in sorted(stretches):
        if joined and first - joined[-1][1] <= LONGEST_PAUSE:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined
