"""An asset's columns, from the schemas that were reported for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from domain.events import wire
from domain.history.facts import DELETED, Fact, Facts, keep_greatest
from domain.instants import BEGINNING
from domain.keys import Key

_DELETION = "deleted"
_PARTIAL = "partial"


class SchemaColumn(NamedTuple):
    name: str
    type: str | None = None
    description: str | None = None


def schema_facts(fact: Fact, schema: wire.Schema | None, writer: bool) -> Facts:
    """File a reported schema so that it displaces only what it makes obsolete."""
    if fact.facet == DELETED:
        return {_DELETION: fact}
    if not schema or not schema.fields:
        return {}
    role = "writer" if writer else "reader"
    slot = role if _is_full(_flatten(schema.fields)) else f"{_PARTIAL} {role} {fact.facet}"
    return {slot: fact._replace(rank=int(writer))}


def schemas_in_force(all_facts: Iterable[Facts]) -> list[Key]:
    """The best full schema and all partial ones, weakest first."""
    facts: Facts = {}
    for each in all_facts:
        keep_greatest(facts, each)
    deletion = facts.pop(_DELETION, None)
    deleted_at = deletion.at if deletion else BEGINNING
    ranked = sorted((fact, slot) for slot, fact in facts.items() if fact.at >= deleted_at)
    outranked = [slot for _, slot in ranked if not slot.startswith(_PARTIAL)][:-1]
    return [fact.facet for fact, slot in ranked if slot not in outranked]


def columns_of(schemas: Sequence[wire.Schema]) -> list[SchemaColumn]:
    """A full schema decides the columns, but keeps the descriptions that only a partial one gave."""
    columns: dict[str, SchemaColumn] = {}
    for schema in schemas:
        reported, earlier, spelling = list(_flatten(schema.fields or [])), columns, Spelling(columns)
        full = _is_full(reported)
        columns = {} if full else dict(earlier)
        for column in reported:
            held = earlier.get(spelling.of(column.name), column)
            kept = column if full else held
            columns[kept.name] = kept._replace(description=column.description or held.description)
    return list(columns.values())


def _is_full(columns: Iterable[SchemaColumn]) -> bool:
    """Without its catalog, dbt lists only the documented columns, and those without types."""
    return any(column.type for column in columns)


def _flatten(fields: list[wire.Field], prefix: str = "") -> Iterator[SchemaColumn]:
    if all(field.ordinal_position is not None for field in fields):
        fields = sorted(fields, key=lambda field: field.ordinal_position or 0)
    for field in fields:
        if field.name:
            yield SchemaColumn(prefix + field.name, field.type or None, field.description or None)
            yield from _flatten(field.fields or [], f"{prefix}{field.name}.")


class Spelling:
    """A column named in another letter case is the schema's column, where exactly one matches."""

    def __init__(self, names: Iterable[str]) -> None:
        folded = [(name.casefold(), name) for name in names]
        counts = Counter(fold for fold, _ in folded)
        self._names = {fold: name for fold, name in folded if counts[fold] == 1}

    def of(self, column: str) -> str:
        return self._names.get(column.casefold(), column)

    def differences(self, other: "Spelling") -> set[str]:
        """The case-folded columns that the two may spell differently."""
        return {fold for fold, _ in self._names.items() ^ other._names.items()}
