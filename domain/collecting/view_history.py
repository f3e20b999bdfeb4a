"""What has become of each view that the files of a folder define."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from domain.collecting.table_history import File
from domain.collecting.view_catalog import Source, View, ViewCatalog
from domain.history.analyses import PastView
from domain.naming.names import NormalName, normalise
from domain.sql.ddl import Create, Ddl, Drop, Rename
from domain.sql.dialects import Habits
from domain.sql.findings import DatasetName, Findings
from domain.sql.past import last_names


class ViewHistory:
    def __init__(self, habits: Habits, heirs: Mapping[NormalName, Sequence[NormalName]]) -> None:
        self._catalogs: dict[object, ViewCatalog] = defaultdict(lambda: ViewCatalog(habits, heirs))
        self._findings: dict[File, Findings] = {}
        # By the name under which its file's links have it. None where the file only renames a view to that name.
        self._views: dict[tuple[File, DatasetName], View | None] = {}
        # What had each name last, in any series: a view, or None for a table.
        self._holders: dict[NormalName, View | None] = {}
        self._dropped: set[NormalName] = set()

    def add(self, file: File, findings: Findings, statements: Sequence[Ddl]) -> None:
        """In the order in which the files run."""
        catalog, self._findings[file] = self._catalogs[file.group], findings
        for position, statement in enumerate(statements, 1):
            renamed = catalog.apply(statement)
            match statement:
                case Create(name, is_view, tied_to, is_staging, _):
                    listed = _name_after(statements[position:], name) if is_staging else name
                    view = self._define(file, name, listed) if is_view and listed and listed in findings.links else None
                    catalog.create(normalise(*name), view)
                    self._hold(name, view)
                    for source in (each for each in view.sources if each.names[0] in tied_to) if view else ():
                        catalog.follow(source)
                case Rename(to=new, is_certain=True):
                    self._hold(new, renamed)
                    if renamed and (listed := _name_after(statements[position:], new)):
                        self._views.setdefault((file, listed), None)
                case Drop(name, _, is_certain) if is_certain or self._holders.get(normalise(*name)):
                    self._dropped.add(normalise(*name))

    def changed_views(self) -> dict[File, list[PastView]]:
        """For each file, the views that are no longer as it left them."""
        feeding, changed = self._feeding(), defaultdict[File, list[PastView]](list)
        for (file, name), view in self._views.items():
            past = self._past(name, view, feeding) if view else PastView(*name)
            if past != PastView(*name, linked=(name.name,), today=name.name):
                changed[file].append(past)
        return changed

    def _past(self, listed: DatasetName, view: View, feeding: set[NormalName]) -> PastView:
        last = view.names[-1]
        # A later definition under one of its names takes that name's links.
        own = [each for each in dict.fromkeys(view.names) if self._holders[normalise(*each)] is view]
        is_standing = view.is_standing and last in own
        linked = (each for each in own if normalise(*each) in feeding or (is_standing and each == last))
        sources = [(each.names[0].name, each.names[-1].name, last_names(each.column_renames)) for each in view.sources]
        changed = {written for written, name, renamed in sources if renamed or name != written}
        return PastView(
            *listed,
            linked=tuple(each.name for each in linked),
            # After a drop in a branch or in another series, it has most likely gone, but keeps its links.
            today=last.name if is_standing and normalise(*last) not in self._dropped else "",
            lost=last.name if view.is_lost and last in own else "",
            renamed=last_names(view.column_renames),
            sources=tuple(each for each in sources if each[0] in changed),
        )

    def _define(self, file: File, name: DatasetName, listed: DatasetName) -> View:
        view = self._views[file, listed] = View([name])
        links = self._findings[file].links[listed]
        # One that was made under another name has no description yet.
        self._findings[file].about(listed).is_view = True
        view.sources = [Source(view, [source], {each.source for each in links[source]}) for source in links]
        return view

    def _hold(self, name: DatasetName, view: View | None) -> None:
        self._holders[normalise(*name)] = view
        self._dropped.discard(normalise(*name))

    def _feeding(self) -> set[NormalName]:
        """The names from which links lead to a table that is still there. A view keeps its links under those."""
        sources = defaultdict[NormalName, set[NormalName]](set)
        for file, findings in self._findings.items():
            for target in (each for each in findings.links if (file, each) not in self._views):
                sources[normalise(*target)].update(normalise(*each) for each in findings.links[target])
        for view in filter(None, self._views.values()):
            for name in view.names:
                sources[normalise(*name)].update(normalise(*each.names[-1]) for each in view.sources)
        reached = [each for each in sources if not self._holders.get(each) and each not in self._dropped]
        feeding = set[NormalName]()
        for each in reached:
            reached += (new := sources[each] - feeding)
            feeding |= new
        return feeding


def _name_after(statements: Iterable[Ddl], name: DatasetName) -> DatasetName | None:
    """None if they drop it."""
    for each in (each for each in statements if isinstance(each, Rename | Drop)):
        if each.table == name:
            if isinstance(each, Drop):
                return None
            name = each.to
    return name
