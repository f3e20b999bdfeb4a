"""The views that one series of migrations has made so far, and what each further statement does to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from domain.naming.names import NormalName, normalise
from domain.sql.alterations import Alteration
from domain.sql.ddl import Alter, Create, Ddl, Drop, Rename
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
    # The same, or a column that it reads was dropped or retyped. The database may have refused that.
    is_endangered: bool = False


@dataclass(eq=False)
class Source:
    view: View
    # The name in the definition, and then each that a rename gave it.
    names: list[DatasetName]
    # As the definition has them. None if it may read any.
    columns: Collection[str] | None
    column_renames: list[Alteration] = field(default_factory=list)

    def reads(self, column: str) -> bool:
        renamed = dict(last_names(self.column_renames))
        return self.columns is None or any(renamed.get(each.lower(), each) == column for each in self.columns)


class ViewCatalog:
    def __init__(self, habits: Habits, heirs: Mapping[NormalName, Sequence[NormalName]]) -> None:
        self._habits, self._heirs = habits, heirs
        # A table is None.
        self._standing: dict[NormalName, View | None] = {}
        # Those that have gone with a source, by their last names.
        self._lost: dict[NormalName, View] = {}
        self._followers: dict[NormalName, list[Source]] = defaultdict(list)

    def apply(self, statement: Ddl) -> View | None:
        """Returns the view that it renames. What it creates is taken for a table, until `create` says otherwise."""
        match statement:
            case Create():
                self.create(normalise(*statement.table), None)
            case Rename():
                return self._rename(statement)
            case Alter():
                self._alter(statement)
            case Drop():
                self._drop(statement)
        return None

    def create(self, name: NormalName, view: View | None) -> None:
        if view is None or self._standing.get(name) is not view:
            self._acquit(name)
            self._end(name)
        self._standing[name] = view

    def follow(self, source: Source) -> None:
        if self._habits.views_follow_renames:
            self._followers[normalise(*source.names[-1])].append(source)

    def _rename(self, statement: Rename) -> View | None:
        old, new = normalise(*statement.table), statement.to
        followers = [] if statement.leaves_views else self._followers.pop(old, [])
        if not statement.is_certain:
            # Either name may be the source from now on, so no later statement is certain to bear on the view.
            for source in followers:
                source.view.sources.append(replace(source, names=[*source.names, new]))
            return None
        self.create(normalise(*new), view := self._standing.pop(old, None))
        for source in followers:
            source.names.append(new)
            self.follow(source)
        if view:
            view.names.append(new)
        return view

    def _alter(self, statement: Alter) -> None:
        table, alteration = normalise(*statement.table), statement.alteration
        tables = [table] if alteration.spares_children else with_heirs(table, self._heirs)
        sources = [source for each in tables for source in self._followers[each]]
        if alteration.old_name:
            for source in sources:
                source.column_renames.append(alteration)
            if view := self._standing.get(table):
                view.column_renames.append(alteration)
        elif alteration.type is None or alteration.retypes:
            for source in (each for each in sources if each.view.is_standing and each.reads(alteration.column)):
                source.view.is_endangered = True
                if alteration.cascades and statement.is_certain:
                    self._lose(source.view, cascades=True)

    def _drop(self, statement: Drop) -> None:
        self._acquit(name := normalise(*statement.table))
        if statement.is_certain:
            self._remove(name, statement.cascades)

    def _acquit(self, name: NormalName) -> None:
        """Whoever drops or replaces a view by its name means to end it."""
        if view := self._lost.pop(name, None) or self._standing.get(name):
            view.is_lost = view.is_endangered = False

    def _remove(self, name: NormalName, cascades: bool) -> None:
        self._end(name)
        for source in self._followers.pop(name, []):
            # SQLite's migrations set a table aside, make another in its place, and then drop the first.
            if (was_renamed := len(source.names) > 1) and normalise(*source.names[-2]) in self._standing:
                source.names.pop()
            self.follow(source)
            # Elsewhere a view outlasts its table, unless that was renamed first: then it looks for the wrong name.
            source.view.is_endangered |= source.view.is_standing and (
                was_renamed or self._habits.views_depend_on_sources
            )
            self._lose(source.view, cascades)

    def _end(self, name: NormalName) -> None:
        if view := self._standing.pop(name, None):
            view.is_standing = False

    def _lose(self, view: View, cascades: bool) -> None:
        """Without CASCADE the database refuses the drop. The view then keeps its links, but `check` reports it."""
        if view.is_standing and self._habits.views_depend_on_sources:
            name = normalise(*view.names[-1])
            view.is_lost, self._lost[name] = True, view
            if cascades:
                self._remove(name, cascades)
