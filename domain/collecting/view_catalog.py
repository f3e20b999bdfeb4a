"""The views that one series of migrations has made so far, and what each further statement does to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from domain.collecting.ddl import Alter, Drop, Rename
from domain.naming.names import NormalName, normalise
from domain.sql.alterations import Alteration
from domain.sql.dialects import Habits
from domain.sql.findings import DatasetName
from domain.sql.past import last_names
from domain.sql.workspace import with_heirs


@dataclass(eq=False)
class View:
    """One definition."""

    # All that it has had, in order.
    names: list[DatasetName]
    sources: list["Source"] = field(default_factory=list)
    column_renames: list[Alteration] = field(default_factory=list)
    is_standing: bool = True
    # Something that it reads was dropped, and no statement drops the view by its name.
    is_lost: bool = False


@dataclass(eq=False)
class Source:
    view: View
    # The name in the definition, and then each that a rename gave it.
    names: list[DatasetName]
    # As the definition has them.
    columns: Collection[str]
    column_renames: list[Alteration] = field(default_factory=list)


class ViewCatalog:
    def __init__(self, habits: Habits, heirs: Mapping[NormalName, Sequence[NormalName]]) -> None:
        self._habits, self._heirs = habits, heirs
        # A table is None.
        self._standing: dict[NormalName, View | None] = {}
        self._lost: dict[NormalName, View] = {}
        self._followers: dict[NormalName, list[Source]] = defaultdict(list)

    def create(self, name: NormalName, view: View | None) -> None:
        self._end(name)
        self._standing[name] = view

    def follow(self, source: Source) -> None:
        if self._habits.views_follow_renames:
            self._followers[normalise(*source.names[-1])].append(source)

    def rename(self, statement: Rename) -> View | None:
        """Returns the view that it renames."""
        old, new = normalise(*statement.table), statement.to
        if not statement.is_certain:
            # Either name may be the source from now on, so no later statement is certain to bear on the view.
            for source in self._followers.pop(old, ()):
                source.view.sources.append(replace(source, names=[*source.names, new]))
            return None
        self.create(normalise(*new), view := self._standing.pop(old, None))
        for source in self._followers[old]:
            source.names.append(new)
        if view:
            view.names.append(new)
        self._followers[normalise(*new)] += self._followers.pop(old)
        return view

    def alter(self, statement: Alter) -> None:
        table, alteration = normalise(*statement.table), statement.alteration
        if not (alteration.old_name or (alteration.cascades and statement.is_certain)):
            return
        tables = [table] if alteration.spares_children else with_heirs(table, self._heirs)
        sources = [source for each in tables for source in self._followers[each]]
        if alteration.old_name:
            for source in sources:
                source.column_renames.append(alteration)
            if view := self._standing.get(table):
                view.column_renames.append(alteration)
            return
        for source in sources:
            renamed = dict(last_names(source.column_renames))
            if any(renamed.get(each.lower(), each) == alteration.column for each in source.columns):
                self._lose(source.view, cascades=True)

    def drop(self, statement: Drop) -> None:
        name = normalise(*statement.table)
        if lost := self._lost.pop(name, None):
            lost.is_lost = False
        if statement.is_certain:
            self._remove(name, statement.cascades)

    def _remove(self, name: NormalName, cascades: bool) -> None:
        self._end(name)
        for source in self._followers.pop(name, []):
            # SQLite's migrations set a table aside, make another in its place, and then drop the first.
            if source.names[1:] and normalise(*source.names[-2]) in self._standing:
                source.names.pop()
            self.follow(source)
            self._lose(source.view, cascades)

    def _end(self, name: NormalName) -> None:
        if view := self._standing.pop(name, None):
            view.is_standing = False

    def _lose(self, view: View, cascades: bool) -> None:
        """Without CASCADE the database refuses the drop, so the view keeps its links."""
        if view.is_standing and self._habits.views_depend_on_sources:
            name = normalise(*view.names[-1])
            view.is_lost, self._lost[name] = True, view
            if cascades:
                self._remove(name, cascades)
