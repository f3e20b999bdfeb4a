from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import msgspec

from domain.history.facts import Fact, Facts, greatest, keep_greatest
from domain.instants import BEGINNING, Instant
from domain.keys import Key, key_of
from domain.naming.names import NormalName, normalise


@lru_cache(maxsize=5_000)
def name_key(namespace: str, name: str, scope: Key = "") -> Key:
    return key_of(namespace, name, scope)


class NameHint(IntEnum):
    """What events have implied about a name, beyond its technology."""

    NONE = 0
    LOCATION = 1
    PARTITIONED = 2
    TABLE = 3


class Certainty(IntEnum):
    """Whether a name is a real dataset. The highest wins: REPORTED by any event, CERTAIN by a dataset event or DDL."""

    REPORTED = 0
    # Named only beside SQL, where it may be a CTE or a temporary table. It is hidden unless some flow has it.
    UNCONFIRMED = 1
    CERTAIN = 2


class FromSql(NamedTuple):
    """What the current analyses of SQL say of a name."""

    select_list: Fact | None = None
    true_spelling: Key | None = None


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
    schemas: Facts = {}
    dataset_type: tuple[Instant, str] | None = None
    folder: tuple[Instant, bool] | None = None
    symlinks: dict[Key, Instant] = {}
    symlinks_deleted_at: Instant = BEGINNING
    # Replaced and not merged, since a later analysis can take it back.
    from_sql: FromSql | None = None
    # Set on a copy of another name's spelling, which only keeps the id of a forgotten or blanked name alive.
    only_id: bool = False

    @property
    def key(self) -> Key:
        return name_key(self.namespace, self.name, self.scope)

    @property
    def normal(self) -> NormalName:
        """Its normal form by the built-in rules, without users' mappings."""
        return normalise(self.namespace, self.name)

    @property
    def declared_folder(self) -> bool:
        return self.folder is not None and self.folder[1]

    @property
    def true_spelling(self) -> Key | None:
        return self.from_sql and self.from_sql.true_spelling

    def merge(self, other: "NameRecord") -> None:
        self.first_seen = min(self.first_seen, other.first_seen)
        self.hint = max(self.hint, other.hint)
        self.certainty = max(self.certainty, other.certainty)
        keep_greatest(self.schemas, other.schemas)
        keep_greatest(self.facets, other.facets)
        keep_greatest(self.symlinks, other.symlinks)
        self.dataset_type = greatest(self.dataset_type, other.dataset_type)
        self.folder = greatest(self.folder, other.folder)
        self.symlinks_deleted_at = max(self.symlinks_deleted_at, other.symlinks_deleted_at)
