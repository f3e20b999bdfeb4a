"""The ids that subscriptions have asked for, followed through merges and splits."""

from collections.abc import Collection, Iterable, Iterator

from domain.catalog.entities import Asset, System
from persistence.database import Transaction
from persistence.reads.merges import current_ids

Model = type[Asset | System]
# An asset or a system, and its number as it was asked for.
Subject = tuple[Model, int]


class Subjects:
    def __init__(self) -> None:
        self.unresolved: set[Subject] = set()
        # What each is part of today, and the reverse.
        self._current: dict[Subject, int] = {}
        self._parts: dict[Model, dict[int, set[Subject]]] = {Asset: {}, System: {}}

    def watch(self, subject: Subject) -> None:
        if subject not in self._current:
            self._put(subject, subject[1])
            self.unresolved.add(subject)

    def unwatch(self, subject: Subject) -> None:
        parts, current = self._parts[subject[0]], self._current.pop(subject)
        parts[current].remove(subject)
        if not parts[current]:
            del parts[current]
        self.unresolved.discard(subject)

    def watches(self, model: Model) -> bool:
        return bool(self._parts[model])

    def parts_of(self, model: Model, numbers: Iterable[int]) -> Iterator[Subject]:
        """Those that are part of these assets or systems today."""
        return (subject for number in numbers for subject in self._parts[model].get(number, ()))

    async def resolve(self, db: Transaction, subjects: Collection[Subject]) -> None:
        asked = set(subjects)
        found = {
            model: await current_ids(db, numbers, model)
            for model in self._parts
            if (numbers := [number for own, number in asked if own is model])
        }
        # Some may have lost their last listener meanwhile.
        for model, number in asked & self._current.keys():
            self.unwatch((model, number))
            self._put((model, number), found[model].get(number, number))

    def _put(self, subject: Subject, current: int) -> None:
        self._current[subject] = current
        self._parts[subject[0]].setdefault(current, set()).add(subject)
