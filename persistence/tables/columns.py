from typing import Any

from sqlalchemy import BigInteger, Index, Integer, text
from sqlmodel import Field

from persistence.dialects.base import OrderedText

INDEXED_LENGTH = 200

# SQLite stores 64 bits either way, but only INTEGER makes a primary key the row's own id.
_Whole = BigInteger().with_variant(Integer, "sqlite")


def whole(**options: Any) -> Any:
    return Field(sa_type=_Whole, sa_column_kwargs={"autoincrement": False}, **options)


def string(**options: Any) -> Any:
    return Field(sa_type=OrderedText, **options)


def sparse_index(table: str, column: str, *more: str) -> Index:
    """For a column that is mostly null."""
    is_set = text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, *more, sqlite_where=is_set, postgresql_where=is_set)


def scan_index(table: str, *columns: str) -> Index:
    """A narrow copy for searches to scan. PostgreSQL cannot index long text, and scans the table in parallel."""
    return Index(f"ix_{table}_scan", "id", *columns, info={"only": "sqlite"}).ddl_if(dialect="sqlite")


def fold(name: str) -> str:
    """Text in folded case, cut to what an index can hold."""
    return name.casefold()[:INDEXED_LENGTH]
