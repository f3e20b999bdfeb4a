"""The statements of a script that make, rename, alter or drop a lasting table or view, in their order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.sql import statements as kinds
from domain.sql.alterations import Alteration, alterations_of
from domain.sql.findings import DatasetName
from domain.sql.marks import CONDITIONAL


class Create(NamedTuple):
    table: DatasetName
    is_view: bool
    # The tables that the statement names. Redshift's WITH NO SCHEMA BINDING ties a view to none.
    tied_to: frozenset[DatasetName]
    # The script goes on to drop or rename it, so the script's links do not have this name.
    is_staging: bool


class Rename(NamedTuple):
    table: DatasetName
    to: DatasetName


class Alter(NamedTuple):
    table: DatasetName
    alteration: Alteration


class Drop(NamedTuple):
    """Only one that is certain to run."""

    table: DatasetName


Ddl = Create | Rename | Alter | Drop


def ddl_of(
    statements: Sequence[exp.Expr], find: Callable[[exp.Table], DatasetName | None], dialect: Dialect
) -> Iterator[Ddl]:
    def found(tables: Iterable[exp.Table | None]) -> list[DatasetName]:
        return [name for each in tables if each and (name := find(each))]

    staging = kinds.staging_statements(statements)
    for position, statement in enumerate(statements):
        is_view = kinds.is_of_view(statement)
        for table in () if kinds.is_temporary(statement) else found([kinds.created_table(statement)]):
            is_tied = is_view and not statement.args.get("no_schema_binding")
            named = found(statement.find_all(exp.Table) if is_tied else ())
            yield Create(table, is_view, frozenset(named), position in staging)
        if isinstance(statement, exp.Alter) and isinstance(statement.this, exp.Table):
            for table in found([statement.this]):
                yield from (Alter(table, each) for each in alterations_of(statement, dialect))
        yield from (Rename(*pair) for pair in map(found, kinds.renamings(statement)) if len(pair) == 2)
        yield from map(Drop, () if statement.meta_get(CONDITIONAL) else found(kinds.dropped_tables(statement)))
