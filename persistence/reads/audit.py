from collections.abc import Collection, Sequence

from sqlalchemy import select, union_all

from domain.catalog.entities import Asset, AuditEntry, Column
from domain.catalog.ids import column_in, number_of, pack, parts_of, public_id
from domain.keys import Key, key_of
from domain.text import storable
from persistence.database import Transaction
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


def audit_entries(db: Transaction, _owner: ListOwners, entity_keys: tuple[Key, ...] | None) -> Listing[AuditEntry]:
    query = select(audits)
    if entity_keys is not None:
        query = query.where(db.among(audits.c.entity_key, entity_keys))
    return Listing(query, ("id",), _build, descending=True)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[AuditEntry]:
    return [AuditEntry(row.at, row.actor, row.action, row.entity_id, row.before_key, row.after_key) for row in rows]
