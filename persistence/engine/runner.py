import logging
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

from msgspec.structs import astuple
from sqlalchemy import ClauseElement, Column, ColumnElement, Select, Table, Tuple, func, literal, or_, select, tuple_

from persistence.engine.compiling import Row, built_once, delete_sql, insert_sql, update_sql, with_parameters
from persistence.engine.dialects.base import FEW_ROWS, Dialect, Parameter, RawRow
from persistence.engine.dialects.drafts import draft_dialect, draft_table
from persistence.engine.queue import CallQueue

T = TypeVar("T")
AnySelect = Select[*tuple[Any, ...]]
Values = Mapping[str, Any]
# A row's values in the columns of an index. Empty before the first row, and again after the last.
Position = tuple[Any, ...]

# Silent until someone lowers this logger's own level. It never has the parameters, which are users' data.
statement_log = logging.getLogger("catchment.sql")
statement_log.setLevel(logging.INFO)


class StatementRunner:
    """Runs statements on one connection, for any number of tasks. Rows come back with their columns' names."""

    def __init__(self, queue: CallQueue, *, is_draft: bool = False) -> None:
        self.queue, self._connection, self.is_draft = queue, queue.connection, is_draft
        self.dialect = draft_dialect(queue.dialect) if is_draft else queue.dialect
        self.among, self.inline_table = self.dialect.among, self.dialect.inline_table

    async def run(self, sql: str) -> Sequence[RawRow]:
        """For SQL that SQLAlchemy cannot build. No user's text belongs in it."""
        statement_log.debug("%s", sql)
        return await self.queue.call(self._connection.fetch, sql, ())

    async def rows(self, query: ClauseElement) -> list[Row]:
        return await self._read(self._connection.fetch, query)

    async def search(self, query: ClauseElement) -> list[Row]:
        """For a query that is built on `Dialect.rows_with_terms`."""
        return await self._read(self._connection.search, query)

    async def look_up(
        self, build: Callable[..., ClauseElement], *shape: Hashable, **values: Collection[Any] | int | None
    ) -> list[Row]:
        """Reads or changes rows by their keys. `values` fill the `Parameter`s of `build(dialect, *shape)`.

        That statement is compiled once for each `shape`, so nothing that varies between requests belongs in `shape`.
        """
        compiled = built_once(build, self.dialect, *shape)
        statement_log.debug("%s", compiled.sql)
        given: list[Any] = [values[name] for name in compiled.parameter_names]
        parameters = [each if isinstance(each, int) else list(each) for each in given]
        return compiled.named(await self.queue.call(self._connection.look_up, compiled.sql, parameters))

    async def where(self, key: Column[Any], values: Collection[Any], *columns: Column[Any]) -> list[Row]:
        """Columns of the rows that have one of the values in an indexed column."""
        return await self.look_up(_where, key, *columns, values=values) if values else []

    async def matching(self, query: AnySelect, key: ColumnElement[Any], values: Collection[Any]) -> list[Row]:
        """The same for the rows of a query. It must be a constant, since it is compiled once for each object."""
        return await self.look_up(_matching, query, key, values=values) if values else []

    async def by_key(self, key: Column[Any], values: Collection[Any], column: Column[Any]) -> dict[Any, Any]:
        return dict(map(astuple, await self.where(key, values, key, column)))

    async def missing(self, key: Column[Any], values: Collection[T]) -> set[T]:
        return set(values).difference(getattr(row, key.name) for row in await self.where(key, values, key))

    async def page(
        self, query: AnySelect, order: Sequence[Column[Any]], after: Position, size: int
    ) -> tuple[list[Row], Position]:
        """The rows that follow a position, and where to go on."""
        if after:
            query = query.where(tuple_(*order) > as_row(order, after))
        rows = await self.rows(query.order_by(*order).limit(size))
        # A short page counts as the last. While rows are being added, an empty one might never come.
        return rows, position_of(rows[-1], order) if len(rows) == size else ()

    async def values(self, query: ClauseElement) -> list[Any]:
        return [value for (value,) in map(astuple, await self.rows(query))]

    async def exists(self, *queries: AnySelect) -> bool:
        """Whether any of them has a row."""
        return bool((await self.values(select(or_(*(query.exists() for query in queries)))))[0])

    async def count(self, query: AnySelect) -> int:
        return int((await self.values(select(func.count()).select_from(query.subquery())))[0])

    async def pairs(self, query: ClauseElement) -> dict[Any, Any]:
        return dict(map(astuple, await self.rows(query)))

    async def execute(self, statement: ClauseElement) -> None:
        await self.rows(statement)

    async def insert(self, table: Table, rows: Collection[Values]) -> None:
        if rows:
            await self.append(table, _in_order(columns := tuple(next(iter(rows))), rows), columns)

    async def append(self, table: Table, rows: Sequence[RawRow], columns: tuple[str, ...] = ()) -> None:
        """Inserts tuples, by default with a value for every column."""
        table, columns = self._own(table), columns or tuple(table.c.keys())
        sql = insert_sql(self.dialect, table, columns, None)
        if rows:
            await self._write(sql, rows, partial(self._connection.append, table.name, columns))

    async def insert_new(self, table: Table, rows: Collection[Values]) -> None:
        """Inserts rows, except those whose primary key exists."""
        await self._insert(table, rows, "")

    async def upsert(self, table: Table, rows: Collection[Values], *, if_greater: str | None = None) -> None:
        is_greater = f'excluded.{if_greater} > "{self._own(table).name}".{if_greater}'
        await self._insert(table, rows, is_greater if if_greater else "true")

    async def update(self, column: Column[Any], by_id: Mapping[int, object]) -> None:
        await self._update(column.table, (column.name, "id"), [(value, key) for key, value in by_id.items()])

    async def update_rows(self, table: Table, rows: Collection[Values]) -> None:
        """Sets the given columns of the rows with the given ids."""
        if rows:
            columns = (*(name for name in next(iter(rows)) if name != "id"), "id")
            await self._update(table, columns, _in_order(columns, rows))

    async def delete(self, table: Table, rows: Collection[Values]) -> None:
        """Delete by primary key."""
        if rows:
            sql, keys = delete_sql(self.dialect, self._own(table)), [key.name for key in table.primary_key]
            await self._write(sql, _in_order(keys, rows))

    async def index_terms(self, table: Table, by_id: Mapping[int, str], *, is_removal: bool) -> None:
        """Call it for the rows that come to, or go from, a table with a text index."""
        if by_id and (sql := self.dialect.change_of_terms(self._own(table))):
            rows = [("delete" if is_removal else None, *each) for each in sorted(by_id.items())]
            await self._write(sql, rows)

    async def next_id(self, table: Table) -> int:
        """Safe because there is one writer. The table's last row must never be deleted."""
        return int((await self.look_up(_last_id, table))[0].id or 0) + 1

    def _own(self, table: Table) -> Table:
        return draft_table(table) if self.is_draft else table

    async def _read(self, fetch: Callable[..., Awaitable[Sequence[RawRow]]], query: ClauseElement) -> list[Row]:
        compiled, parameters = with_parameters(query, self.dialect)
        statement_log.debug("%s", compiled.sql)
        return compiled.named(await self.queue.call(fetch, compiled.sql, parameters))

    async def _insert(self, table: Table, rows: Collection[Values], on_conflict: str) -> None:
        if rows:
            sql = insert_sql(self.dialect, self._own(table), columns := tuple(next(iter(rows))), on_conflict)
            await self._write(sql, _in_order(columns, rows))

    async def _update(self, table: Table, columns: tuple[str, ...], rows: Sequence[RawRow]) -> None:
        if rows:
            sql = update_sql(self.dialect, self._own(table), columns)
            await self._write(sql, rows)

    async def _write(
        self, sql: str, rows: Sequence[RawRow], action: Callable[..., Awaitable[None]] | None = None
    ) -> None:
        statement_log.debug("%s", sql)
        # A task of its own costs more than waiting for a small write.
        send = self.queue.write_behind if len(rows) > FEW_ROWS else self.queue.call
        await send(action or self._connection.write_rows, sql, rows)


def position_of(row: Row, order: Sequence[Column[Any]]) -> Position:
    return tuple(getattr(row, column.name) for column in order)


def as_row(order: Sequence[Column[Any]], position: Position) -> Tuple:
    return tuple_(*(literal(value, column.type) for column, value in zip(order, position, strict=True)))


def _in_order(columns: Sequence[str], rows: Collection[Values]) -> list[RawRow]:
    values = map(itemgetter(*columns), rows)
    return list(values if len(columns) > 1 else zip(values))


def _last_id(_dialect: Dialect, table: Table) -> AnySelect:
    return select(func.max(table.c.id).label("id"))


def _matching(sql: Dialect, query: AnySelect, key: ColumnElement[Any]) -> AnySelect:
    return query.where(sql.among(key, Parameter("values")))


def _where(sql: Dialect, key: Column[Any], *columns: Column[Any]) -> AnySelect:
    return _matching(sql, select(*columns), key)
