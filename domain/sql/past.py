"""A migration is read against the columns of its day, and its relations are told by the columns of today."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from domain.history.analyses import PastTable
from domain.relations import Relation
from domain.sql.alterations import Alteration
from domain.sql.writes import Write

T = TypeVar("T", bound=Hashable)
# None for a table that has not changed since.
Past = Callable[[T], PastTable | None]


def renamings(own: Sequence[Alteration], later: Iterable[Alteration]) -> tuple[tuple[str, str], ...]:
    """For `PastTable.renamed`. A name that the migration itself leaves in use means the column that has it."""
    in_use = {each.column.lower(): each.type is not None for each in own}
    afterwards = _new_names(later)
    freed = {old: afterwards.get(new.lower(), new) for old, new in _new_names(own).items() if not in_use.get(old)}
    return tuple(sorted((afterwards | freed).items()))


def _new_names(alterations: Iterable[Alteration]) -> dict[str, str]:
    names: dict[str, str] = {}
    for each in (each for each in alterations if each.old_name or each.type is None):
        old, new = (each.old_name or each.column).lower(), "" if each.type is None else each.column
        names = {old: new} | {first: new if last.lower() == old else last for first, last in names.items()}
    return names


def bring_up_to_date(write: Write[T], past: Past[T], *, is_view: bool, follows_renames: bool) -> None:
    """Relations on columns that have gone are left out. A view keeps them, since it still needs those columns."""
    target = past(write.target)
    if target and write.columns:
        write.columns = list(target.today)
    of_target = _names_today(target)
    for source, relations in list(write.sources.items()):
        of_source = _names_today(past(source) if follows_renames or not is_view else None)
        write.sources[source] = {
            Relation(filled, read or each.source, *each[2:])
            for each in relations
            for filled, read in [(of_target(each.target), of_source(each.source))]
            if (filled or not each.target) and (read or is_view)
        }
        if source == write.target and relations and not write.sources[source] and source not in write.unresolved:
            del write.sources[source]


def _names_today(table: PastTable | None) -> Callable[[str], str]:
    """Gives the empty name for a column that has gone."""
    renamed, today = (dict(table.renamed), set(map(str.lower, table.today))) if table else ({}, set())

    def name_today(column: str) -> str:
        name = renamed.get(column.lower(), column)
        return name if not today or name.lower() in today else ""

    return name_today
