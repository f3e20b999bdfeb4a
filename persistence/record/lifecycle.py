from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import func, select

from domain.events.event import Event
from domain.history.lifecycle import EntryChanges, Inventory, LifecycleEntry, vanished
from domain.history.listings import lists_outputs
from domain.instants import BEGINNING, FOREVER
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import load_blobs, save_blob
from persistence.tables import inventories, lifecycle_entries


async def save_lifecycle(db: Transaction, changes: EntryChanges, name_ids: Mapping[Key, int]) -> None:
    def rows(changed: set[LifecycleEntry]) -> list[dict[str, object]]:
        return [
            {"name_id": name_ids[name], "effect": int(kind), "at": at, "origin": reported_by, "turn": position}
            for at, reported_by, position, kind, name in changed
        ]

    await db.delete(lifecycle_entries, rows(changes.removed))
    # An event that was pruned may come again.
    await db.insert_new(lifecycle_entries, rows(changes.added))


async def save_inventories(db: Transaction, events: Sequence[Event], job_ids: Mapping[Key, int]) -> EntryChanges:
    """Returns the drops that they add, or take back."""
    by_job, drops = defaultdict(list), EntryChanges()
    for event in events:
        if event.inventory:
            by_job[job_ids[event.jobs[0].key]].append(event.inventory)
    for job_id, news in by_job.items():
        known = await _around(db, job_id, news)
        drops.replace(vanished(known), vanished([*known, *news]))
        rows = [
            {"job_id": job_id, "complete": complete, "at": at, "key": event, "names_key": await save_blob(db, names)}
            | {"lists_outputs": complete and lists_outputs(names)}
            for at, complete, event, names in news
        ]
        await db.insert_new(inventories, rows)
    return drops


async def _around(db: Transaction, job_id: int, news: list[Inventory]) -> list[Inventory]:
    """The stored inventories from the last complete one before the new ones to the first complete one after."""
    own, at = inventories.c.job_id == job_id, inventories.c.at
    first, last = min(news).at, max(news).at
    (end,) = await db.values(select(func.max(at)).where(own, inventories.c.complete))
    if (end is None or end < first) and not any(each.complete for each in news):
        return []
    (since,) = await db.values(
        select(func.coalesce(func.max(at), BEGINNING)).where(own, inventories.c.complete, at < first)
    )
    (until,) = await db.values(
        select(func.coalesce(func.min(at), FOREVER)).where(own, inventories.c.complete, at > last)
    )
    rows = await db.rows(select(inventories).where(own, at.between(since, until)))
    names = await load_blobs(db, {row.names_key for row in rows}, frozenset[Key])
    return [Inventory(row.at, row.complete, row.key, names[row.names_key]) for row in rows]
