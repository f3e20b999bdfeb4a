"""What becomes of the views of a folder. One is defined once, and then lives through the migrations that follow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from domain.collecting.ddl import Alter, Create, Ddl, Drop, Rename
from domain.collecting.table_history import File
from domain.naming.names import NormalName, normalise
from domain.relations import Relation
from domain.sql.alterations import Alteration
from domain.sql.dialects import Habits
from domain.sql.findings import DatasetName, Findings, untraced
from domain.sql.workspace import with_heirs


@dataclass(eq=False)
class _Source:
    view: "_View"
    # As the definition has it, and after any renames.
    written: DatasetName
    name: DatasetName
    relations: set[Relation]
    is_complete: bool


@dataclass(eq=False)
class _View:
    """One definition."""

    findings: Findings
    # The name under which its file's links have it, and all that it has had, in order.
    listed: DatasetName
    names: list[DatasetName]
    sources: list[_Source] = field(default_factory=list)
    is_standing: bool = True
    # It went because something that it reads was dropped.
    is_lost: bool = False

    @property
    def links(self) -> dict[DatasetName, set[Relation]]:
        """Only the SQL shows that a link lacks some relations. So one that has moved from there gets none."""
        links = defaultdict[DatasetName, set[Relation]](set)
        for each in self.sources:
            links[each.name] |= each.relations
        moved = (each for each in self.sources if (each.name, self.names[-1]) != (each.written, self.listed))
        return links | {each.name: set() for each in moved if not each.is_complete}

    @property
    def is_as_written(self) -> bool:
        return {each.name: each.relations for each in self.sources} == self.findings.links.get(self.listed, {})


class _Catalog:
    """The views that one series of migrations has made so far."""

    def __init__(self, habits: Habits, heirs: Mapping[NormalName, Sequence[NormalName]]) -> None:
        self._habits, self._heirs = habits, heirs
        self._views: dict[NormalName, _View] = {}
        # The sources that follow each table's changes.
        self._tied: dict[NormalName, list[_Source]] = defaultdict(list)

    def put(self, name: NormalName, view: _View | None) -> None:
        """None for a table."""
        if replaced := self._views.pop(name, None):
            replaced.is_standing = False
        self._views |= {name: view} if view else {}

    def tie(self, source: _Source, table: DatasetName) -> None:
        if self._habits.views_follow_renames:
            source.name = table
            self._tied[normalise(*table)].append(source)

    def rename(self, old: NormalName, new: DatasetName) -> _View | None:
        self.put(normalise(*new), view := self._views.pop(old, None))
        for source in self._tied.pop(old, ()):
            self.tie(source, new)
        return view

    def alter(self, table: NormalName, alteration: Alteration) -> None:
        column, old = alteration.column, alteration.old_name.lower()
        if not (old or alteration.cascades):
            return

        def renamed(name: str) -> str:
            return column if name.lower() == old else name

        for source in self._views[table].sources if old and table in self._views else ():
            source.relations = {each._replace(target=renamed(each.target)) for each in source.relations}
        for source in [each for heir in with_heirs(table, self._heirs) for each in self._tied[heir]]:
            if old:
                source.relations = {each._replace(source=renamed(each.source)) for each in source.relations}
            elif any(each.source.lower() == column.lower() for each in source.relations):
                self._lose(source.view)

    def drop(self, table: NormalName) -> None:
        self.put(table, None)
        for source in self._tied.pop(table, ()):
            # SQLite rebuilds a table under another name. The view then reads whatever has the one that it was given.
            self.tie(source, source.written)
            self._lose(source.view)

    def _lose(self, view: _View) -> None:
        if view.is_standing and self._habits.views_go_with_sources:
            view.is_lost = True
            self.drop(normalise(*view.names[-1]))


class ViewHistory:
    def __init__(self, habits: Habits, heirs: Mapping[NormalName, Sequence[NormalName]]) -> None:
        self._catalogs: dict[File | str, _Catalog] = defaultdict(lambda: _Catalog(habits, heirs))
        self._files: dict[File, Findings] = {}
        self._views: dict[tuple[File, DatasetName], _View] = {}
        # What had each name last, in any series: a view, or None for a table.
        self._holders: dict[NormalName, _View | None] = {}
        self._dropped: set[NormalName] = set()

    def add(self, file: File, findings: Findings, statements: Sequence[Ddl]) -> None:
        """In the order in which the files run."""
        catalog, self._files[file] = self._catalogs[file if file.series is None else file.series], findings
        for position, statement in enumerate(statements, 1):
            table = normalise(*statement.table)
            match statement:
                case Create(name, is_view, tied_to, is_staging):
                    listed = _name_after(statements[position:], name) if is_staging else name
                    view = self._define(file, name, listed) if is_view and listed in findings.links else None
                    catalog.put(table, view)
                    self._hold(table, view)
                    for source in (each for each in view.sources if each.name in tied_to) if view else ():
                        catalog.tie(source, source.name)
                case Rename(old, new):
                    self._hold(normalise(*new), view := catalog.rename(table, new))
                    if view:
                        view.names.append(new)
                        _unlink(findings, old, _name_after(statements[position:], new))
                case Alter(_, alteration):
                    catalog.alter(table, alteration)
                case Drop():
                    catalog.drop(table)
                    self._dropped.add(table)

    def bring_up_to_date(self) -> None:
        """Rewrites each file's findings, so that its views have today's names and sources.

        A name that a view no longer has keeps its links only if rows have gone through it into a table.
        """
        feeding, restated = self._feeding(), []
        for view in self._views.values():
            findings, own = view.findings, [each for each in view.names if self._holders[normalise(*each)] is view]
            today = {view.names[-1]}.intersection(own if view.is_standing else ())
            kept = [each for each in own if each in today or normalise(*each) in feeding]
            findings.ended_views = {*findings.ended_views, view.listed, *kept} - today
            findings.lost_views.update(each for each in own[-1:] if view.is_lost and each == view.names[-1])
            if kept != [view.listed] or not view.is_as_written:
                restated.append((view, kept))
        for view, kept in restated:
            view.findings.restate(view.listed, {})
            outdated = () if kept else untraced(view.listed.name)
            view.findings.remarks = [each for each in view.findings.remarks if not each.endswith(outdated)]
        # Only now, since one of a file's views may have taken another's name.
        for view, kept in restated:
            for name in kept:
                view.findings.restate(name, view.links)

    def _define(self, file: File, name: DatasetName, listed: DatasetName) -> _View:
        findings = self._files[file]
        view = self._views[file, listed] = _View(findings, listed, [name])
        view.sources = [
            _Source(view, source, source, relations, (listed, source) not in findings.unresolved)
            for source, relations in findings.links[listed].items()
        ]
        findings.about(listed).is_view = True
        return view

    def _hold(self, name: NormalName, view: _View | None) -> None:
        self._holders[name] = view
        self._dropped.discard(name)

    def _feeding(self) -> set[NormalName]:
        """The names from which links lead to a table that is still there."""
        sources = defaultdict[NormalName, set[NormalName]](set)
        for file, findings in self._files.items():
            for target, own in findings.links.items():
                view = self._views.get((file, target))
                for name in view.names if view else [target]:
                    sources[normalise(*name)].update(normalise(*each) for each in (view.links if view else own))
        reached = [each for each in sources if not self._holders.get(each) and each not in self._dropped]
        feeding = set[NormalName]()
        for each in reached:
            reached += (new := sources[each] - feeding)
            feeding |= new
        return feeding


def _name_after(statements: Iterable[Ddl], name: DatasetName) -> DatasetName:
    """No name is left of what they drop, so that gets an empty one."""
    for each in statements:
        if isinstance(each, Rename | Drop) and each.table == name:
            name = each.to if isinstance(each, Rename) else DatasetName("", "")
    return name


def _unlink(findings: Findings, old: DatasetName, new: DatasetName) -> None:
    """A renamed view takes nothing from its old name, as a table would, and the rename is not its definition."""
    if old in (sources := findings.links.get(new, {})):
        findings.restate(new, {each: sources[each] for each in sources if each != old})
        findings.ended_views.add(new)
