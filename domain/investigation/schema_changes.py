from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from domain import openlineage
from domain.history.eras import SchemaHistory
from domain.identity.columns import SchemaColumn, columns_of
from domain.instants import Instant
from domain.keys import Key
from domain.sql.types import TypeChange, type_change


class SchemaChange(NamedTuple):
    at: Instant
    added: list[str]
    removed: list[str]
    retyped: list[str]


def schema_changes(history: SchemaHistory, schemas: Mapping[Key, openlineage.Schema]) -> Iterator[SchemaChange]:
    """Oldest first. The first schema is no change, and nor is another order, letter case or spelling of a type."""
    held: dict[str, SchemaColumn] | None = None
    for version in (each for each in history if each.schema in schemas):
        schema = schemas[version.schema]
        columns = {each.name.casefold(): each for each in columns_of([schema])}
        if held is not None:
            if schema.is_select_list:
                # It has only names, so each column keeps its type and nested fields.
                columns |= {name: each for name, each in held.items() if name.partition(".")[0] in columns}
                columns |= {name: held[name] for name in columns if name in held}
            retyped = [each for name, each in columns.items() if name in held and _is_retyped(held[name], each)]
            added, removed = _names(columns, held), _names(held, columns)
            if added or removed or retyped:
                yield SchemaChange(version.since, added, removed, [each.name for each in retyped])
        held = columns


def _names(columns: Mapping[str, SchemaColumn], but: Iterable[str]) -> list[str]:
    return [each.name for name, each in columns.items() if name not in but]


def _is_retyped(old: SchemaColumn, new: SchemaColumn) -> bool:
    """The dialect is not known. Only in PostgreSQL's is `int8` a `bigint`."""
    return bool(old.type) and TypeChange.NONE not in (
        type_change(old.type, new.type, each) for each in (None, "postgres")
    )
