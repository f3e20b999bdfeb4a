"""What the files of a folder do to one table's columns, as migrations do one after another."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from domain.history.analyses import PastTable
from domain.sql.alterations import Alteration, altered_names
from domain.sql.findings import DatasetName
from domain.sql.past import renamings


class File(NamedTuple):
    """Files sort in the order in which they run."""

    position: int
    name: str
    # Only a migration has one. It has run once, in its turn, while any other file may run again today.
    series: str | None

    def precedes(self, other: "File") -> bool:
        """Whether both are migrations of one series, and this is the earlier."""
        return self.series is not None and self.series == other.series and self < other


class TableHistory:
    def __init__(self) -> None:
        # The columns with which each file that makes it leaves it, and how each alters it. None if not known.
        self.made: dict[File, Sequence[str] | None] = {}
        self.altered: dict[File, list[Alteration] | None] = {}
        # Those that make it as a view, and those that leave nothing of what it was before.
        self.as_view: set[File] = set()
        self.ended: set[File] = set()

    def columns(self, *, but_for: Collection[File] = ()) -> list[str] | None:
        """Today's, or as they were without some files. None if there is any doubt about them."""
        makers, altering = self._in_force(but_for)
        versions = [self.made[file] for file in makers]
        if len({tuple(map(str.lower, each or ())) for each in versions}) != 1:
            return None
        # Making the table again may have undone an ALTER.
        if any(self.altered[file] is None or makers[0] < file < makers[-1] for file in altering):
            return None
        return altered_names(versions[0], self._alterations(altering))

    def alterations(self) -> list[Alteration]:
        return self._alterations(self._in_force(())[1])

    def makes_today_s(self, file: File) -> bool:
        return file in self._in_force(())[0]

    def is_old_view(self, file: File) -> bool:
        """Whether the file makes it as a view, which a later one replaces or drops."""
        return file in self.as_view and (file < max(self.made) or any(map(file.precedes, self.ended)))

    def as_seen_by(self, file: File, name: DatasetName) -> PastTable | None:
        """None unless the file is a migration, and the table has changed in it or since."""
        later = sorted(filter(file.precedes, self.made | self.altered))
        makes_anew = file in self.made and any(each.precedes(file) for each in self.made)
        if file.series is None or not (later or makes_anew or file in self.altered):
            return None
        before, today = (tuple(self.columns(but_for=each) or ()) for each in ({file, *later}, ()))
        # Once it is made anew, its columns are others, whatever their names.
        remade = next((each for each in later if each in self.made and each in self.ended), None)
        since = self._alterations(each for each in later if not remade or each < remade)
        return PastTable(*name, before, today, renamings(self._alterations([file]), since))

    def _in_force(self, but_for: Collection[File]) -> tuple[list[File], list[File]]:
        """The files that make it and those that alter it, since a migration last ended it and it was made anew."""
        makers = sorted(file for file in self.made if file not in but_for)
        ends = {each.series: each for each in sorted(self.ended) if each not in but_for and [each] <= makers[-1:]}

        def holds(file: File) -> bool:
            return file not in but_for and not file.precedes(ends.get(file.series, file))

        standing = [file for file in makers if holds(file) and (file not in self.as_view or file == makers[-1])]
        return standing, sorted(filter(holds, self.altered.keys() - self.made.keys()))

    def _alterations(self, files: Iterable[File]) -> list[Alteration]:
        return [each for file in files for each in self.altered.get(file) or ()]
