from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy
from sqlalchemy import BigInteger, BindParameter, Column, ColumnElement, Subquery, Text, bindparam
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlalchemy.types import TypeEngine

# Sorts by code point on both databases, as Python does.
OrderedText = Text().with_variant(Text(collation="C"), "postgresql")

# Producers give up after five seconds, and must hear "retry" before that.
WAIT_SECONDS = 3
BUSY = "The database is busy with other requests"
UNAVAILABLE = "The database is unavailable"

Scalar = int | str
# Or a parameter that stands for them, in a statement that is built once.
Members = Collection[Scalar] | BindParameter[Any]
RawRow = Sequence[Any]


class Connection(Protocol):
    """The driver's own, since a round trip through SQLAlchemy's costs several times as much."""

    @property
    def is_closed(self) -> bool: ...

    async def begin_reading(self, seconds: float | None) -> None:
        """Begin a snapshot whose statements are stopped after `seconds`."""

    async def begin_writing(self) -> None:
        """Begin as the only writer."""

    async def fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]: ...

    async def write_rows(self, sql: str, rows: Sequence[RawRow]) -> None:
        """Run a statement that has `Dialect.rows_of` in it."""

    async def append(self, table: str, columns: Sequence[str], sql: str, rows: Sequence[RawRow], /) -> None:
        """The same for a plain insert, for which there may be a faster way."""

    async def commit(self) -> None: ...

    async def rollback(self) -> None:
        """Does nothing outside a transaction."""

    async def close(self) -> None: ...


class Dialect(Hashable, Protocol):
    @property
    def compiler(self) -> sqlalchemy.Dialect: ...

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""

    # How a migration makes itself the only writer.
    lock: str

    async def connect(self) -> Connection: ...

    def migration_engine(self) -> AsyncEngine: ...

    def among(self, column: ColumnElement[Any], values: Members) -> ColumnElement[bool]:
        """`column IN values`, with the values as one parameter."""

    def inline_table(self, columns: Sequence[str], rows: Collection[Sequence[Scalar]]) -> Subquery:
        """At least one row of values, to join with."""

    def rows_of(self, columns: Sequence[Column[Any]]) -> str:
        """SQL that gives the rows of `Connection.write_rows`."""

    def position(self, text: ColumnElement[str], part: str) -> ColumnElement[int]:
        """Where the part first stands in the text, counted from 1."""

    def translate(self, error: BaseException) -> Exception | None:
        """What a driver's error means for the caller, unless it is a fault of ours."""


def given(name: str) -> BindParameter[Any]:
    """Values that come with each run of a statement that is built once."""
    return bindparam(name)


def type_of(value: Scalar) -> TypeEngine[Any]:
    return Text() if isinstance(value, str) else BigInteger()
