from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, Index, Integer, text
from sqlmodel import Field

from persistence.engine.dialects.base import OrderedText

INDEXED_LENGTH = 200

# SQLite stores 64 bits either way, but only INTEGER makes a primary key the row's own id.
_BigInt = BigInteger().with_variant(Integer, "sqlite")
# Free space on each page lets PostgreSQL update a row in place, without touching its indexes.
OFTEN_REWRITTEN = {"postgresql_with": {"fillfactor": 80}}


def bigint(**options: Any) -> Any:
    return Field(sa_type=_BigInt, sa_column_kwargs={"autoincrement": False}, **options)


def bigint_or_zero() -> Any:
    return Field(sa_type=_BigInt, sa_column_kwargs={"server_default": "0"})


def string(**options: Any) -> Any:
    return Field(sa_type=OrderedText, **options)


def partial_index(name: str, condition: str, *columns: str, on_sqlite: str = "") -> Index:
    return Index(name, *columns, sqlite_where=text(on_sqlite or condition), postgresql_where=text(condition))


def sparse_index(table: str, column: str, *more: str) -> Index:
    """An index of the rows in which the column is not null."""
    return partial_index(f"ix_{table}_{column}", f"{column} IS NOT NULL", column, *more)


def flagged_index(table: str, flag: str, *columns: str) -> Index:
    """An index of the rows with this flag. SQLite uses it only if the query spells the condition the same way."""
    return partial_index(f"ix_{table}_{flag}_{columns[0]}", flag, *columns, on_sqlite=f"{flag} = 1")


def only_on(database: str, index: Index) -> Index:
    index.info["only"] = database
    return index.ddl_if(dialect=database)


def narrow_copies(table: str, searched: Sequence[str], joined: Sequence[str] = ()) -> tuple[Index, Index]:
    """Covering indexes for lists that scan many rows. PostgreSQL cannot index long text, and scans the table itself."""
    return (
        only_on("sqlite", Index(f"ix_{table}_scan", "id", "sort_key", *searched)),
        only_on("postgresql", Index(f"ix_{table}_sort_key", "id", "sort_key", *joined)),
    )


def fold(name: str) -> str:
    """Text in folded case, cut to what an index can hold."""
    return name.casefold()[:INDEXED_LENGTH]
