from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import func, select, union_all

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


async def deletion_times(db: Transaction, entity_ids: Collection[str]) -> dict[str, set[Instant]]:
    deletions = select(*audits.c["entity_id", "at"]).where(audits.c.after_key.is_(None))
    times = defaultdict(set)
    for row in await db.rows(deletions.where(db.among(audits.c.entity_key, set(map(key_of, entity_ids))))):
        times[row.entity_id].add(row.at)
    return times


async def changed_together(db: Transaction, entity_id: str, at: Instant) -> dict[str, tuple[Place, Place]]:
    """All that was changed by the edit which deleted this entity at that time, with its places before and after."""
    # An edit's entries lie side by side, and that of the deleted entity is the last. The times have no index.
    ids = select(func.max(audits.c.id)).where(audits.c.entity_key == key_of(entity_id), audits.c.at == at)
    last = (await db.values(ids))[0] or 0
    earlier = select(audits.c.id).where(audits.c.id < last, audits.c.at != at).order_by(audits.c.id.desc()).limit(1)
    rows = await db.rows(select(audits).where(audits.c.id > sum(await db.values(earlier)), audits.c.id <= last))
    places = await load_blobs(db, {key for row in rows for key in (row.before_key, row.after_key) if key}, Place)
    return {row.entity_id: (places.get(row.before_key, Place()), places.get(row.after_key, Place())) for row in rows}


def audit_entries(db: Transaction, _owner: ListOwners, entity_keys: tuple[Key, ...] | None) -> Listing[AuditEntry]:
    query = select(audits)
    if entity_keys is not None:
        query = query.where(db.among(audits.c.entity_key, entity_keys))
    return Listing(query, ("id",), _build, descending=True)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[AuditEntry]:
    return [AuditEntry(row.at, row.actor, row.action, row.entity_id, row.before_key, row.after_key) for row in rows]
