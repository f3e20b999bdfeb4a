"""A migration is read against the columns of its day, and its relations are told by the columns of today."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from domain.history.analyses import PastTable
from domain.relations import Relation
from domain.sql.alterations import Alteration
from domain.sql.writes import Write

T = TypeVar("T", bound=Hashable)
# None for a table that has not changed since.
Past = Callable[[T], PastTable | None]

UNCHANGED = PastTable("", "", (), (), (), ())


class Fate(NamedTuple):
    last_name: str
    is_gone: bool = False


def fates_of_columns(own: Sequence[Alteration], later: Sequence[Alteration]) -> dict[str, Fate]:
    """What a migration's own alterations and the later ones do to the columns that it names, by lower-case name.

    If it renames or drops `a` and then makes another `a`, its `a` is taken to be that other one.
    """
    exists_at_end = {each.column.lower(): each.type is not None for each in own}
    afterwards = _fates(later)
    return afterwards | {
        name: fate if fate.is_gone else afterwards.get(fate.last_name.lower(), fate)
        for name, fate in _fates(own).items()
        if not exists_at_end.get(name)
    }


def _fates(alterations: Sequence[Alteration]) -> dict[str, Fate]:
    """From the last alteration back, so that the fate of each new name is known already."""
    fates: dict[str, Fate] = {}
    for each in reversed(alterations):
        if each.old_name:
            fates[each.old_name.lower()] = fates.get(each.column.lower(), Fate(each.column))
        elif each.type is None:
            fates[each.column.lower()] = Fate(each.column, is_gone=True)
    return fates


def bring_up_to_date(write: Write[T], past: Past[T], *, is_view: bool) -> None:
    """Relations on columns that have gone are left out. A view's stay as written, since it may still need them."""
    target = past(write.target) or UNCHANGED
    if target is not UNCHANGED and write.columns:
        write.columns = list(target.today)
    for name, relations in () if is_view else list(write.sources.items()):
        source = past(name) or UNCHANGED
        of_target, of_source = dict(target.renamed), dict(source.renamed)
        write.sources[name] = {
            Relation(of_target.get(filled, each.target), of_source.get(read, each.source), *each[2:])
            for each in relations
            for filled, read in [(each.target.lower(), each.source.lower())]
            if not (filled in target.gone or read in source.gone)
        }
        if name == write.target and relations and not write.sources[name] and name not in write.unresolved:
            del write.sources[name]
