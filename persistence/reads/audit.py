from collections.abc import Collection, Sequence

from sqlalchemy import Subquery, select

from domain.catalog import Asset, AuditEntry, Column
from domain.ids import column_in, number_of, pack, public_id
from domain.keys import Key, key_of
from domain.text import storable
from persistence.reads.assets import current_id
from persistence.reads.paging import Listing
from persistence.tables import audits, names
from persistence.transaction import AnyRow, Transaction


async def audit_keys(db: Transaction, entity_ids: Collection[str]) -> dict[str, tuple[Key, ...]]:
    """An asset's entries, and a column's, may stand under the id of any of the asset's names."""
    keys = {}
    for given in entity_ids:
        column = column_in(given)
        same_asset = names.c.asset_id == current_id(column[0] if column else number_of(given, Asset))
        ids = [
            public_id(Column, name_id, pack(column[1])) if column else public_id(Asset, name_id)
            for name_id in await db.values(select(names.c.id).where(same_asset))
        ]
        keys[given] = tuple(map(key_of, ids or [storable(given)]))
    return keys


def audit_entries(db: Transaction, _owner: Subquery, entity_keys: tuple[Key, ...] | None) -> Listing[AuditEntry]:
    query = select(*audits.c[*AuditEntry._fields], audits.c.id)
    if entity_keys is not None:
        query = query.where(db.among(audits.c.entity_key, entity_keys))
    return Listing(query, ("id",), _build, descending=True)


async def _build(_db: Transaction, rows: Sequence[AnyRow]) -> list[AuditEntry]:
    return [AuditEntry(*row[: len(AuditEntry._fields)]) for row in rows]
