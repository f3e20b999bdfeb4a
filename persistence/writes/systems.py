"""Each namespace has a system. Those of one data source are one, under the least of their ids."""

from collections.abc import Collection

from sqlalchemy import select

from domain.identity.names import Address
from domain.keys import key_of
from domain.lineage.view import Origin
from persistence.reads.mappings import current_mappings
from persistence.tables import systems
from persistence.transaction import Transaction


async def system_ids(db: Transaction, addresses: Collection[Address]) -> dict[str, int]:
    """By namespace. Those that are new get a system."""
    wanted = {address.namespace: address for address in addresses}
    rows = await db.where(systems.c.key, [*map(key_of, wanted)], *systems.c["namespace", "home_id"])
    ids: dict[str, int] = dict(map(tuple, rows))
    if new := sorted(wanted.keys() - ids.keys()):
        ids.update((namespace, number) for number, namespace in enumerate(new, await db.next_id(systems)))
        await db.insert(systems, [_row(ids[namespace], namespace, ids[namespace], namespace) for namespace in new])
        if any(wanted[namespace].data_source_id for namespace in new):
            await regroup_systems(db)
            return await system_ids(db, addresses)
    return ids


async def regroup_systems(db: Transaction) -> set[str]:
    """Bring the systems in line with the mappings, and return the namespaces whose assets must move."""
    mappings = await current_mappings(db)
    homes: dict[int, int] = {}
    changed, moved = [], set()
    for held in await db.rows(select(systems).where(systems.c.namespace.is_not(None)).order_by(systems.c.id)):
        source = mappings.data_sources.get(mappings.address(held.namespace).data_source_id or 0)
        home_id = homes.setdefault(source.id, held.id) if source else held.id
        row = _row(held.id, held.namespace, home_id, source.name if source else held.namespace)
        if row != held._asdict():
            changed.append(row)
        if home_id != held.home_id:
            moved.add(held.namespace)
    await db.upsert(systems, changed)
    return moved


def _row(system_id: int, namespace: str, home_id: int, name: str) -> dict[str, object]:
    return {
        "id": system_id,
        "key": key_of(namespace),
        "origin": Origin.REAL.name,
        "namespace": namespace,
        "home_id": home_id,
        "name": name,
        "search_text": name.casefold(),
        "deleted": False,
    }
