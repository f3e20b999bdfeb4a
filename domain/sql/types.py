"""Compares the types of columns, which each producer spells in its own way."""

from enum import Enum
from functools import lru_cache

from sqlglot import exp

from domain.sql.dialects import dialect_named

_LONGEST_PARSED = 300
_Type = exp.DataType
_KIND = _Type.Type
_FAMILIES = (
    _Type.TEXT_TYPES,
    _Type.NUMERIC_TYPES | {_KIND.SERIAL, _KIND.BIGSERIAL, _KIND.SMALLSERIAL},
    _Type.TEMPORAL_TYPES,
    _Type.NESTED_TYPES,
    {_KIND.JSON, _KIND.JSONB, _KIND.VARIANT, _KIND.SUPER},
    {_KIND.BINARY, _KIND.VARBINARY, _KIND.BLOB},
)


class TypeChange(Enum):
    NONE = 0
    # As from one size of number to another.
    WITHIN_FAMILY = 1
    # As from a number to text. What computes with the old type fails on the new.
    ACROSS_FAMILIES = 2
    # One of the two is not known, or not understood.
    UNKNOWN = 3


def type_change(old: str | None, new: str | None, dialect: str | None) -> TypeChange:
    if not new or (old or "").casefold() == new.casefold():
        return TypeChange.NONE
    one, other = _parsed(old or "", dialect), _parsed(new, dialect)
    if one is None or other is None:
        return TypeChange.UNKNOWN
    # A catalog may leave out a size, or give the default one.
    is_same_size = one.expressions == other.expressions or not (one.expressions and other.expressions)
    if is_same_size and (one.this == other.this or {one.this, other.this} == {_KIND.TEXT, _KIND.VARCHAR}):
        return TypeChange.NONE
    is_related = one.this == other.this or any({one.this, other.this} <= family for family in _FAMILIES)
    return TypeChange.WITHIN_FAMILY if is_related else TypeChange.ACROSS_FAMILIES


@lru_cache(maxsize=1_000)
def _parsed(text: str, dialect: str | None) -> exp.DataType | None:
    try:
        parsed = _Type.build(text, dialect_named(dialect or "")) if 0 < len(text) <= _LONGEST_PARSED else None
    except Exception:
        return None
    return None if parsed is None or parsed.this in (_KIND.USERDEFINED, _KIND.UNKNOWN, _KIND.NULL) else parsed
