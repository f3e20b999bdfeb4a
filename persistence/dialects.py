"""All that differs between SQLite and PostgreSQL."""

import math
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Protocol

import asyncpg
import msgspec
from sqlalchemy import (
    ARRAY,
    URL,
    BigInteger,
    ColumnElement,
    Integer,
    Subquery,
    Table,
    Text,
    event,
    func,
    literal,
    literal_column,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.types import TypeEngine

from domain.errors import BusyError, InvalidInputError, UnavailableError

# Sorts by code point on both databases, as Python does.
OrderedText = Text().with_variant(Text(collation="C"), "postgresql")

# Producers give up after five seconds, and must hear "retry" before that.
WAIT_SECONDS = 3
_POOL: dict[str, Any] = {"pool_size": 10, "max_overflow": 10, "pool_timeout": WAIT_SECONDS}
BUSY = "The database is busy with another writer"
UNAVAILABLE = "The database is unavailable"

Scalar = int | str


class Dialect(Protocol):
    engine: AsyncEngine

    @property
    def insert(self) -> Callable[[Table], postgresql.Insert | sqlite.Insert]: ...

    async def begin_reading(self, connection: AsyncConnection, seconds: float | None) -> None:
        """Begin a snapshot whose statements are stopped after `seconds`."""

    async def begin_writing(self, connection: AsyncConnection) -> None:
        """Begin as the only writer."""

    def among(self, column: ColumnElement[Any], values: Collection[Scalar]) -> ColumnElement[bool]:
        """`column IN values`, with the values as one parameter."""

    def inline_table(self, columns: Sequence[str], rows: Collection[Sequence[Scalar]]) -> Subquery:
        """At least one row of values, to join with."""

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        """Where the part first stands in the text, counted from 1."""

    def translate(self, error: BaseException) -> Exception | None:
        """What a driver's error means for the caller, unless it is a fault of ours."""


def dialect_for(location: str) -> Dialect:
    if re.match(r"postgres(ql)?(\+asyncpg)?://", location):
        return PostgreSQL(location.replace("+asyncpg://", "://", 1))
    path = make_url(location).database if re.match(r"sqlite(\+aiosqlite)?://", location) else location
    if not path or path == ":memory:" or "://" in path:
        raise InvalidInputError("--database takes the path of a SQLite file or a postgresql:// URL")
    return SQLite(Path(path).expanduser())


def _type_of(value: Scalar) -> TypeEngine[Any]:
    return Text() if isinstance(value, str) else BigInteger()


class SQLite:
    insert = staticmethod(sqlite.insert)

    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite+aiosqlite", database=str(path))
        arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
        self.engine = create_async_engine(url, connect_args=arguments, hide_parameters=True, **_POOL)
        # Where aiosqlite cannot open a file, its thread may outlive the event loop and print a traceback.
        event.listen(self.engine.sync_engine, "do_connect", lambda *_: sqlite3.connect(path).close())
        event.listen(self.engine.sync_engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, entry: Any) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "cache_size = -16000"):
            connection.execute(f"PRAGMA {pragma}")
        state = entry.info

        # Cancelling a task does not stop SQLite; this does.
        def is_overdue() -> bool:
            return bool(time.monotonic() > state.get("deadline", math.inf))

        connection.run_async(lambda driver: driver.set_progress_handler(is_overdue, 500_000))

    async def begin_reading(self, connection: AsyncConnection, seconds: float | None) -> None:
        connection.info["deadline"] = time.monotonic() + (seconds or math.inf)
        await connection.exec_driver_sql("BEGIN")

    async def begin_writing(self, connection: AsyncConnection) -> None:
        connection.info["deadline"] = math.inf
        # A deferred BEGIN would fail at its first write, where this one waits its turn.
        await connection.exec_driver_sql("BEGIN IMMEDIATE")

    def among(self, column: ColumnElement[Any], values: Collection[Scalar]) -> ColumnElement[bool]:
        return column.in_(select(self._each(values).c.value))

    def inline_table(self, columns: Sequence[str], rows: Collection[Sequence[Scalar]]) -> Subquery:
        row = self._each(rows).c.value
        return select(
            *(
                func.json_extract(row, literal_column(f"'$[{index}]'"), type_=_type_of(sample)).label(name)
                for index, (name, sample) in enumerate(zip(columns, next(iter(rows)), strict=True))
            )
        ).subquery()

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        return func.instr(text, part, type_=Integer)

    @staticmethod
    def _each(values: Collection[object]) -> Any:
        return func.json_each(msgspec.json.encode(list(values)).decode()).table_valued("value")

    def translate(self, error: BaseException) -> Exception | None:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                return BusyError(BUSY)
            case sqlite3.SQLITE_INTERRUPT:
                return TimeoutError()
            case (
                sqlite3.SQLITE_CANTOPEN
                | sqlite3.SQLITE_NOTADB
                | sqlite3.SQLITE_READONLY
                | sqlite3.SQLITE_FULL
                | sqlite3.SQLITE_IOERR
            ):
                return UnavailableError(UNAVAILABLE)
        return None


class PostgreSQL:
    insert = staticmethod(postgresql.insert)

    _WRITER_LOCK = int.from_bytes(b"catchmnt")
    # A plan cached while the tables were small would go on scanning them.
    _SETTINGS = "set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)"
    # Connection, authorization, no such database, resources, shutdown.
    _UNAVAILABLE_CLASSES = ("08", "28", "3D", "53", "57")

    def __init__(self, url: str) -> None:
        self._url = url
        self.engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=self._connect, hide_parameters=True, **_POOL
        )

    async def _connect(self) -> "asyncpg.Connection[Any]":
        try:
            # asyncpg reads libpq's URL options, such as sslmode, which SQLAlchemy would refuse.
            connection = await asyncpg.connect(self._url, timeout=WAIT_SECONDS)
        except ValueError as error:
            if isinstance(error, OSError):
                raise
            # Its own message may quote the password.
            raise InvalidInputError(
                "The database URL is not valid: check its options, and percent-encode the password"
            ) from None
        if (encoding := connection.get_settings().server_encoding) not in ("UTF8", "SQL_ASCII"):
            await connection.close()
            raise InvalidInputError(f"The database's encoding is {encoding}; it must be UTF8")
        return connection

    async def begin_reading(self, connection: AsyncConnection, seconds: float | None) -> None:
        await connection.execution_options(isolation_level="REPEATABLE READ")
        await connection.execute(
            text(f"SELECT {self._SETTINGS}, set_config('statement_timeout', :timeout, true)"),
            {"timeout": f"{math.ceil((seconds or 0) * 1000)}ms"},
        )

    async def begin_writing(self, connection: AsyncConnection) -> None:
        # READ COMMITTED, so that a writer that waited sees what the one before it wrote.
        await connection.execution_options(isolation_level="READ COMMITTED")
        patience = f"set_config('lock_timeout', '{WAIT_SECONDS}s', true)"
        await connection.exec_driver_sql(f"SELECT {self._SETTINGS}, {patience}")
        await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self._WRITER_LOCK})")

    def among(self, column: ColumnElement[Any], values: Collection[Scalar]) -> ColumnElement[bool]:
        element = _type_of(next(iter(values))) if values else column.type
        return column == func.any(literal(list(values), ARRAY(element)))

    def inline_table(self, columns: Sequence[str], rows: Collection[Sequence[Scalar]]) -> Subquery:
        return select(
            *(
                func.unnest(literal(list(values), ARRAY(kind := _type_of(values[0]))), type_=kind).label(name)
                for name, values in zip(columns, zip(*rows, strict=True), strict=True)
            )
        ).subquery()

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        return func.strpos(text, part, type_=Integer)

    def translate(self, error: BaseException) -> Exception | None:
        state = getattr(error, "sqlstate", None) or ""
        if state == asyncpg.LockNotAvailableError.sqlstate:
            return BusyError(BUSY)
        if state == asyncpg.QueryCanceledError.sqlstate:
            return TimeoutError()
        return UnavailableError(UNAVAILABLE) if state.startswith(self._UNAVAILABLE_CLASSES) else None
