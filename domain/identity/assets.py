"""What a set of names amounts to: the name shown, the kind of asset, and whether it still exists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from domain.history.marks import Effect, Mark
from domain.history.names import Hint
from domain.identity.columns import schemas_in_force
from domain.identity.components import Component, Name
from domain.identity.technologies import TechnologyKind
from domain.instants import BEGINNING, Instant
from domain.keys import Key


class AssetKind(Enum):
    TABLE = "TABLE"
    VIEW = "VIEW"
    FILE = "FILE"
    FOLDER = "FOLDER"
    TOPIC = "TOPIC"
    OTHER = "OTHER"


_KIND_BY_DATASET_TYPE = {
    **AssetKind.__members__,
    "STREAM": AssetKind.TOPIC,
    "MATERIALIZED_VIEW": AssetKind.VIEW,
    "MODEL": AssetKind.OTHER,
}
_STORED_KINDS = (AssetKind.FILE, AssetKind.FOLDER)
_KIND_BY_TECHNOLOGY = {TechnologyKind.DATABASE: AssetKind.TABLE, TechnologyKind.MESSAGING: AssetKind.TOPIC}


@dataclass
class Outline:
    shown: Name
    kind: AssetKind
    archived_at: Instant | None
    schemas: list[Key]


def outline(component: Component, marks: Sequence[Mark]) -> Outline:
    """`marks` needs every drop and rename of the names, but only each one's latest write."""
    names = {name.key: name for name in component.names}
    files = {key for key, name in names.items() if _is_within_folder(name, component)}
    marks = sorted(mark for mark in marks if mark.effect is not Effect.DROPPED or mark.name not in files)
    last_effects = {_table(names[mark.name]): mark.effect for mark in marks}
    dropped_tables = {table for table, effect in last_effects.items() if table and effect is Effect.DROPPED}
    renamed_at = {mark.name: mark.at for mark in marks if mark.effect is Effect.RENAMED}

    def preference(name: Name) -> tuple[object, ...]:
        return (
            _is_path(name),
            name.key in files,
            _table(name) in dropped_tables,
            -renamed_at.get(name.key, BEGINNING),
            # Spark names a table under its warehouse folder when it knows no metastore.
            name.normal.address.kind is TechnologyKind.STORAGE,
            name.record.first_seen,
            name.record.namespace,
            name.record.name,
        )

    shown = min(component.names, key=preference)
    return Outline(
        shown,
        _kind(shown, component),
        _archived_at(names, marks),
        schemas_in_force(name.record.schemas for name in component.names),
    )


def removed_at(kind: AssetKind, archived_at: Instant | None) -> Instant | None:
    """When a delivery was taken away. From then on, no run ends its links."""
    return archived_at if kind in _STORED_KINDS else None


def _archived_at(names: dict[Key, Name], marks: Sequence[Mark]) -> Instant | None:
    """The drop, since the last write, that took away the storage itself or the last table over it."""
    tables = {_table(name) for name in names.values()} - {None}
    archived_at = None
    for mark in marks:
        table = _table(names[mark.name])
        if mark.effect is not Effect.DROPPED:
            archived_at = None
            tables |= {table} - {None}
            continue
        tables.discard(table)
        if archived_at is None and (table is None or not tables):
            archived_at = mark.at
    return archived_at


def _is_path(name: Name) -> bool:
    if name.record.hint is not Hint.NONE:
        return name.record.hint is not Hint.TABLE
    return name.normal.address.kind is TechnologyKind.STORAGE


def _is_within_folder(name: Name, component: Component) -> bool:
    return component.folder is not None and component.folder in name.normal.folders()


def _table(name: Name) -> str | None:
    """Catalogs spell one table `db.t`, `catalog.db.t` or `table/db/t`; a path names none."""
    return None if _is_path(name) else ".".join(re.split("[./]", name.normal.name.lower())[-2:])


def _kind(shown: Name, component: Component) -> AssetKind:
    is_path = _is_path(shown)
    if is_path and component.folder:
        return AssetKind.FOLDER
    stated = max(filter(None, (name.record.dataset_type for name in component.names)), default=None)
    kind = _KIND_BY_DATASET_TYPE.get(stated[1]) if stated else None
    over_storage = not is_path and any(map(_is_path, component.names))
    # What was said of a table's storage does not make the table a file.
    if kind and not (over_storage and kind in _STORED_KINDS):
        return kind
    if is_path:
        partitioned = any(name.record.hint is Hint.PARTITIONED for name in component.names)
        return AssetKind.FOLDER if partitioned else AssetKind.FILE
    is_table = over_storage or shown.record.hint is Hint.TABLE
    return _KIND_BY_TECHNOLOGY.get(shown.normal.address.kind, AssetKind.TABLE if is_table else AssetKind.OTHER)
