"""What the files of a folder do to one table's columns, as migrations do one after another."""

from collections.abc import Container, Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple

from domain.history.analyses import PastTable
from domain.sql.alterations import Alteration, altered_names
from domain.sql.findings import DatasetName
from domain.sql.past import Fate, fates_of_columns

# Stands for all columns, where it is not known which a statement uses.
ANY_COLUMN = "*"


class File(NamedTuple):
    """Files sort in the order in which they run."""

    position: int
    name: str
    # Only a migration has one. It has run once, in its turn, while any other file may run again today.
    series: str | None

    @property
    def group(self) -> object:
        """What it has in common with the files whose order is certain: its series, or else nothing."""
        return self if self.series is None else self.series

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
        # In lower case: the columns that some file fills from another table, and those that one copies to another.
        self.filled: set[str] = set()
        self.passed_on: set[str] = set()
        # Each of a thousand migrations may ask about the same table, and several times.
        self._after: dict[tuple[Sequence[str], File], tuple[str, ...]] = {}
        self._last_seen: dict[tuple[File, DatasetName], PastTable | None] = {}

    def make(self, file: File, columns: Sequence[str] | None) -> None:
        self.made[file], self._last_seen = columns, {}

    def columns(self, *, but_for: Container[File] = ()) -> tuple[str, ...]:
        """Today's, or as they were without some files. Empty if there is any doubt about them."""
        makers, altering = self._in_force(but_for)
        versions = [tuple(self.made[file] or ()) for file in makers]
        if len({tuple(map(str.lower, each)) for each in versions}) != 1:
            return ()
        # Making the table again may have undone an ALTER.
        if any(makers[0] < file < makers[-1] for file in altering):
            return ()
        columns = versions[0]
        for file in altering:
            if (step := (columns, file)) not in self._after:
                self._after[step] = tuple(altered_names(columns, self.altered[file]) or ())
            columns = self._after[step]
        return columns

    def alterations(self) -> list[Alteration]:
        return self._alterations(self._in_force(())[1])

    def is_defined_by(self, file: File) -> bool:
        """Whether the table that the file makes is still today's."""
        return file in self._in_force(())[0]

    def as_seen_by(self, file: File, name: DatasetName) -> PastTable | None:
        """None unless the file is a migration, and the table has changed in it or since."""
        if (file, name) not in self._last_seen:
            self._last_seen = {(file, name): self._past(file, name)}
        return self._last_seen[file, name]

    def _past(self, file: File, name: DatasetName) -> PastTable | None:
        later = sorted(filter(file.precedes, self.made | self.altered))
        makes_anew = file in self.made and any(each.precedes(file) for each in self.made)
        if file.series is None or not (later or makes_anew or file in self.altered):
            return None
        before, after, today = (self.columns(but_for=each) for each in ({file, *later}, set(later), ()))
        # Once it is made anew, later alterations are of other columns, whatever their names.
        remade = next((each for each in later if each in self.made and each in self.ended), None)
        since = self._alterations(each for each in later if not remade or each < remade)
        fates = fates_of_columns(own := self._alterations([file]), since)
        if today and after:
            # Now it is known which columns the migration can have named, and which of them are left.
            left, named = set(map(str.lower, today)), (*before, *after, *(each.column for each in own))
            fates = {each: fates.get(each, Fate(each)) for each in map(str.lower, named)}
            fates = {each: Fate(last, is_gone or last.lower() not in left) for each, (last, is_gone) in fates.items()}
        gone = (each for each, fate in fates.items() if fate.is_gone)
        renamed = sorted((each, fate.last_name) for each, fate in fates.items() if fate.last_name.lower() != each)
        return PastTable(
            *name, before, today, tuple(renamed), tuple(sorted(filterfalse(self._has_passed_values_on, gone)))
        )

    def _has_passed_values_on(self, column: str) -> bool:
        """Such a column keeps its relations, or those values could not be traced to their origin."""
        return all(column in each or ANY_COLUMN in each for each in (self.filled, self.passed_on))

    def _in_force(self, but_for: Container[File]) -> tuple[list[File], list[File]]:
        """The files that make it and those that alter it, since a migration last ended it and it was made anew."""
        if not (makers := sorted(file for file in self.made if file not in but_for)):
            return [], []
        last_ends = {each.series: each for each in sorted(self.ended) if each not in but_for and each <= makers[-1]}

        def holds(file: File) -> bool:
            return file not in but_for and not file.precedes(last_ends.get(file.series, file))

        standing = [file for file in makers if holds(file) and (file not in self.as_view or file == makers[-1])]
        return standing, sorted(filter(holds, self.altered.keys() - self.made.keys()))

    def _alterations(self, files: Iterable[File]) -> list[Alteration]:
        return [each for file in files for each in self.altered.get(file) or ()]
