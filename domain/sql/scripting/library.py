"""The routines that other scripts have defined."""

from collections.abc import Callable, Collection, Sequence

from sqlglot import Dialect, exp

from domain.history.analyses import Home, SqlText
from domain.naming.names import address_of
from domain.sql.dialects import dialect_of
from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import Defaults, qualified
from domain.sql.scripting.routines import Routine, idle, routines_in
from domain.sql.scripting.splitting import Role, pieces_of
from domain.sql.statements import may_be_same, name_of


class Library:
    def __init__(
        self,
        dialect: Dialect,
        definitions: Callable[[str], Sequence[SqlText]],
        namespaces: Collection[str] = (),
        idle_names: Collection[str] = (),
    ) -> None:
        """`definitions` gives those with a last name, in lower case. A caller in known `namespaces` stays in them."""
        self._dialect, self._definitions = dialect, definitions
        self._addresses = {address_of(each) for each in namespaces}
        self._read: dict[SqlText, Routine | None] = {}
        self._idle = set(idle_names)
        self.used: list[SqlText] = []

    def find(self, name: exp.Table) -> Routine | None:
        found = [each for each in self._definitions(name.name.lower()) if self._may_be(each, name)]
        if any(may_be_same(tuple(each.split(".")), name_of(name)) for each in self._idle):
            return idle(name, self._dialect)
        # An overloaded or repeated name is told apart by the caller's defaults.
        narrowed = [each for each in found if self._may_be(each, qualified(name))] or found
        if len(narrowed) > 1:
            raise NotUnderstoodError(f"it calls {name.name[:200]}, which could be any of several routines")
        if narrowed and narrowed[0] not in self._read:
            self.used.append(narrowed[0])
            self._idle.update(narrowed[0].idle)
            self._read[narrowed[0]] = routine_of(narrowed[0], self._dialect)
        return self._read[narrowed[0]] if narrowed else None

    def _may_be(self, text: SqlText, name: exp.Table) -> bool:
        is_alike = dialect_of(text.dialect) == self._dialect
        is_near = text.home is not None and (not self._addresses or address_of(text.home.namespace) in self._addresses)
        return is_alike and is_near and may_be_same(tuple(text.routine.lower().split(".")), name_of(name))


def routine_of(text: SqlText, dialect: Dialect) -> Routine | None:
    """The routine that the text is said to define. It may define others too."""
    pieces = pieces_of(text.query, dialect)
    defaults, wanted = defaults_of(text.home), tuple(text.routine.lower().split("."))
    defined = (each for piece in pieces if piece.role is Role.ROUTINE for each in routines_in(piece, "", defaults))
    found = [each for each in defined if may_be_same(name_of(each.name), wanted)]
    return found[0]._replace(overloads=tuple(found[1:])) if found else None


def defaults_of(home: Home | None) -> Defaults:
    names = [exp.to_identifier(each, quoted=True) for each in (home.schema.split(".") if home else ()) if each]
    return Defaults(names[-2] if names[1:] else None, (names[-1] if names else None,))
