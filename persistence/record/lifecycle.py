from collections.abc import Mapping

from domain.history.lifecycle import EntryChanges, LifecycleEntry
from domain.keys import Key
from persistence.database import Transaction
from persistence.tables import lifecycle_entries


async def save_lifecycle(db: Transaction, changes: EntryChanges, name_ids: Mapping[Key, int]) -> None:
    def rows(changed: set[LifecycleEntry]) -> list[dict[str, object]]:
        return [
            {"name_id": name_ids[name], "effect": int(kind), "at": at, "origin": reported_by, "turn": position}
            for at, reported_by, position, kind, name in changed
        ]

    await db.delete(lifecycle_entries, rows(changes.removed))
    # An event that was pruned may come again.
    await db.insert_new(lifecycle_entries, rows(changes.added))
