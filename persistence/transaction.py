import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Executable, Row, Select, Table, and_, bindparam, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from domain.errors import UnavailableError
from domain.identity.mappings import Mappings
from persistence.dialects import UNAVAILABLE, Dialect

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]
Values = Mapping[str, Any]


class Transaction:
    """One connection, which any number of tasks may read from."""

    def __init__(self, connection: AsyncConnection, dialect: Dialect) -> None:
        self.connection = connection
        self.dialect = dialect
        self.among = dialect.among
        self.inline_table = dialect.inline_table
        # Read once, by `current_mappings`.
        self.mappings: Mappings | None = None
        self._turn = asyncio.Lock()
        self._statement: asyncio.Task[Any] | None = None
        self._finished = False

    async def rows(self, query: Executable) -> Sequence[AnyRow]:
        async with self._turn:
            await self._settle()
            if self._finished:
                raise asyncio.CancelledError
            # A statement that is cancelled halfway would spoil the connection for the other tasks.
            self._statement = asyncio.create_task(self.connection.execute(query))
            await self._settle()
            try:
                return list(self._statement.result())
            except DBAPIError as error:
                raise translated(error, self.dialect) from error.orig

    async def values(self, query: Executable) -> list[Any]:
        return [row[0] for row in await self.rows(query)]

    async def pairs(self, query: Executable) -> dict[Any, Any]:
        return {row[0]: row[1] for row in await self.rows(query)}

    async def finish(self) -> None:
        self._finished = True
        await self._settle()

    async def _settle(self) -> None:
        if self._statement:
            if not self._statement.done():
                await asyncio.wait([self._statement])
            self._statement.exception()

    async def execute(self, statement: Executable, rows: Collection[Values] | None = None) -> None:
        """Run a statement once, or once for each of the rows."""
        if rows is None or rows:
            await self.connection.execute(statement, None if rows is None else list(rows))

    async def insert(self, table: Table, rows: Collection[Values]) -> None:
        await self.execute(table.insert(), rows)

    async def upsert(self, table: Table, rows: Collection[Values], *, if_greater: str | None = None) -> None:
        if not rows:
            return
        insert = self.dialect.insert(table)
        changes = {name: insert.excluded[name] for name in next(iter(rows)) if name not in table.primary_key.c}
        where = insert.excluded[if_greater] > table.c[if_greater] if if_greater else None
        keys = list(table.primary_key)
        await self.execute(insert.on_conflict_do_update(index_elements=keys, set_=changes, where=where), rows)

    async def delete(self, table: Table, rows: Collection[Values]) -> None:
        """Delete by primary key."""
        await self.execute(table.delete().where(and_(*(key == bindparam(key.name) for key in table.primary_key))), rows)

    async def next_id(self, table: Table) -> int:
        """Safe because there is one writer, and rows with ids are never deleted."""
        (last,) = await self.values(select(func.max(table.c.id)))
        return (last or 0) + 1


def translated(error: Exception, dialect: Dialect) -> Exception:
    if isinstance(error, DBAPIError) and error.connection_invalidated:
        return UnavailableError(UNAVAILABLE)
    return dialect.translate(getattr(error, "orig", None) or error) or error
