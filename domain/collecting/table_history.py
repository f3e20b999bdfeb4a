"""What the files of a folder do to one table's columns, as migrations do one after another."""

from collections.abc import Sequence

from domain.sql.alterations import Alteration, altered_names


class TableHistory:
    """Files go by their positions in the order in which they run."""

    def __init__(self) -> None:
        # The columns with which each file makes it, and how each alters it. None where that is not known.
        self.made: dict[int, Sequence[str] | None] = {}
        self.altered: dict[int, list[Alteration] | None] = {}
        # Those that make it as a view, which a later file may replace.
        self.as_view: set[int] = set()
        # The files whose statements cannot be traced without its columns, as with a `*`.
        self.needed_by: set[int] = set()

    def columns(self) -> list[str] | None:
        """Today's, if there is no doubt about them."""
        versions = [columns for file, columns in self.made.items() if not self.is_replaced(file)]
        is_agreed = len({tuple(map(str.lower, each or ())) for each in versions}) == 1
        if not is_agreed or not versions[0] or not all(map(self._is_plain, self.altered)):
            return None
        return altered_names(versions[0], self.alterations())

    def is_replaced(self, file: int) -> bool:
        return file in self.as_view and file < max(self.made)

    def alterations(self) -> list[Alteration]:
        return [each for own in self.altered.values() for each in own or ()]

    def _is_plain(self, file: int) -> bool:
        """Whether this file's ALTERs can simply be applied.

        Making the table again may have undone them. And every file is read against today's columns, so none may have
        moved after a file that needs them.
        """
        if (own := self.altered[file]) is None or min(self.made) < file < max(self.made):
            return False
        return all(each.only_adds for each in own) or all(other > file for other in self.needed_by)
