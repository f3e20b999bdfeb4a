import asyncio
import math
import time
from collections.abc import Awaitable, Collection, Sequence
from typing import Any, TypeVar
from uuid import uuid4

import asyncpg
from sqlalchemy import (
    ARRAY,
    BigInteger,
    BindParameter,
    Column,
    ColumnElement,
    Integer,
    NullPool,
    String,
    Subquery,
    Text,
    func,
    literal,
    select,
    type_coerce,
)
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from domain.errors import BusyError, InvalidInputError, UnavailableError
from persistence.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Members, RawRow, Scalar, type_of
from persistence.patience import Patience

T = TypeVar("T")

_WRITER_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'catchmnt')})"
# A plan cached while the tables were small would go on scanning them. SET LOCAL is safe behind a pooler.
_SETTINGS = "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1"
# A replica that freezes, or whose machine is gone, must not keep the others from writing for ever.
_LOST_WRITER = "SET LOCAL idle_in_transaction_session_timeout = '120s'"
# Connection, a standby, idling, authorization, no such database, resources, shutdown, the disk.
_AWAY = ("08", "25006", "25P03", "28", "3D", "53", "57", "58")
_LONGEST_WRITE_SECONDS = 900
# COPY takes more round trips, and half the time for each row.
_FEWEST_COPIED = 140


class PostgreSQLConnection:
    def __init__(self, driver: "asyncpg.Connection[Any]") -> None:
        self._driver = driver
        self._patience: float = WAIT_SECONDS
        self._deadline: float | None = None

    @property
    def is_closed(self) -> bool:
        return self._driver.is_closed()

    async def begin_reading(self, seconds: float | None) -> None:
        timeout = f"SET LOCAL statement_timeout = {math.ceil((seconds or 0) * 1000)}"
        await self._answer(self._driver.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_SETTINGS}; {timeout}"))
        self._patience = (seconds or _LONGEST_WRITE_SECONDS) + 1
        self._deadline = time.monotonic() + seconds if seconds else None

    async def begin_writing(self) -> None:
        # READ COMMITTED, so that a writer that waited sees what the one before it wrote.
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = '{WAIT_SECONDS}s'"
        await self._answer(self._driver.execute(f"{begin}; {_LOST_WRITER}; {_WRITER_LOCK}"))
        self._patience = _LONGEST_WRITE_SECONDS

    async def fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        # statement_timeout starts anew with each statement. At this one, the driver has the server cancel it.
        left = self._deadline and max(self._deadline - time.monotonic(), 0.001)
        return await self._answer(self._driver.fetch(sql, *parameters, timeout=left))

    async def write_rows(self, sql: str, rows: Sequence[RawRow]) -> None:
        await self.fetch(sql, list(zip(*rows, strict=True)))

    async def append(self, table: str, columns: Sequence[str], sql: str, rows: Sequence[RawRow]) -> None:
        if len(rows) < _FEWEST_COPIED:
            return await self.write_rows(sql, rows)
        await self._answer(self._driver.copy_records_to_table(table, columns=columns, records=rows))
        return None

    async def commit(self) -> None:
        if await self._answer(self._driver.execute("COMMIT")) != "COMMIT":
            raise RuntimeError("A transaction went on after one of its statements had failed")

    async def rollback(self) -> None:
        self._patience, self._deadline = WAIT_SECONDS, None
        if self._driver.is_in_transaction():
            await self._answer(self._driver.execute("ROLLBACK"))

    async def close(self) -> None:
        self._driver.terminate()

    async def _answer(self, request: Awaitable[T]) -> T:
        """A server that has frozen, or a network that has gone, sends no error."""
        patience = Patience(self._patience + 0.5)
        try:
            async with patience:
                return await request
        except TimeoutError:
            if not patience.has_run_out:
                raise
            self._driver.terminate()
            raise ConnectionError("It does not answer") from None
        except (asyncio.CancelledError, asyncpg.InternalClientError):
            # Its state is not known. The driver is also at a loss between a server's farewell and its hanging up.
            self._driver.terminate()
            raise


class PostgreSQL:
    compiler = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
    lock = _WRITER_LOCK
    path = None

    def __init__(self, url: str) -> None:
        self._url = url
        self._is_pooled: bool | None = None

    async def connect(self) -> PostgreSQLConnection:
        if self._is_pooled is None:
            self._is_pooled = await self._check_server()
        # A pooler such as PgBouncer hands each transaction to any server, which has not seen our prepared statements.
        return PostgreSQLConnection(await self._driver(cached_statements=0 if self._is_pooled else 300))

    def migration_engine(self) -> AsyncEngine:
        arguments = {
            "async_creator_fn": self._driver,
            "prepared_statement_cache_size": 0,
            "prepared_statement_name_func": lambda: f"catchment_{uuid4().hex}",
        }
        return create_async_engine(
            "postgresql+asyncpg://", connect_args=arguments, poolclass=NullPool, isolation_level="READ COMMITTED"
        )

    async def _check_server(self) -> bool:
        """Returns whether a pooler stands before it, which makes up a process id of its own."""
        driver = await self._driver()
        try:
            if (encoding := driver.get_settings().server_encoding) not in ("UTF8", "SQL_ASCII"):
                raise InvalidInputError(f"The database's encoding is {encoding}; it must be UTF8")
            return bool(
                await driver.fetchval("SELECT pg_backend_pid()", timeout=WAIT_SECONDS) != driver.get_server_pid()
            )
        finally:
            driver.terminate()

    async def _driver(self, cached_statements: int = 0) -> "asyncpg.Connection[Any]":
        try:
            # asyncpg reads libpq's URL options, such as sslmode, which SQLAlchemy would refuse.
            return await asyncpg.connect(self._url, timeout=WAIT_SECONDS, statement_cache_size=cached_statements)
        except ValueError as error:
            if isinstance(error, OSError):
                raise
            # Its own message may quote the password.
            raise InvalidInputError(
                "The database URL is not valid: check its options, and percent-encode the password"
            ) from None

    def among(self, column: ColumnElement[Any], values: Members) -> ColumnElement[bool]:
        array: ARRAY[Any] = ARRAY(Text if isinstance(column.type, String) else BigInteger)
        return column == func.any(
            type_coerce(values, array) if isinstance(values, BindParameter) else literal(list(values), array)
        )

    def inline_table(self, columns: Sequence[str], rows: Collection[Sequence[Scalar]]) -> Subquery:
        return select(
            *(
                func.unnest(literal(list(values), ARRAY(kind := type_of(values[0]))), type_=kind).label(name)
                for name, values in zip(columns, zip(*rows, strict=True), strict=True)
            )
        ).subquery()

    def rows_of(self, columns: Sequence[Column[Any]]) -> str:
        kinds = ("TEXT" if isinstance(each.type, String) else each.type.compile(self.compiler) for each in columns)
        return f"SELECT * FROM unnest({', '.join(f'${number}::{kind}[]' for number, kind in enumerate(kinds, 1))})"

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        return func.strpos(text, part, type_=Integer)

    def translate(self, error: BaseException) -> Exception | None:
        state = getattr(error, "sqlstate", None) or ""
        if state == asyncpg.LockNotAvailableError.sqlstate:
            return BusyError(BUSY)
        if state == asyncpg.QueryCanceledError.sqlstate or isinstance(error, TimeoutError):
            return TimeoutError()
        return UnavailableError(UNAVAILABLE) if state.startswith(_AWAY) or isinstance(error, OSError) else None
