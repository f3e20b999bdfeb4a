from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import asyncpg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from domain.errors import BusyError, InvalidInputError, UnavailableError
from domain.search.terms import Condition
from persistence.engine.dialects import base, text_index
from persistence.engine.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Members, Rows, Scalar
from persistence.engine.dialects.postgresql_connection import WRITER_LOCK, PostgreSQLConnection
from persistence.engine.dialects.postgresql_url import PostgresUrl

# SQLSTATEs for a lost connection, a read-only standby, an idle timeout, a failed login, a missing database, a lack of
# resources, a shutdown and an I/O error.
_UNAVAILABLE_CODES = ("08", "25006", "25P03", "28", "3D", "53", "57", "58")


class PostgreSQL(base.EqualByCompiler):
    compiler = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
    lock = WRITER_LOCK
    path = None

    def __init__(self, url: str) -> None:
        self._url = PostgresUrl(url)
        self._is_pooled: bool | None = None

    async def connect(self, _is_first: bool) -> PostgreSQLConnection:
        if self._is_pooled is None:
            self._is_pooled = await self._check_server()
        # A pooler such as PgBouncer hands each transaction to any server, which has not seen our prepared statements.
        driver = await self._driver(cached_statements=0 if self._is_pooled else 300)
        await driver.set_type_codec("jsonb", schema="pg_catalog", encoder=base.as_json, decoder=str)
        return PostgreSQLConnection(driver)

    def migration_engine(self) -> AsyncEngine:
        arguments = {
            "async_creator_fn": self._driver,
            "prepared_statement_cache_size": 0,
            "prepared_statement_name_func": lambda: f"catchment_{uuid4().hex}",
        }
        return create_async_engine(
            "postgresql+asyncpg://", connect_args=arguments, poolclass=sa.NullPool, isolation_level="READ COMMITTED"
        )

    async def _check_server(self) -> bool:
        """Checks the encoding. Returns whether a pooler is in between, which shows in a made-up process id."""
        driver = await self._driver()
        try:
            if (encoding := driver.get_settings().server_encoding) not in ("UTF8", "SQL_ASCII"):
                raise InvalidInputError(f"The database's encoding is {encoding}; it must be UTF8")
            # A pooler repeats the name as it was spelled.
            if driver.get_settings().client_encoding.strip("'").replace("-", "").upper() != "UTF8":
                raise InvalidInputError("The database's connection option client_encoding must be UTF8")
            return bool(
                await driver.fetchval("SELECT pg_backend_pid()", timeout=WAIT_SECONDS) != driver.get_server_pid()
            )
        finally:
            driver.terminate()

    async def _driver(self, cached_statements: int = 0) -> "asyncpg.Connection[Any]":
        return await self._url.connect(WAIT_SECONDS, cached_statements)

    def among(self, column: sa.ColumnElement[Any], values: Members) -> sa.ColumnElement[bool]:
        return column == sa.func.any(_array(column, values))

    def also_among(self, column: sa.ColumnElement[Any], values: Members) -> sa.ColumnElement[bool]:
        # PostgreSQL hashes this subquery. With `= ANY` of a parameter, it would compare each row with each value.
        return column.in_(sa.select(sa.func.unnest(_array(column, values)))).is_(True)

    def inline_table(self, rows: Rows, **columns: type[Scalar]) -> sa.Subquery:
        row = sa.func.jsonb_array_elements(base.as_parameter(rows, JSONB())).column_valued()
        return sa.select(
            *(
                sa.cast(row.op("->>")(sa.literal_column(str(index))), base.sql_type(kind)).label(name)
                for index, (name, kind) in enumerate(columns.items())
            )
        ).subquery()

    def rows_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        kinds = ("TEXT" if isinstance(each.type, sa.String) else each.type.compile(self.compiler) for each in columns)
        return f"SELECT * FROM unnest({', '.join(f'${number}::{kind}[]' for number, kind in enumerate(kinds, 1))})"

    def is_one_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        names = ", ".join(f'"{column.name}"' for column in columns)
        return f"({names}) IN ({self.rows_of(columns)})"

    def update_of(self, columns: Sequence[sa.Column[Any]]) -> str:
        table, names = columns[0].table, [column.name for column in columns]
        changes, new = ", ".join(f'"{name}" = new_{name}' for name in names), ", ".join(f"new_{name}" for name in names)
        given = f"({self.rows_of([*columns, table.c.id])}) AS given ({new}, row_id)"
        return f'UPDATE "{table.name}" SET {changes} FROM {given} WHERE id = row_id'

    def position(self, text: sa.ColumnElement[str], part: str) -> sa.ColumnElement[int]:
        return sa.func.strpos(text, part, type_=sa.Integer)

    def ordered(self, text: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
        return text.collate("C")

    def rows_with_terms(self, table: sa.Table, condition: Condition) -> sa.Select[Any]:
        return text_index.gin_rows(table, condition)

    def change_of_terms(self, _table: sa.Table) -> None:
        return None

    def translate(self, error: BaseException) -> Exception | None:
        state = getattr(error, "sqlstate", None) or ""
        if state == asyncpg.LockNotAvailableError.sqlstate:
            return BusyError(BUSY)
        if state == asyncpg.QueryCanceledError.sqlstate or isinstance(error, TimeoutError):
            return TimeoutError()
        return (
            UnavailableError(UNAVAILABLE)
            if state.startswith(_UNAVAILABLE_CODES) or isinstance(error, OSError)
            else None
        )


def _array(column: sa.ColumnElement[Any], values: Members) -> sa.BindParameter[Any]:
    return base.as_parameter(values, sa.ARRAY(sa.Text if isinstance(column.type, sa.String) else sa.BigInteger))
