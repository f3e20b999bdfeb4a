"""The statements of a script that make, rename, alter or drop a lasting table, view or schema, in their order."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.sql import statements as kinds
from domain.sql.alterations import Alteration, alterations_of, defined_fields
from domain.sql.dialects import habits_of
from domain.sql.findings import DatasetName, Field
from domain.sql.marks import CONDITIONAL, DEFAULTS, Unread

_LEGACY_RENAMES = re.compile(r"(?i)legacy_alter_table\W+(\w+)")
_NAME = r'(?:"[^"]+"|[\w$]+)'
# sqlglot parses neither the rename of a schema nor the drop of several.
_SCHEMA_RENAME = re.compile(rf"(?i)alter\s+schema\s+({_NAME})\s+rename\s+to\s+({_NAME})")
_SCHEMAS_DROP = re.compile(rf"(?i)drop\s+schema\s+(?:if\s+exists\s+)?({_NAME}(?:\s*,\s*{_NAME})+)\s+cascade")


class Create(NamedTuple):
    table: DatasetName
    is_view: bool
    # The tables that the statement names. Redshift's WITH NO SCHEMA BINDING ties a view to none.
    tied_to: frozenset[DatasetName]
    # The script goes on to drop or rename it, so the script's links do not have this name.
    is_staging: bool
    # Empty unless it lists them all.
    fields: tuple[Field, ...]


class Rename(NamedTuple):
    table: DatasetName
    to: DatasetName
    # It stands in no branch.
    is_certain: bool
    # After SQLite's PRAGMA legacy_alter_table, views go on reading the old name.
    leaves_views: bool = False


class Alter(NamedTuple):
    table: DatasetName
    alteration: Alteration
    is_certain: bool


class Drop(NamedTuple):
    table: DatasetName
    cascades: bool
    is_certain: bool


class SchemaChange(NamedTuple):
    """A schema has no dataset, so a made-up table in it stands for it."""

    table: DatasetName
    # None if it is dropped with CASCADE. Without that, only an empty schema can be dropped.
    to: DatasetName | None
    is_certain: bool


Ddl = Create | Rename | Alter | Drop


def ddl_of(
    statements: Sequence[exp.Expr], find: Callable[[exp.Table], DatasetName | None], dialect: Dialect
) -> Iterator[Ddl | SchemaChange]:
    def found(tables: Iterable[exp.Table | None]) -> list[DatasetName]:
        lasting = (each for each in tables if each and kinds.name_of(each) not in temporary)
        return [name for each in lasting if (name := find(each))]

    staging, temporary, is_legacy = kinds.staging_statements(statements), set[kinds.Name](), False
    # What cannot be read may make the views again that a CASCADE took.
    last_unread = max((at for at, each in enumerate(statements) if isinstance(each, Unread)), default=-1)
    for position, statement in enumerate(statements):
        is_view, is_certain = kinds.is_of_view(statement), not statement.meta_get(CONDITIONAL)
        if isinstance(statement, exp.Pragma) and (setting := _LEGACY_RENAMES.search(statement.sql())):
            is_legacy = setting[1].lower() in ("on", "true", "yes", "1")
        if (made := kinds.created_table(statement)) and kinds.is_temporary(statement):
            temporary.add(kinds.name_of(made))
        for table in found([made]):
            is_tied = is_view and not statement.args.get("no_schema_binding")
            named = found(statement.find_all(exp.Table) if is_tied else ())
            fields = defined_fields(statement, dialect)
            yield Create(table, is_view, frozenset(named), position in staging, tuple(fields))
        if isinstance(statement, exp.Alter) and isinstance(statement.this, exp.Table):
            for table in found([statement.this]):
                yield from (Alter(table, each, is_certain) for each in alterations_of(statement, dialect))
        for pair in (each for each in map(found, kinds.renamings(statement)) if len(each) == 2):
            yield Rename(pair[0], pair[1], is_certain, is_legacy)
        dropped = kinds.dropped_tables(statement)
        cascades = bool(statement.args.get("cascade")) and position > last_unread
        yield from (Drop(each, cascades, is_certain) for each in found(dropped))
        temporary.difference_update(map(kinds.name_of, dropped))
        for old, new in _changed_schemas(statement) if habits_of(dialect).views_depend_on_sources else ():
            # What cannot be read may move a schema's views out before it is dropped, or make them again.
            for table in found([old]) if new or last_unread < 0 else ():
                yield SchemaChange(table, find(new) if new else None, is_certain)


def _changed_schemas(statement: exp.Expr) -> Iterator[tuple[exp.Table, exp.Table | None]]:
    """A table in each schema that it drops or renames, and one in the schema's new name."""

    def within(schema: str) -> exp.Table:
        table = exp.table_("t", db=exp.to_identifier(schema.strip('"'), quoted=schema.startswith('"')))
        table.meta[DEFAULTS] = statement.meta_get(DEFAULTS)
        return table

    if isinstance(statement, exp.Drop) and statement.kind == "SCHEMA" and statement.args.get("cascade"):
        for table in (each.copy() for each in statement.find_all(exp.Table) if each.db):
            table.set("this", exp.to_identifier("t"))
            yield table, None
    elif isinstance(statement, exp.Command):
        if drop := _SCHEMAS_DROP.fullmatch(text := kinds.text_of(statement).strip()):
            yield from ((within(each), None) for each in re.findall(_NAME, drop[1]))
        elif rename := _SCHEMA_RENAME.fullmatch(text):
            yield within(rename[1]), within(rename[2])
