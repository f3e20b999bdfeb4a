"""Turns statements into the SQL and parameters that a driver takes, once for each shape."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import starmap
from typing import TYPE_CHECKING, Any

import msgspec
import sqlalchemy
from sqlalchemy import Boolean, ClauseElement, Table

from persistence.engine.dialects.base import Dialect, RawRow


@dataclass(frozen=True)
class _Shape:
    """Statements that differ only in their values are equal."""

    key: Hashable
    statement: ClauseElement = field(compare=False)


class Row(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    """A row has its columns as attributes. Structs are three times as quick to make as named tuples."""

    if TYPE_CHECKING:

        def __getattr__(self, column: str) -> Any: ...

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Compiled:
    def __init__(self, statement: ClauseElement, dialect: sqlalchemy.Dialect, **options: Any) -> None:
        self.compiler = dialect.statement_compiler(dialect, statement, **options)
        self.sql, self.parameter_names = self.compiler.string, self.compiler.positiontup or []
        columns = getattr(statement, "exported_columns", None) or {}
        names = [str(name) if name.isidentifier() else f"_{index}" for index, name in enumerate(columns.keys())]
        self._row: Any = msgspec.defstruct("Row", names, bases=(Row,))
        booleans = [index for index, column in enumerate(columns) if isinstance(column.type, Boolean)]
        # SQLite gives these columns as numbers.
        self._booleans = [] if dialect.supports_native_boolean else booleans

    def named(self, rows: Sequence[RawRow]) -> list[Row]:
        if self._booleans:
            rows = [list(row) for row in rows]
            for row in rows:
                for index in self._booleans:
                    row[index] = None if row[index] is None else bool(row[index])
        return list(starmap(self._row, rows))


def with_parameters(statement: ClauseElement, dialect: Dialect) -> tuple[Compiled, list[object]]:
    key = statement._generate_cache_key()
    assert key is not None
    compiled = _compile(_Shape(key.key, statement), dialect.compiler)
    values = compiled.compiler.construct_params(extracted_parameters=key.bindparams, escape_names=False)
    assert values is not None
    return compiled, [values[name] for name in compiled.parameter_names]


@lru_cache(maxsize=2_000)
def _compile(shape: _Shape, dialect: sqlalchemy.Dialect) -> Compiled:
    return Compiled(shape.statement, dialect, cache_key=shape.statement._generate_cache_key())


@lru_cache(maxsize=2_000)
def built_once(build: Callable[..., ClauseElement], dialect: Dialect, *shape: Hashable) -> Compiled:
    """Constants go into the SQL's text, where a cached plan can use them. So users' values must be `Parameter`s."""
    return Compiled(build(dialect, *shape), dialect.compiler, compile_kwargs={"literal_binds": True})


@lru_cache(maxsize=500)
def insert_sql(dialect: Dialect, table: Table, columns: tuple[str, ...], on_conflict: str | None) -> str:
    """`on_conflict` is the condition for updating a row that exists. Empty keeps the row; None raises."""
    keys = [column.name for column in table.primary_key]
    sql = f'INSERT INTO "{table.name}" ({_listed(columns)}) {dialect.rows_of([table.c[name] for name in columns])}'
    if on_conflict is None:
        return sql
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in columns if name not in keys)
    return f"{sql} ON CONFLICT ({_listed(keys)}) DO " + (
        f"UPDATE SET {changes} WHERE {on_conflict}" if changes and on_conflict else "NOTHING"
    )


@lru_cache(maxsize=500)
def update_sql(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    """The last of the columns is the id."""
    return dialect.update_of([table.c[name] for name in columns[:-1]])


@lru_cache(maxsize=500)
def delete_sql(dialect: Dialect, table: Table) -> str:
    return f'DELETE FROM "{table.name}" WHERE {dialect.is_one_of(list(table.primary_key))}'


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
