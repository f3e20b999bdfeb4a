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

_MOST_QUEUED = 4
# Silent until someone lowers this logger's own level. It never has the parameters, which are users' data.
statement_log = logging.getLogger("catchment.sql")
statement_log.setLevel(logging.INFO)


class Transaction:
    """One connection, which any number of tasks may read from."""

    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self.dialect = dialect
        self.among = dialect.among
        self.inline_table = dialect.inline_table
        # Read once, by `current_mappings`.
        self.mappings: Mappings | None = None
        # Those that it has saved, which it is likely to want again.
        self.blobs: dict[str, bytes] = {}
        # The assets that it has changed, or whose links it has, for those who listen.
        self.touched: set[int] = set()
        self._connection = connection
        self._turn = asyncio.Lock()
        self._callers = 0
        self._writes: list[asyncio.Task[None]] = []
        self._failure: Exception | None = None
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
        if rows:
            await self.append(table, _in_order(columns := tuple(next(iter(rows))), rows), columns)

    async def append(self, table: Table, rows: Sequence[RawRow], columns: tuple[str, ...] = ()) -> None:
        """Insert tuples, by default of all columns."""
        columns = columns or tuple(table.c.keys())
        sql = insert_sql(self.dialect, table, columns, None)
        if rows:
            await self._write(sql, self._connection.append, table.name, columns, sql, rows)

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
            sql, keys = delete_sql(self.dialect, table), [key.name for key in table.primary_key]
            await self._write(sql, self._connection.write_rows, sql, _in_order(keys, rows))

    async def next_id(self, table: Table) -> int:
        """Safe because there is one writer, and rows with ids are never deleted."""
        ((last,),) = await self.tuples(_last_id, table)
        return int(last or 0) + 1

    async def step(self, action: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Call the connection in turn, and say what its errors mean."""
        self._callers += 1
        try:
            async with self._turn:
                if self._finished:
                    raise asyncio.CancelledError
                if self._failure:
                    raise self._failure
                try:
                    result = await action(*arguments)
                except Exception as error:
                    is_away = self._connection.is_closed
                    self._failure = UnavailableError(UNAVAILABLE) if is_away else self.dialect.translate(error) or error
                    if self._failure is error:
                        raise
                    raise self._failure from error
        finally:
            self._callers -= 1
        if self._callers:
            # The next statement goes out first, so that the database works while this task does.
            await asyncio.sleep(0)
        return result

    def abandon_writes(self) -> None:
        """Whoever gives up must not have to wait for a database that does not answer."""
        for write in self._writes:
            write.cancel()

    async def finish(self) -> None:
        """Tasks that outlive their operation must not use the connection once it is another's."""
        self._finished = True
        try:
            await self._settle(keep=0)
            async with self._turn:
                await self._connection.rollback()
        except BaseException as error:
            # That ends the transaction too.
            await self._connection.close()
            if not isinstance(error, Exception):
                raise

    async def _settle(self, keep: int) -> None:
        while len(self._writes) > keep:
            await asyncio.gather(self._writes.pop(0), return_exceptions=True)

    async def _fetch(self, prepared: Prepared, values: Mapping[str, object]) -> Sequence[RawRow]:
        statement_log.debug("%s", prepared.sql)
        return await self.step(self._connection.fetch, prepared.sql, prepared.parameters(values))

    async def _insert(self, table: Table, rows: Collection[Values], on_conflict: str) -> None:
        if rows:
            sql = insert_sql(self.dialect, table, columns := tuple(next(iter(rows))), on_conflict)
            await self._write(sql, self._connection.write_rows, sql, _in_order(columns, rows))

    async def _write(self, sql: str, action: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Takes its place in the queue, and leaves the caller to go on. If it fails, so does the next step."""
        statement_log.debug("%s", sql)
        await self._settle(keep=_MOST_QUEUED)
        self._writes.append(asyncio.create_task(self.step(action, *arguments)))
        await asyncio.sleep(0)


def _in_order(columns: Sequence[str], rows: Collection[Values]) -> list[RawRow]:
    values = map(itemgetter(*columns), rows)
    return list(values if len(columns) > 1 else zip(values))


def _last_id(_dialect: Dialect, table: Table) -> AnySelect:
    return select(func.max(table.c.id))


def _with_keys(sql: Dialect, table: Table, column: str) -> AnySelect:
    return select(table if column == "*" else table.c[column]).where(sql.among(table.c.key, given("keys")))
