"""Every row of every table, out of one database and into another of either kind."""

from collections.abc import AsyncIterator, Iterable
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import LargeBinary, Table, select
from sqlmodel import SQLModel

from domain.errors import InvalidInputError
from persistence import tables
from persistence.database import Transaction
from persistence.database.rereading import Purpose, Rereading, begin_rereading
from persistence.derive.indexing import mark_all_unindexed
from persistence.engine import Position

_ROWS_AT_ONCE = 1_000
# The first three matter only to the processes that are running. The search index is made anew.
_LEFT_OUT = (tables.commits, tables.rereadings, tables.answers, *tables.SEARCH_INDEX)
_TABLES = {name: table for name, table in SQLModel.metadata.tables.items() if table not in _LEFT_OUT}
# Tables that older formats named differently.
_RENAMED = {"event": "stored_event"}


class Part(msgspec.Struct):
    table: str
    columns: tuple[str, ...]
    rows: list[Any]


async def all_parts(db: Transaction) -> AsyncIterator[Part]:
    for table in _TABLES.values():
        after: Position = ()
        while True:
            rows, after = await db.page(select(table), list(table.primary_key), after, _ROWS_AT_ONCE)
            if rows:
                yield Part(str(table.name), tuple(map(str, table.c.keys())), rows)
            if not after:
                break


async def restore_parts(db: Transaction, parts: Iterable[Part], *, is_older: bool) -> int:
    """An older format has fewer tables and columns. Its rows are upgraded as they are after a migration."""
    for table in _TABLES.values():
        if await db.rows(select(*table.primary_key).limit(1)):
            raise InvalidInputError("The database is not empty. Restore into a new one, before anything else uses it")
    count = 0
    for part in parts:
        table = _TABLES[_RENAMED.get(part.table, part.table)]
        await db.append(table, [_with_bytes(table, part.columns, row) for row in part.rows], part.columns)
        count += len(part.rows)
    await mark_all_unindexed(db)
    if is_older:
        await begin_rereading(db, Rereading(Purpose.UPGRADE))
    return count


def _with_bytes(table: Table, columns: tuple[str, ...], row: list[Any]) -> list[Any]:
    """Decodes the row's binary columns, which JSON holds as base64."""
    if not _binary_columns(table):
        return row
    return [
        msgspec.convert(value, bytes) if name in _binary_columns(table) else value
        for name, value in zip(columns, row, strict=True)
    ]


@cache
def _binary_columns(table: Table) -> set[str]:
    return {column.name for column in table.c if isinstance(column.type, LargeBinary)}
