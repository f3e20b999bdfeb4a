import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

from sqlalchemy import ClauseElement, Row, Select, Table, func, select

from domain.errors import UnavailableError
from domain.identity.mappings import Mappings
from persistence.dialects.base import UNAVAILABLE, Connection, Dialect, RawRow, given
from persistence.statements import Prepared, built_once, delete_sql, insert_sql

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]
Values = Mapping[str, Any]

# Never the parameters, which are users' data.
statement_log = logging.getLogger("catchment.sql")


class Transaction:
    """One connection, which any number of tasks may read from."""

    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self.dialect = dialect
        self.among = dialect.among
        self.inline_table = dialect.inline_table
        # Read once, by `current_mappings`.
        self.mappings: Mappings | None = None
        # The assets that it has changed, or whose links it has, for those who listen.
        self.touched: set[int] = set()
        self._connection = connection
        self._turn = asyncio.Lock()
        self._finished = False

    async def rows(self, query: ClauseElement) -> list[AnyRow]:
        prepared = Prepared(query, self.dialect)
        return prepared.named(await self._fetch(prepared, {}))

    async def tuples(
        self, build: Callable[..., ClauseElement], *shape: Hashable, **values: Collection[Any]
    ) -> Sequence[RawRow]:
        """For what every request runs: `build(dialect, *shape)` is called once, and the values fill its parameters."""
        return await self._fetch(
            built_once(build, self.dialect, *shape), {name: list(each) for name, each in values.items()}
        )

    async def with_keys(self, table: Table, keys: Collection[str]) -> list[AnyRow]:
        prepared = built_once(_with_keys, self.dialect, table, "*")
        return prepared.named(await self._fetch(prepared, {"keys": list(keys)})) if keys else []

    async def missing(self, table: Table, keys: Collection[str]) -> set[str]:
        held = await self.tuples(_with_keys, table, "key", keys=keys) if keys else ()
        return set(keys).difference(key for (key,) in held)

    async def values(self, query: ClauseElement) -> list[Any]:
        return [row[0] for row in await self.rows(query)]

    async def pairs(self, query: ClauseElement) -> dict[Any, Any]:
        return {row[0]: row[1] for row in await self.rows(query)}

    async def execute(self, statement: ClauseElement) -> None:
        await self._fetch(Prepared(statement, self.dialect), {})

    async def insert(self, table: Table, rows: Collection[Values]) -> None:
        await self._insert(table, rows, None)

    async def insert_new(self, table: Table, rows: Collection[Values]) -> None:
        """Rows that exist stay as they are."""
        await self._insert(table, rows, "")

    async def upsert(self, table: Table, rows: Collection[Values], *, if_greater: str | None = None) -> None:
        await self._insert(
            table, rows, f'excluded.{if_greater} > "{table.name}".{if_greater}' if if_greater else "true"
        )

    async def delete(self, table: Table, rows: Collection[Values]) -> None:
        """Delete by primary key."""
        if rows:
            await self._write_rows(delete_sql(self.dialect, table), [key.name for key in table.primary_key], rows)

    async def next_id(self, table: Table) -> int:
        """Safe because there is one writer, and rows with ids are never deleted."""
        ((last,),) = await self.tuples(_last_id, table)
        return int(last or 0) + 1

    async def step(self, action: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Call the connection in turn, and say what its errors mean."""
        async with self._turn:
            if self._finished:
                raise asyncio.CancelledError
            try:
                return await action(*arguments)
            except Exception as error:
                meaning = UnavailableError(UNAVAILABLE) if self._connection.is_closed else self.dialect.translate(error)
                if meaning is None:
                    raise
                raise meaning from error

    async def finish(self) -> None:
        """Tasks that outlive their operation must not use the connection once it is another's."""
        self._finished = True
        try:
            async with self._turn:
                await self._connection.rollback()
        except BaseException as error:
            # That ends the transaction too.
            await self._connection.close()
            if not isinstance(error, Exception):
                raise

    async def _fetch(self, prepared: Prepared, values: Mapping[str, object]) -> Sequence[RawRow]:
        statement_log.debug("%s", prepared.sql)
        return await self.step(self._connection.fetch, prepared.sql, prepared.parameters(values))

    async def _insert(self, table: Table, rows: Collection[Values], on_conflict: str | None) -> None:
        if rows:
            columns = tuple(next(iter(rows)))
            await self._write_rows(insert_sql(self.dialect, table, columns, on_conflict), columns, rows)

    async def _write_rows(self, sql: str, columns: Sequence[str], rows: Collection[Values]) -> None:
        statement_log.debug("%s", sql)
        values = map(itemgetter(*columns), rows)
        await self.step(self._connection.write_rows, sql, list(values if len(columns) > 1 else zip(values)))


def _last_id(_dialect: Dialect, table: Table) -> AnySelect:
    return select(func.max(table.c.id))


def _with_keys(sql: Dialect, table: Table, column: str) -> AnySelect:
    return select(table if column == "*" else table.c[column]).where(sql.among(table.c.key, given("keys")))
