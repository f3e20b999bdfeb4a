from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
import sqlalchemy
from sqlalchemy import BigInteger, BindParameter, Column, ColumnElement, Select, String, Subquery, Text, literal
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine

from domain.search.terms import Condition

# PostgreSQL's generic plan assumes that an array has ten elements. Beyond this many, a lookup is planned afresh.
MOST_KEYS = 10_000
# Up to this many rows, a write costs mostly its round trip.
FEW_ROWS = 60
# Sorts by code point on both databases, as Python does.
OrderedText = Text().with_variant(Text(collation="C"), "postgresql")

# The longest wait for a connection or a lock. Producers must be told to retry before they give up, at five seconds.
WAIT_SECONDS = 3
# Other processes poll for SQLite's lock, so a long series of writes must leave gaps in which they find it free.
PAUSE_SECONDS = 0.05
BUSY = "The database is busy with other requests"
UNAVAILABLE = "The database is unavailable"


class Parameter(BindParameter[Any]):
    """A placeholder in a statement that is compiled once. `look_up` gives it its value."""

    inherit_cache = True


@compiles(Parameter)
def _stays_a_parameter(given: Parameter, compiler: SQLCompiler, **options: Any) -> str:
    return str(compiler.visit_bindparam(given, **options | {"literal_binds": False}))  # type: ignore[no-untyped-call]


Scalar = int | str
Members = Collection[Scalar] | Parameter
Rows = Collection[Sequence[Scalar]] | Parameter
RawRow = Sequence[Any]


class Connection(Protocol):
    """Wraps the driver's connection directly, since a round trip through SQLAlchemy's costs several times as much."""

    @property
    def is_closed(self) -> bool: ...

    async def begin_reading(self, seconds: float | None) -> None:
        """Begin a snapshot whose statements are stopped after `seconds`."""

    async def begin_writing(self) -> None:
        """Begin as the only writer."""

    async def fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]: ...

    async def look_up(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        """Like `fetch`, for a statement that finds its rows by indexed keys, so that one plan suits all values."""

    async def search(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        """Like `fetch`, for a statement that must find its rows by the text index, however common the terms."""

    async def write_rows(self, sql: str, rows: Sequence[RawRow]) -> None:
        """Run a statement that has `Dialect.rows_of` in it. It may be held back until something needs it."""

    async def append(self, table: str, columns: Sequence[str], sql: str, rows: Sequence[RawRow], /) -> None:
        """Like `write_rows`, for a plain insert. PostgreSQL uses COPY for many rows."""

    async def commit(self) -> None: ...

    async def rollback(self) -> None:
        """Does nothing outside a transaction."""

    async def close(self) -> None: ...


class Dialect(Hashable, Protocol):
    @property
    def compiler(self) -> sqlalchemy.Dialect: ...

    @property
    def path(self) -> Path | None:
        """The database's file, if it is SQLite."""

    # The statement with which a migration becomes the only writer.
    lock: str

    async def connect(self, is_first: bool, /) -> Connection:
        """A pool's first connection is used most, and may get a larger cache."""

    def migration_engine(self) -> AsyncEngine: ...

    def among(self, column: ColumnElement[Any], values: Members) -> ColumnElement[bool]:
        """`column IN values`, with the values as one parameter."""

    def also_among(self, column: ColumnElement[Any], values: Members) -> ColumnElement[bool]:
        """Like `among`, but only as a filter on rows that another condition finds. It uses no index."""

    def inline_table(self, rows: Rows, **columns: type[Scalar]) -> Subquery:
        """The rows as a subquery with these columns, to join with."""

    def rows_of(self, columns: Sequence[Column[Any]]) -> str:
        """SQL that gives the rows of `Connection.write_rows`."""

    def is_one_of(self, columns: Sequence[Column[Any]]) -> str:
        """SQL that is true where these columns have the values of a row of `Connection.write_rows`."""

    def update_of(self, columns: Sequence[Column[Any]]) -> str:
        """SQL that sets these columns, for `Connection.write_rows` of their values and an id."""

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        """Where the part first stands in the text, counted from 1."""

    def ordered(self, text: ColumnElement[str]) -> ColumnElement[str]:
        """Text from outside the tables, sorted as theirs is."""

    def rows_with_terms(self, table: sqlalchemy.Table, condition: Condition) -> Select[Any]:
        """The ids of the rows that the table's text index finds, about in the order in which they were added."""

    def change_of_terms(self, table: sqlalchemy.Table) -> str | None:
        """SQL for `Connection.write_rows` of (null or 'delete', id, terms). None if the index keeps up by itself."""

    def translate(self, error: BaseException) -> Exception | None:
        """The error to raise in place of a driver's, or None if it is a bug of ours."""


class EqualByCompiler:
    """Dialects that write the same SQL are equal, so a statement is compiled once for all databases of a kind."""

    compiler: sqlalchemy.Dialect

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EqualByCompiler) and self.compiler is other.compiler

    def __hash__(self) -> int:
        return id(self.compiler)


def sql_type(kind: type[Scalar]) -> TypeEngine[Any]:
    return Text() if issubclass(kind, str) else BigInteger()


def as_parameter(values: Members | Rows, kind: TypeEngine[Any]) -> BindParameter[Any]:
    return Parameter(values.key, type_=kind) if isinstance(values, Parameter) else literal(list(values), kind)


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """The same value, for which a planner cannot use an index."""
    return column + ("" if isinstance(column.type, String) else 0)


def finds_any(query: Select[Any]) -> ColumnElement[bool]:
    """Like EXISTS, which PostgreSQL may run by hashing a whole table. The query must not select null."""
    return query.limit(1).scalar_subquery().is_not(None)


def bigint_sum(column: ColumnElement[int]) -> ColumnElement[int]:
    """PostgreSQL's own sum is a decimal."""
    return sqlalchemy.cast(sqlalchemy.func.sum(column), BigInteger)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
