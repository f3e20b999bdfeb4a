"""Every row of every table, out of one database and into another of either kind."""

from collections.abc import AsyncIterator, Iterable
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import LargeBinary, Table, literal, select, tuple_
from sqlmodel import SQLModel

from domain.errors import InvalidInputError
from persistence import tables
from persistence.transaction import Transaction

_ROWS_AT_ONCE = 1_000
# The log of changes matters only to those who listen now.
_TABLES = {name: table for name, table in SQLModel.metadata.tables.items() if table is not tables.changes}


class Part(msgspec.Struct):
    table: str
    columns: tuple[str, ...]
    rows: list[Any]


async def all_parts(db: Transaction) -> AsyncIterator[Part]:
    for table in _TABLES.values():
        keys = list(table.primary_key)
        query = page = select(table).order_by(*keys).limit(_ROWS_AT_ONCE)
        while rows := await db.rows(page):
            yield Part(str(table.name), tuple(map(str, table.c.keys())), rows)
            page = query.where(
                tuple_(*keys) > tuple_(*(literal(getattr(rows[-1], key.name), key.type) for key in keys))
            )


async def restore_parts(db: Transaction, parts: Iterable[Part]) -> int:
    for table in _TABLES.values():
        if await db.rows(select(*table.primary_key).limit(1)):
            raise InvalidInputError("The database is not empty. Restore into a new one, before anything else uses it")
    count = 0
    for part in parts:
        table = _TABLES[part.table]
        await db.append(table, [_with_bytes(table, part.columns, row) for row in part.rows], part.columns)
        count += len(part.rows)
    return count


def _with_bytes(table: Table, columns: tuple[str, ...], row: list[Any]) -> list[Any]:
    """JSON has them as base64."""
    if not _binary_columns(table):
        return row
    return [
        msgspec.convert(value, bytes) if name in _binary_columns(table) else value
        for name, value in zip(columns, row, strict=True)
    ]


@cache
def _binary_columns(table: Table) -> set[str]:
    return {column.name for column in table.c if isinstance(column.type, LargeBinary)}
