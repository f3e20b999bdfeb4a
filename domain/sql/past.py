"""A migration is read against the columns of its day, and its relations are told by the columns of today."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from domain.history.analyses import PastTable, PastView, Renames
from domain.naming.names import normalise
from domain.relations import Relation
from domain.sql.alterations import Alteration
from domain.sql.naming import Dataset
from domain.sql.writes import Write, by_target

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


def last_names(renames: Sequence[Alteration]) -> Renames:
    return tuple(sorted((name, fate.last_name) for name, fate in _fates(renames).items()))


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
    """Relations on columns that have gone are left out. A view's are left to `with_views_of_today`."""
    target = past(write.target) or UNCHANGED
    if target is not UNCHANGED and write.columns:
        write.columns = list(target.today)
    for name, relations in () if is_view else list(write.sources.items()):
        source = past(name) or UNCHANGED
        left = {
            each for each in relations if not (each.target.lower() in target.gone or each.source.lower() in source.gone)
        }
        write.sources[name] = _renamed(left, target.renamed, source.renamed)
        if name == write.target and relations and not write.sources[name] and name not in write.unresolved:
            del write.sources[name]


def with_views_of_today(writes: Sequence[Write[Dataset]], views: Sequence[PastView]) -> list[Write[Dataset]]:
    """A view's links go to the names that have them now. Under any other name it is written from nothing."""
    by_name = {normalise(*each[:2]): each for each in views}
    return by_target(each for write in writes for each in _moved(write, by_name.get(normalise(*write.target))))


def _moved(write: Write[Dataset], view: PastView | None) -> Iterator[Write[Dataset]]:
    if view is None:
        yield write
        return
    yield Write(write.target, columns=write.columns)
    # After the rename of a schema no statement has this name, and `check` knows only the names that a job lists.
    if view.lost not in ("", view.name):
        yield Write((write.target[0], view.lost))
    columns = write.columns and [dict(view.renamed).get(each.lower(), each) for each in write.columns]
    for name in view.linked:
        yield Write((write.target[0], name), columns=None if name == view.name else columns, gaps=write.gaps)
        for (namespace, written), relations in write.sources.items():
            changes = [each[1:] for each in view.sources if each[0] == written]
            for now, renamed in changes or [(written, ())]:
                sources = {(namespace, now): _renamed(relations, view.renamed, renamed)}
                unresolved = set(sources) if (namespace, written) in write.unresolved else set()
                yield Write((write.target[0], name), sources, unresolved)


def _renamed(relations: set[Relation], in_target: Renames, in_source: Renames) -> set[Relation]:
    targets, sources = dict(in_target), dict(in_source)
    return {
        Relation(
            targets.get(each.target.lower(), each.target), sources.get(each.source.lower(), each.source), *each[2:]
        )
        for each in relations
    }
