"""Each namespace has a system. Those of one data source or installation are one, under the least of their ids."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select

from domain.catalog.entities import EntityType
from domain.keys import Key, key_of
from domain.lineage.view import Origin
from domain.naming.name_rules import MappingScope
from domain.naming.names import Address
from persistence.database import Transaction
from persistence.reads.mappings import current_mappings
from persistence.record.ids import new_ids
from persistence.record.names import ask_for_remapping
from persistence.record.unindexed import mark_unindexed
from persistence.tables import systems


async def system_ids(db: Transaction, addresses: Collection[Address]) -> dict[str, int]:
    """The id of each namespace's system. A new namespace gets a system."""
    wanted = {address.namespace: address for address in addresses}
    rows = await db.where(systems.c.key, [*map(key_of, wanted)], *systems.c["namespace", "home_id"])
    ids: dict[str, int] = {row.namespace: row.home_id for row in rows}
    if new := sorted(wanted.keys() - ids.keys()):
        numbers = await new_ids(db, systems, [*map(key_of, new)])
        ids |= {namespace: numbers[key_of(namespace)] for namespace in new}
        await db.upsert(systems, [system_row(ids[namespace], key_of(namespace), namespace) for namespace in new])
        if (await current_mappings(db)).installations.known or any(wanted[each].data_source_id for each in new):
            await regroup_systems(db, empty=new)
            return await system_ids(db, addresses)
    return ids


async def regroup_systems(db: Transaction, empty: Collection[str] = ()) -> None:
    """Brings the systems in line with the mappings. Remapping then moves the assets of all but the `empty` ones."""
    mappings = await current_mappings(db)
    homes: dict[int | str, int] = {}
    changed, moved = [], set()
    for held in await db.rows(select(systems).where(systems.c.namespace.is_not(None)).order_by(systems.c.id)):
        address = mappings.address(held.namespace)
        source = mappings.data_sources.get(address.data_source_id or 0)
        home_id = homes.setdefault(source.id if source else address.realm, held.id)
        row = system_row(held.id, held.key, held.namespace, home_id, source.name if source else address.realm)
        if row != held.as_dict():
            changed.append(row)
        if home_id != held.home_id:
            moved.add(held.namespace)
    await db.upsert(systems, changed)
    await mark_unindexed(db, EntityType.SYSTEM, (row["id"] for row in changed))
    await ask_for_remapping(db, MappingScope.DATASET, moved.difference(empty))


def system_row(system_id: int, key: Key, namespace: str, home_id: int = 0, name: str = "") -> dict[str, Any]:
    return {
        "id": system_id,
        "key": key,
        "origin": Origin.REAL.name,
        "namespace": namespace,
        "home_id": home_id or system_id,
        "name": name or namespace,
        "search_text": (name or namespace).casefold(),
        "deleted": False,
    }
