from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from domain import openlineage
from domain.history.eras import SchemaHistory
from domain.identity.columns import SchemaColumn, columns_of
from domain.instants import DAY, Instant
from domain.keys import Key
from domain.sql.types import TypeChange, type_change

# A type that goes there, back and there again this soon has not changed. Two producers have their own words for it.
_TURNS_WITHIN = 14 * DAY
# By their names in folded case.
Columns = dict[str, SchemaColumn]


class SchemaChange(NamedTuple):
    at: Instant
    added: list[str]
    removed: list[str]
    retyped: list[str]


def schema_changes(history: SchemaHistory, schemas: Mapping[Key, openlineage.Schema]) -> Iterator[SchemaChange]:
    """Oldest first. The first schema is no change, and nor is another order, letter case or spelling of a type."""
    versions = list(_versions(history, schemas))
    changes = [(at, old, new, _retyped(old, new)) for (_, old), (at, new) in pairwise(versions)]
    swaps = defaultdict(list)
    for at, *_, retyped in changes:
        for name, types in retyped.items():
            swaps[name, frozenset(types)].append(at)
    taking_turns = {(name, at) for (name, _), times in swaps.items() for at in _in_quick_turns(times)}
    for at, old, new, retyped in changes:
        lasting = [new[name].name for name in retyped if (name, at) not in taking_turns]
        if lasting or old.keys() != new.keys():
            yield SchemaChange(at, _names(new, old), _names(old, new), lasting)


def _in_quick_turns(times: list[Instant]) -> Iterator[Instant]:
    for three in zip(times, times[1:], times[2:], strict=False):
        yield from three if three[2] - three[0] <= _TURNS_WITHIN else ()


def _versions(history: SchemaHistory, schemas: Mapping[Key, openlineage.Schema]) -> Iterator[tuple[Instant, Columns]]:
    held: Columns = {}
    for version in (each for each in history if each.schema in schemas):
        schema = schemas[version.schema]
        columns = {each.name.casefold(): each for each in columns_of([schema])}
        if schema.is_select_list:
            # It has only names, so each column keeps its type and nested fields.
            columns |= {name: each for name, each in held.items() if name.partition(".")[0] in columns}
            columns |= {name: held[name] for name in columns if name in held}
        yield version.since, (held := columns)


def _retyped(old: Columns, new: Columns) -> dict[str, tuple[str | None, str | None]]:
    return {
        name: (old[name].type, each.type) for name, each in new.items() if name in old and _is_retyped(old[name], each)
    }


def _names(columns: Columns, but: Iterable[str]) -> list[str]:
    return [each.name for name, each in columns.items() if name not in but]


def _is_retyped(old: SchemaColumn, new: SchemaColumn) -> bool:
    """The dialect is not known. Only in PostgreSQL's is `int8` a `bigint`."""
    return bool(old.type) and TypeChange.NONE not in (
        type_change(old.type, new.type, each) for each in (None, "postgres")
    )
