"""The tables and routines that a change touches, with the change laid over what is stored."""

from collections.abc import Collection, Iterable

from domain.history.analyses import SqlText
from domain.history.names import NameRecord
from domain.history.routines import label_key
from domain.identity.columns import Spelling
from domain.keys import Key
from domain.lineage.resolving import ResolvedName
from domain.previewing.baseline import Baseline
from domain.previewing.tables import Table


class Estate:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self.names: dict[Key, NameRecord] = {}
        self.tables: dict[int, Table] = {}
        # Those that exist today.
        self.known: set[int] = set()
        self.changes_routines = False
        self._ids: dict[Key, int] = {}
        self._proposed_routines: list[SqlText] = []
        self._routines: dict[Key, list[SqlText]] = {}

    async def add_names(self, names: Iterable[NameRecord]) -> None:
        if new := {name.key: name for name in names if name.key not in self.names}:
            self.names |= new
            self._ids |= (found := await self._baseline.asset_ids(new.values()))
            await self.add_tables(found.values())

    async def add_tables(self, asset_ids: Iterable[int]) -> None:
        if new := set(asset_ids) - self.tables.keys():
            columns = await self._baseline.columns(new)
            self.known |= columns.keys()
            self.tables |= {asset_id: Table(asset_id, columns.get(asset_id, ())) for asset_id in new}

    def add_routine(self, routine: SqlText, *, is_changed: bool) -> None:
        self._proposed_routines.append(routine)
        self.changes_routines |= is_changed

    def table(self, name: Key) -> Table:
        return self.tables[self._ids[name]]

    def ids(self, names: Iterable[Key]) -> set[int]:
        return {self._ids[name] for name in names}

    def states(self, asset_ids: Iterable[int]) -> dict[int, object]:
        return {each: self.tables[each].state for each in asset_ids}

    def resolved(self, name: Key) -> ResolvedName:
        table, normal = self.table(name), self.names[name].normal
        spelling = Spelling(column.name for column in table.after.values())
        return ResolvedName(table.id, normal.key, normal.address.namespace, spelling, is_part=False, is_member=False)

    async def routines(self, labels: Collection[Key]) -> tuple[SqlText, ...]:
        for label in set(labels) - self._routines.keys():
            proposed = [each for each in self._proposed_routines if label_key(each.label) == label]
            versions = (*await self._baseline.routines(label), *proposed)
            self._routines[label] = list(
                {(each.home and each.home[0], each.routine.lower()): each for each in versions}.values()
            )
        return tuple(each for label in sorted(labels) for each in self._routines[label])
