"""The tables and routines that a change touches, with the change laid over what is stored."""

from collections.abc import Collection, Iterable, Sequence

from domain.history.analyses import SqlText
from domain.history.names import NameRecord, Sighting
from domain.history.routines import label_key
from domain.identity.columns import Spelling
from domain.instants import BEGINNING
from domain.keys import Key
from domain.lineage.resolving import ResolvedName
from domain.previewing.baseline import Baseline, Place
from domain.previewing.tables import Table
from domain.sql.naming import Dataset


class Estate:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self.names: dict[Key, NameRecord] = {}
        self.tables: dict[int, Table] = {}
        # Those that exist today.
        self.known: set[int] = set()
        # The labels of the routines that are new or changed.
        self.changed_routines: set[str] = set()
        self._places: dict[Key, Place] = {}
        self._proposed_routines: list[SqlText] = []
        self._routines: dict[Key, list[SqlText]] = {}

    async def add_names(self, names: Iterable[NameRecord]) -> None:
        listed = list(names)
        if new := {name.key: name for name in listed if name.key not in self.names}:
            self.names |= new
            self._places |= await self._baseline.places(new.values())
            for name in (each for each in listed if each.symlinks):
                self._join([name.key, *name.symlinks])
            await self.add_tables(self.ids(new))

    async def add_datasets(self, datasets: Iterable[Dataset]) -> dict[Dataset, Table]:
        """As SQL names them."""
        records = {dataset: NameRecord(*dataset, Sighting(BEGINNING, indirect=True)) for dataset in datasets}
        await self.add_names(records.values())
        return {dataset: self.table(record.key) for dataset, record in records.items()}

    def _join(self, names: Sequence[Key]) -> None:
        """A symlink makes a new name one more of an asset's."""
        place = max(self._places[each] for each in names)
        self._places |= {each: place for each in names if self._places[each].asset_id < 0}

    async def add_tables(self, asset_ids: Iterable[int]) -> None:
        if new := set(asset_ids) - self.tables.keys():
            columns = await self._baseline.columns(new)
            self.known |= columns.keys()
            self.tables |= {asset_id: Table(asset_id, columns.get(asset_id, ())) for asset_id in new}

    def add_routine(self, routine: SqlText, *, is_changed: bool) -> None:
        self._proposed_routines.append(routine)
        self.changed_routines |= {routine.label} if is_changed else set()

    def table(self, name: Key) -> Table:
        return self.tables[self._places[name].asset_id]

    def is_part(self, name: Key) -> bool:
        return self._places[name].is_part

    def ids(self, names: Iterable[Key]) -> set[int]:
        return {self._places[name].asset_id for name in names}

    def states(self, asset_ids: Iterable[int]) -> dict[int, object]:
        return {each: self.tables[each].state for each in asset_ids}

    def resolved(self, name: Key) -> ResolvedName:
        table, normal = self.table(name), self.names[name].normal
        spelling = Spelling(column.name for column in table.after.values())
        return ResolvedName(table.id, normal.key, normal.address.namespace, spelling, *self._places[name][1:])

    async def routines(self, labels: Collection[Key]) -> tuple[SqlText, ...]:
        for label in set(labels) - self._routines.keys():
            proposed = [each for each in self._proposed_routines if label_key(each.label) == label]
            versions = (*await self._baseline.routines(label), *proposed)
            self._routines[label] = list(
                {(each.home and each.home[0], each.routine.lower()): each for each in versions}.values()
            )
        return tuple(each for label in sorted(labels) for each in self._routines[label])
