"""Compares the types of columns, which each producer spells in its own way."""

from enum import Enum
from functools import lru_cache

from sqlglot import exp

from domain.sql.dialects import dialect_named

_LONGEST_PARSED = 300
_Type = exp.DataType
_FAMILIES = (_Type.TEXT_TYPES, _Type.NUMERIC_TYPES, _Type.TEMPORAL_TYPES, {_Type.Type.BOOLEAN}, _Type.NESTED_TYPES)


class TypeChange(Enum):
    NONE = 0
    # As from one size of number to another, or where a type is not understood.
    WITHIN_FAMILY = 1
    # As from a number to text. What computes with the old type fails on the new.
    ACROSS_FAMILIES = 2


def type_change(old: str | None, new: str | None, dialect: str | None) -> TypeChange:
    if not old or not new or old.casefold() == new.casefold():
        return TypeChange.NONE
    one, other = _parsed(old, dialect), _parsed(new, dialect)
    if one is None or other is None:
        return TypeChange.WITHIN_FAMILY
    # A catalog may leave out a size, or give the default one.
    is_same_size = one.expressions == other.expressions or not (one.expressions and other.expressions)
    if is_same_size and (one.this == other.this or {one.this, other.this} == {_Type.Type.TEXT, _Type.Type.VARCHAR}):
        return TypeChange.NONE
    families = {_family(one), _family(other)}
    return TypeChange.ACROSS_FAMILIES if len(families) == 2 and None not in families else TypeChange.WITHIN_FAMILY


def _family(parsed: exp.DataType) -> int | None:
    return next((number for number, family in enumerate(_FAMILIES) if parsed.this in family), None)


@lru_cache(maxsize=1_000)
def _parsed(text: str, dialect: str | None) -> exp.DataType | None:
    try:
        return _Type.build(text, dialect_named(dialect or "")) if len(text) <= _LONGEST_PARSED else None
    except Exception:
        return None
