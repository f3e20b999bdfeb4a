"""An asset's columns, from the schemas that were reported for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import msgspec

from domain import openlineage


class SchemaColumn(NamedTuple):
    name: str
    type: str | None = None
    description: str | None = None
    # Whether `*` is known to give it: a nested field, or one from a partial schema, is not.
    selectable: bool = False


def columns_of(schemas: Sequence[openlineage.Schema]) -> list[SchemaColumn]:
    """A full schema decides the columns, but keeps the descriptions that only a partial one gave."""
    columns: dict[str, SchemaColumn] = {}
    for schema in schemas:
        reported, earlier, spelling = list(_flatten(schema.fields or [])), columns, Spelling(columns)
        if schema.is_select_list:
            columns = {each.name: each for column in reported for each in _selected(spelling.of(column.name), earlier)}
            continue
        full = is_full(schema)
        if full and not earlier:
            columns = {column.name: column for column in reported}
            continue
        columns = {} if full else dict(earlier)
        for column in reported:
            held = earlier.get(spelling.of(column.name), column._replace(selectable=False))
            kept = column if full else held
            if column.type and not (kept.selectable and kept.type):
                kept = kept._replace(type=column.type)
            columns[kept.name] = kept._replace(description=column.description or held.description)
    return list(columns.values())


# As plain tuples in the order of `SchemaColumn`, which are quicker to make.
stored_columns = msgspec.json.Decoder(list[tuple[str, str | None, str | None, bool]]).decode


def _selected(name: str, earlier: Mapping[str, SchemaColumn]) -> Iterator[SchemaColumn]:
    """A select list has only names, so each column keeps its type and nested fields."""
    yield earlier.get(name, SchemaColumn(name))._replace(selectable=True)
    yield from (column for column in earlier.values() if not column.selectable and column.name.startswith(f"{name}."))


def is_full(schema: openlineage.Schema) -> bool:
    """A schema with types is full, and one without is partial: dbt may list only the documented columns, untyped."""
    return _has_types(schema.fields or []) if schema.is_complete is None else schema.is_complete


def _has_types(fields: list[openlineage.Field]) -> bool:
    return any(field.name and (field.type or _has_types(field.fields or [])) for field in fields)


def in_order(fields: list[openlineage.Field]) -> list[openlineage.Field]:
    is_numbered = all(field.ordinal_position is not None for field in fields)
    return sorted(fields, key=lambda field: field.ordinal_position or 0) if is_numbered else fields


def _flatten(fields: list[openlineage.Field], prefix: str = "") -> Iterator[SchemaColumn]:
    for field in in_order(fields):
        if field.name:
            yield SchemaColumn(prefix + field.name, field.type or None, field.description or None, not prefix)
            if field.fields:
                yield from _flatten(field.fields, f"{prefix}{field.name}.")


class Spelling:
    """A column named in another letter case is the schema's column, where exactly one matches."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = listed = list(names)
        self._names = dict(zip(map(str.casefold, listed), listed, strict=True))
        if len(self._names) < len(listed):
            counts = Counter(map(str.casefold, listed))
            self._names = {fold: name for fold, name in self._names.items() if counts[fold] == 1}
        self._known = {"", *self._names.values()}

    def of(self, column: str) -> str:
        return self._names.get(column.casefold(), column)

    def has(self, columns: Iterable[str]) -> bool:
        """Whether the schema has them all. The empty name, which means the whole table, always counts."""
        return self._known.issuperset(columns)

    def differences(self, other: "Spelling") -> set[str]:
        """The case-folded columns that the two may spell differently."""
        return {fold for fold, _ in self._names.items() ^ other._names.items()}


@lru_cache(maxsize=500)
def spelling_of(text: str) -> Spelling:
    return Spelling([column[0] for column in stored_columns(text)])


def nearest_columns(name: str, columns: Iterable[str]) -> list[str]:
    folded = {column.casefold()[:100]: column for column in columns}
    return [folded[each] for each in get_close_matches(name.casefold()[:100], folded, cutoff=0)]
