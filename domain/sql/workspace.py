"""The tables as a script sees them: the catalog's, and those that its earlier statements made."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from sqlglot import Dialect, exp

from domain.sql.errors import NotUnderstoodError
from domain.sql.queries import bare_reference
from domain.sql.shapes import NO_TABLE, REST, Field, Shape, doubt
from domain.sql.spelling import is_dialect, spell
from domain.sql.statements import Name, is_same_table, name_of

T = TypeVar("T", bound=Hashable)


class Catalog(Protocol[T]):
    def table(self, reference: exp.Table) -> T:
        """The identity of a table that is read or written. Temporary ones are never asked for."""

    def columns(self, table: T) -> Sequence[str] | None:
        """Its full schema in order, or None if that is unknown."""


class Workspace(Generic[T]):
    def __init__(self, dialect: Dialect, catalog: Catalog[T]) -> None:
        self._dialect = dialect
        self._catalog = catalog
        self._defaults: dict[str, exp.Expr] = {}
        self.temporary: dict[Name, Shape] = {}
        # Those among the temporary tables that are ordinary ones, which the script drops or renames.
        self.staged: list[Name] = []
        self.created: dict[T, Sequence[str] | None] = {}

    def use(self, statement: exp.Use) -> None:
        kind = statement.text("kind").upper()
        parts: list[exp.Expr] = statement.this.parts if isinstance(statement.this, exp.Table) else []
        if kind not in ("", "DATABASE", "CATALOG", "SCHEMA"):
            return
        has_databases = is_dialect(self._dialect, "snowflake", "tsql")
        if len(parts) > 1:
            self._defaults = {"catalog": parts[-2], "db": parts[-1]}
        elif parts and (kind == "CATALOG" or (has_databases and kind != "SCHEMA")):
            self._defaults = {"catalog": parts[0]}
        elif parts:
            self._defaults["db"] = parts[0]

    def identity(self, table: exp.Table) -> T:
        reference = bare_reference(table)
        if not all(isinstance(part, exp.Identifier) for part in reference.parts):
            raise NotUnderstoodError("the name of a table is only known when the SQL runs")
        for qualifier, default in self._defaults.items():
            if not reference.args.get(qualifier) and not table.catalog:
                reference.set(qualifier, default.copy())
        return self._catalog.table(reference)

    def temporary_name(self, table: exp.Table) -> Name | None:
        name = name_of(table)
        if name in self.temporary:
            return name
        if name[:-1] in (("pg_temp",), ("_session",), ("global_temp",)) and name[-1:] in self.temporary:
            return name[-1:]
        return next((other for other in self.staged if other in self.temporary and is_same_table(name, other)), None)

    def columns(self, table: exp.Table) -> Sequence[str] | None:
        if name := self.temporary_name(table):
            return self.temporary[name].names
        identity = self.identity(table)
        return self.created[identity] if identity in self.created else self._catalog.columns(identity)

    def shape(self, table: exp.Table) -> Shape:
        if name := self.temporary_name(table):
            return self.temporary[name]
        is_stage = isinstance(table.this, exp.Var | exp.Literal) and table.name.startswith("@")
        if is_stage or name_of(table) in (("dual",), ("sys", "dual")):
            return NO_TABLE
        if name_of(table)[0].startswith(("#", "@")):
            raise NotUnderstoodError(f"it reads the temporary table {name_of(table)[0]}, which it does not create")
        return Shape.of_table(self.identity(table), self.columns(table))

    def fill(self, name: Name, added: Shape) -> None:
        """Adds rows or values to a temporary table. The added fields bear the table's names, where they have any."""
        held = self.temporary[name]
        unplaced = frozenset().union(*(field.origins for field in added.fields if not field.name))
        fields = [held.field(each.key, each.name) for each in added.fields if each.name and not held.find(each.key)]
        filled = (
            field._replace(origins=field.origins | (found.origins if (found := added.find(field.key)) else unplaced))
            for field in (*held.fields, *fields)
        )
        self.temporary[name] = held.with_fields(filled, added)

    def alter(self, statement: exp.Alter) -> None:
        """Follows added columns. After any other change to them, their order is no longer known."""
        actions = statement.args.get("actions") or ()
        added = [each for action in actions for each in action.find_all(exp.ColumnDef)]
        names = [spell(column.this, self._dialect) for column in added]
        is_reordered = any(column.args.get("position") for column in added) or any(
            isinstance(action, exp.RenameColumn) or action.text("kind").upper() == "COLUMN" for action in actions
        )
        if not names and not is_reordered:
            return
        if name := self.temporary_name(statement.this):
            held = self.temporary[name]
            rest = [Field(REST, "", doubt(held.tables), is_rest=True)] if is_reordered else []
            self.temporary[name] = replace(held, fields=(*rest, *held.fields, *map(Field.named, names)))
        else:
            before = None if is_reordered else self.columns(statement.this)
            # The catalog's schema may be from after the change.
            known = {column.lower() for column in before or ()}
            new = [name for name in names if name.lower() not in known]
            self.created[self.identity(statement.this)] = [*before, *new] if before else None

    def empty(self, name: Name) -> None:
        fields = (field._replace(origins=frozenset()) for field in self.temporary[name].fields)
        self.temporary[name] = Shape(tuple(fields))
