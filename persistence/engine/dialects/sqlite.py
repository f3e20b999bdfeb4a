import math
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiosqlite
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from domain.errors import BusyError, UnavailableError
from domain.limits import MEGABYTE
from domain.search.terms import Condition
from persistence.engine.dialects import base, text_index
from persistence.engine.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Members, RawRow, Rows, Scalar

_OPTIONS: dict[str, Any] = {"timeout": WAIT_SECONDS, "isolation_level": None}
# Rare checkpoints write less, since each copies a page once however often it changed. `secure_delete` overwrites what
# is deleted, so that what was forgotten does not linger in the file.
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "wal_autocheckpoint = 10000",
    "secure_delete = ON",
    # The log grows for as long as a snapshot is open, as in an export. This cuts it back afterwards.
    f"journal_size_limit = {64 * MEGABYTE}",
)
# Each connection has a cache of its own. In a large estate, a walk needs three pages for each asset.
_FIRST_CACHE_KB, _CACHE_KB = 32_000, 4_000
_UNAVAILABLE_CODES = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
)


class SQLiteConnection:
    def __init__(self, driver: aiosqlite.Connection) -> None:
        self._driver, self._deadline = driver, math.inf
        self._began = self.is_closed = False

    async def configure(self, cache_kb: int) -> None:
        for pragma in (*_PRAGMAS, f"cache_size = -{cache_kb}"):
            await self.fetch(f"PRAGMA {pragma}", ())
        # Cancelling a task does not stop SQLite; this does.
        await self._driver.set_progress_handler(lambda: time.monotonic() > self._deadline, 500_000)

    async def begin_reading(self, seconds: float | None) -> None:
        self._deadline, self._began = time.monotonic() + (seconds or math.inf), True
        await self.fetch("BEGIN", ())

    async def begin_writing(self) -> None:
        self._began = True
        # IMMEDIATE waits for the lock. A deferred BEGIN would fail at its first write if another process held it.
        await self.fetch("BEGIN IMMEDIATE", ())

    async def fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        values = [base.as_json(each) if isinstance(each, list) else each for each in parameters]
        return list(await self._driver.execute_fetchall(sql, values))

    look_up = search = fetch

    async def write_rows(self, sql: str, rows: Sequence[RawRow]) -> None:
        await self._driver.executemany(sql, rows)

    async def append(self, _table: str, _columns: Sequence[str], sql: str, rows: Sequence[RawRow]) -> None:
        await self.write_rows(sql, rows)

    async def commit(self) -> None:
        await self._driver.commit()
        self._began = False

    async def rollback(self) -> None:
        if self._began:
            await self._driver.rollback()
        self._deadline, self._began = math.inf, False

    async def close(self) -> None:
        self._deadline, self.is_closed = 0, True
        try:
            # SQLite puts off closing while a cancelled call still has its cursor, and would keep the write lock.
            with suppress(sqlite3.Error):
                await self._driver.rollback()
        finally:
            await self._driver.close()


class SQLite(base.EqualByCompiler):
    compiler = sqlite.dialect()
    lock = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self.path = path

    async def connect(self, is_first: bool) -> SQLiteConnection:
        # Fails early if the file cannot be opened. aiosqlite's thread would print a traceback at exit.
        sqlite3.connect(self.path).close()
        connection = SQLiteConnection(await aiosqlite.connect(self.path, cached_statements=300, **_OPTIONS))
        try:
            await connection.configure(_FIRST_CACHE_KB if is_first else _CACHE_KB)
        except BaseException:
            await connection.close()
            raise
        return connection

    def migration_engine(self) -> AsyncEngine:
        url = sa.URL.create("sqlite+aiosqlite", database=str(self.path))
        return create_async_engine(url, connect_args=_OPTIONS, poolclass=sa.NullPool)

    def among(self, column: sa.ColumnElement[Any], values: Members) -> sa.ColumnElement[bool]:
        return column.in_(sa.select(_each(values)))

    def also_among(self, column: sa.ColumnElement[Any], values: Members) -> sa.ColumnElement[bool]:
        return self.among(sa.UnaryExpression(column, operator=sa.custom_op("+")), values)

    def inline_table(self, rows: Rows, **columns: type[Scalar]) -> sa.Subquery:
        row = _each(rows)
        return sa.select(
            *(
                sa.func.json_extract(row, sa.literal_column(f"'$[{index}]'"), type_=base.sql_type(kind)).label(name)
                for index, (name, kind) in enumerate(columns.items())
            )
        ).subquery()

    def rows_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        return f"VALUES ({', '.join('?' * len(columns))})"

    def is_one_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        # With `(a, b) IN (VALUES …)`, SQLite may find the rows by `a` alone.
        return " AND ".join(f'"{column.name}" = ?' for column in columns)

    def update_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        changes = ", ".join(f'"{column.name}" = ?' for column in columns)
        return f'UPDATE "{columns[0].table.name}" SET {changes} WHERE id = ?'

    def position(self, text: sa.ColumnElement[str], part: str) -> sa.ColumnElement[int]:
        return sa.func.instr(text, part, type_=sa.Integer)

    def ordered(self, text: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
        return text

    def rows_with_terms(self, table: sa.Table, condition: Condition) -> sa.Select[Any]:
        return text_index.fts_rows(table, condition)

    def change_of_terms(self, table: sa.Table) -> str:
        return text_index.fts_change(table.name)

    def translate(self, error: BaseException) -> Exception | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return BusyError(BUSY)
        if code == sqlite3.SQLITE_INTERRUPT:
            return TimeoutError()
        return UnavailableError(UNAVAILABLE) if code in _UNAVAILABLE_CODES else None


def _each(values: Members | Rows) -> sa.ColumnElement[Any]:
    return sa.func.json_each(base.as_parameter(values, sa.Text())).table_valued("value").c.value
