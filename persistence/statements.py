"""Turns statements into the SQL and parameters that a driver takes, once for each shape."""

from collections import namedtuple
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import sqlalchemy
from sqlalchemy import Boolean, ClauseElement, Table
from sqlalchemy.sql.compiler import SQLCompiler

from persistence.dialects.base import Dialect, RawRow


@dataclass(frozen=True)
class _Shape:
    """Statements that differ only in their values are equal."""

    key: Hashable
    statement: ClauseElement = field(compare=False)


@dataclass
class _Compiled:
    compiler: SQLCompiler
    row: Callable[[RawRow], Any]
    # SQLite gives these columns as numbers.
    booleans: list[int]


class Prepared:
    def __init__(self, statement: ClauseElement, dialect: Dialect) -> None:
        key = statement._generate_cache_key()
        assert key is not None
        self._values, self._compiled = key.bindparams, _compile(_Shape(key.key, statement), dialect.compiler)
        self.sql = self._compiled.compiler.string

    def parameters(self, given: Mapping[str, object]) -> list[object]:
        compiler = self._compiled.compiler
        values = compiler.construct_params(dict(given), extracted_parameters=self._values, escape_names=False)
        assert values is not None
        return [values[name] for name in compiler.positiontup or ()]

    def named(self, rows: Sequence[RawRow]) -> list[Any]:
        if booleans := self._compiled.booleans:
            rows = [list(row) for row in rows]
            for row in rows:
                for index in booleans:
                    row[index] = None if row[index] is None else bool(row[index])
        return list(map(self._compiled.row, rows))


@lru_cache(maxsize=1_000)
def _compile(shape: _Shape, dialect: sqlalchemy.Dialect) -> _Compiled:
    statement = shape.statement
    compiler = dialect.statement_compiler(dialect, statement, cache_key=statement._generate_cache_key())
    columns = getattr(statement, "exported_columns", None) or {}
    row = namedtuple("Row", list(columns.keys()), rename=True)  # type: ignore[misc]
    booleans = [index for index, column in enumerate(columns) if isinstance(column.type, Boolean)]
    return _Compiled(compiler, partial(tuple.__new__, row), [] if dialect.supports_native_boolean else booleans)


@lru_cache(maxsize=500)
def built_once(build: Callable[..., ClauseElement], dialect: Dialect, *shape: Hashable) -> Prepared:
    return Prepared(build(dialect, *shape), dialect)


@lru_cache(maxsize=500)
def insert_sql(dialect: Dialect, table: Table, columns: tuple[str, ...], on_conflict: str | None) -> str:
    """`on_conflict` is the condition on which a row that exists is updated."""
    keys = [column.name for column in table.primary_key]
    sql = f'INSERT INTO "{table.name}" ({_listed(columns)}) {dialect.rows_of([table.c[name] for name in columns])}'
    if on_conflict is None:
        return sql
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in columns if name not in keys)
    return f"{sql} ON CONFLICT ({_listed(keys)}) DO " + (
        f"UPDATE SET {changes} WHERE {on_conflict}" if changes and on_conflict else "NOTHING"
    )


@lru_cache(maxsize=500)
def delete_sql(dialect: Dialect, table: Table) -> str:
    keys = list(table.primary_key)
    return f'DELETE FROM "{table.name}" WHERE ({_listed([key.name for key in keys])}) IN ({dialect.rows_of(keys)})'


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
