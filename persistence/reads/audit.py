from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, func, select, union_all

from domain.catalog.entities import Asset, AuditEntry, Column
from domain.catalog.ids import column_in, number_of, pack, parts_of, public_id
from domain.instants import Instant
from domain.keys import Key, key_of
from domain.text import storable
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import Row
from persistence.reads.merges import IDS, current_id
from persistence.reads.paging import Listing, ListOwners
from persistence.tables import audits


async def audit_keys(db: Transaction, entity_ids: Collection[str]) -> dict[str, tuple[Key, ...]]:
    """The keys to find each entity's entries by: those of all the ids that have been merged into it."""
    keys = {}
    for given in entity_ids:
        model, column = next((each for each in IDS if parts_of(given, each)), Asset), column_in(given)
        today = current_id(column[0] if column else number_of(given, model), model)
        merged = union_all(*(select(handed_out).where(current == today) for handed_out, current in IDS[model]))
        ids = [
            public_id(Column, number, pack(column[1])) if column else public_id(model, number)
            for number in await db.values(merged)
        ]
        keys[given] = tuple(map(key_of, ids or [storable(given)]))
    return keys


class Place(msgspec.Struct, frozen=True, rename="camel"):
    """Where an entry says that a table or a job stood."""

    system_id: str | None = None
    source_id: str | None = None
    target_id: str | None = None


class Change(NamedTuple):
    entity_id: str
    at: Instant
    before: Place
    # None for a deletion.
    after: Place | None


async def last_changes(db: Transaction, entity_ids: Collection[str], until: Instant) -> list[Change]:
    """The last change to each entity by that time."""
    own = db.among(audits.c.entity_key, set(map(key_of, entity_ids)))
    last = select(func.max(audits.c.id)).where(own, audits.c.at <= until).group_by(audits.c.entity_key)
    return await _changes(db, audits.c.id.in_(last))


async def deletions_of(db: Transaction, entity_ids: Collection[str]) -> list[Change]:
    return await _changes(db, db.among(audits.c.entity_key, set(map(key_of, entity_ids))), audits.c.after_key.is_(None))


async def changed_together(db: Transaction, entity_id: str, at: Instant) -> list[Change]:
    """All that was changed by the edit which deleted this entity at that time. No two edits share a time."""
    # The times have no index. But an edit's entries lie side by side, and that of the deleted entity is the last.
    own = select(func.max(audits.c.id)).where(audits.c.entity_key == key_of(entity_id), audits.c.at == at)
    last = (await db.values(own))[0] or 0
    earlier = select(audits.c.id).where(audits.c.id < last, audits.c.at != at).order_by(audits.c.id.desc()).limit(1)
    (previous,) = await db.values(earlier) or [0]
    return await _changes(db, audits.c.id > previous, audits.c.id <= last)


async def _changes(db: Transaction, *conditions: ColumnElement[bool]) -> list[Change]:
    rows = await db.rows(select(audits).where(*conditions))
    places = await load_blobs(db, {key for row in rows for key in (row.before_key, row.after_key) if key}, Place)
    return [
        Change(row.entity_id, row.at, places.get(row.before_key, Place()), places.get(row.after_key)) for row in rows
    ]


def audit_entries(db: Transaction, _owner: ListOwners, entity_keys: tuple[Key, ...] | None) -> Listing[AuditEntry]:
    query = select(audits)
    if entity_keys is not None:
        query = query.where(db.among(audits.c.entity_key, entity_keys))
    return Listing(query, ("id",), _build, descending=True)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[AuditEntry]:
    return [AuditEntry(row.at, row.actor, row.action, row.entity_id, row.before_key, row.after_key) for row in rows]
