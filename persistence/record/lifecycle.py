from collections.abc import Mapping
from dataclasses import dataclass, field

from domain.history.lifecycle import LifecycleEntry
from domain.keys import Key
from persistence.database.transaction import Transaction
from persistence.tables import marks


@dataclass
class MarkChanges:
    added: set[LifecycleEntry] = field(default_factory=set)
    removed: set[LifecycleEntry] = field(default_factory=set)

    @property
    def names(self) -> set[Key]:
        return {mark.name for mark in self.added | self.removed}

    def replace(self, old: set[LifecycleEntry], new: set[LifecycleEntry]) -> None:
        self.added |= new - old
        self.removed |= old - new


async def save_marks(db: Transaction, changes: MarkChanges, name_ids: Mapping[Key, int]) -> None:
    def rows(changed: set[LifecycleEntry]) -> list[dict[str, object]]:
        return [
            {"name_id": name_ids[name], "effect": int(effect), "at": at, "origin": origin, "turn": turn}
            for at, origin, turn, effect, name in changed
        ]

    await db.delete(marks, rows(changes.removed))
    # An event that was pruned may come again.
    await db.insert_new(marks, rows(changes.added))
