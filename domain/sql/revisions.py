"""What is new in one version of a job's SQL, beyond the links and select lists that its analysis gives."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp

from domain.history.reports import SqlRole
from domain.sql import statements as kinds
from domain.sql.alterations import (
    Alteration,
    alterations_of,
    defined_columns,
    dropped_routines,
    may_remove_unseen,
    type_text,
)
from domain.sql.ddl import Ddl, SchemaChange, ddl_of
from domain.sql.effects import effects_of
from domain.sql.errors import NotUnderstoodError, cause_of
from domain.sql.findings import DatasetName
from domain.sql.formulas import Formulas
from domain.sql.marks import SPOT, Gap, Spot, Unread
from domain.sql.naming import Dataset, EventCatalog
from domain.sql.requests import SqlRequest, follow


@dataclass
class Revision:
    # By table, the lower-case names of the columns that are computed differently, or ROWS. None stands for all tables.
    recomputed: dict[Dataset | None, set[str]] = field(default_factory=dict)
    # The types that it casts those columns to, and that it used to, where they differ.
    casts: dict[str, str] = field(default_factory=dict)
    old_casts: dict[str, str] = field(default_factory=dict)
    altered: dict[Dataset, list[Alteration]] = field(default_factory=dict)
    # The columns of each table that it defines, and did not before. None are listed for one that is LIKE another.
    defined: dict[Dataset, dict[str, str]] = field(default_factory=dict)
    dropped: set[Dataset] = field(default_factory=set)
    # Its new statements that make, rename, alter or drop a table.
    ddl: list[Ddl] = field(default_factory=list)
    dropped_routines: set[str] = field(default_factory=set)
    # The tables that it creates, and those that the old version did and left in place.
    created: set[Dataset] = field(default_factory=set)
    created_before: set[Dataset] = field(default_factory=set)
    # Why the effect of some new statement cannot be told.
    unread: list[str] = field(default_factory=list)


def revise(request: SqlRequest, old_query: str | None) -> Revision:
    """Never raises for bad SQL. Without the old query, nothing counts as computed differently."""
    try:
        return _Reviser(request, old_query).revision
    except Exception as error:
        return Revision(unread=[cause_of(error)])


class _Reviser:
    def __init__(self, request: SqlRequest, old_query: str | None) -> None:
        run = follow(request, set())
        self._dialect, self.revision = run.dialect, Revision()
        self._catalog = EventCatalog(request.inputs, request.outputs, lambda _: None, run.dialect, run.home)
        new, old = _comparable(run.statements), _earlier(request, old_query)
        renamed = (name for each in new for _, name in kinds.renamings(each))
        self._own_tables = set(map(kinds.name_of, (*filter(None, map(kinds.created_table, new)), *renamed)))
        # The columns of the tables that it has made and not altered since.
        self._made: dict[kinds.Name, dict[str, str]] = {}
        same = set(new).intersection(old)
        added, removed = ([each for each in side if each not in same] for side in (new, old))

        dropped, dropped_before = (effects_of(side, self._find).dropped for side in (new, old))
        self.revision.dropped = dropped - dropped_before
        self.revision.created, self.revision.created_before = self._created(new), self._created(old) - dropped_before
        for statement in added:
            self._add_definition(statement, removed)
            self._add_rebuilding(statement)
        for table in {self._written(each) for each in (*added, *removed) if _computes(each)} if old else ():
            self._compare(table, added, removed)
        # Last, since the catalog afterwards counts these names as listed.
        ddl = ddl_of(added, self._name, self._dialect) if run.home else ()
        self.revision.ddl = [each for each in ddl if not isinstance(each, SchemaChange)]

    def _find(self, table: exp.Table) -> Dataset | None:
        return self._catalog.listed(table)

    def _name(self, table: exp.Table) -> DatasetName | None:
        """Also for a table that the event does not list, as one that the script renames and then drops."""
        with suppress(NotUnderstoodError):
            return DatasetName(*self._catalog.table(table))
        return None

    def _is_placed(self, table: exp.Table) -> bool:
        name = kinds.name_of(table)
        return name in self._own_tables or kinds.has_sign(name) or self._find(table) is not None

    def _created(self, statements: Iterable[exp.Expr]) -> set[Dataset]:
        return {table for each in statements if kinds.creates_table(each) and (table := self._written(each))}

    def _written(self, statement: exp.Expr) -> Dataset | None:
        """None for a bare SELECT or a temporary table, which may feed any of the job's tables."""
        named = statement.this if isinstance(statement, exp.DML | exp.Alter) else kinds.created_table(statement)
        table = named.find(exp.Table) if isinstance(named, exp.Expr) else None
        return self._find(table) if table and not kinds.is_temporary(statement) else None

    def _add_definition(self, statement: exp.Expr, removed: Sequence[exp.Expr]) -> None:
        revision, spot = self.revision, statement.meta_get(SPOT) or Spot()
        if isinstance(statement, Unread):
            revision.unread.append(str(statement.gap))
        elif may_remove_unseen(statement):
            revision.unread.append(str(Gap(spot, "it alters or drops something, in a way that is not read")))
        revision.dropped_routines.update(dropped_routines(statement))
        if unplaced := next((each for each in _taken_from(statement) if not self._is_placed(each)), None):
            revision.unread.append(str(Gap(spot, f"the event does not say where {unplaced.name[:200]} is")))
        if (table := self._written(statement)) is None:
            return
        if isinstance(statement, exp.Alter):
            revision.altered.setdefault(table, []).extend(alterations_of(statement, self._dialect))
        elif columns := defined_columns(statement, self._dialect):
            versions = (defined_columns(each, self._dialect) for each in removed if self._written(each) == table)
            if before := next(filter(None, versions), None):
                revision.altered.setdefault(table, []).extend(_differences(before, columns))
            elif not statement.args.get("exists"):
                revision.defined[table] = columns
                revision.altered.pop(table, None)
        elif kinds.creates_table(statement) and not (statement.expression or statement.args.get("exists")):
            revision.defined[table] = {}

    def _add_rebuilding(self, statement: exp.Expr) -> None:
        """A table that is made under another name and then renamed is defined anew, types and all."""
        if made := kinds.created_table(statement):
            self._made[kinds.name_of(made)] = defined_columns(statement, self._dialect)
        elif isinstance(statement, exp.Alter) and isinstance(statement.this, exp.Table):
            columns = self._made.pop(kinds.name_of(statement.this), None)
            for _, new in kinds.renamings(statement):
                if columns and (table := self._find(new)):
                    self.revision.defined[table] = columns
                    self.revision.altered.pop(table, None)

    def _compare(self, table: Dataset | None, added: Sequence[exp.Expr], removed: Sequence[exp.Expr]) -> None:
        new, old = (
            Formulas([each.copy() for each in side if _computes(each) and self._written(each) == table])
            for side in (added, removed)
        )
        self.revision.recomputed[table] = names = new.differences(old)
        for name in (name for name in names if new.cast_of(name) != old.cast_of(name)):
            for casts, side in ((self.revision.casts, new), (self.revision.old_casts, old)):
                casts |= {name: type_text(to, self._dialect)} if (to := side.cast_of(name)) else {}


def _earlier(request: SqlRequest, query: str | None) -> list[exp.Expr]:
    try:
        statements = follow(request._replace(query=query), set()).statements if query else []
    except Exception:
        return []
    # With structured logs, dbt-ol reports the statement that dbt has made of a model's select.
    selects = [each.expression.unnest() for each in statements if kinds.creates_table(each) and each.expression]
    return _comparable(selects[:1] if selects and request.role is SqlRole.MODEL else statements)


def _comparable(statements: Iterable[exp.Expr]) -> list[exp.Expr]:
    """Layout and comments make no difference to a tree. This makes the case of unquoted names make none."""
    copies = [each.copy() for each in statements]
    for name in (each for statement in copies for each in statement.find_all(exp.Identifier)):
        if not name.quoted:
            name.set("this", name.name.lower())
    return copies


def _taken_from(statement: exp.Expr) -> list[exp.Table]:
    is_alter = isinstance(statement, exp.Alter) and isinstance(statement.this, exp.Table)
    return [statement.this] if is_alter else kinds.dropped_tables(statement)


def _computes(statement: exp.Expr) -> bool:
    return isinstance(statement, exp.DML | exp.Query) or (kinds.creates_table(statement) and bool(statement.expression))


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Alteration]:
    gone = [Alteration(name, None) for name in before if name not in after]
    return gone + [
        Alteration(name, kind, retypes=name in before) for name, kind in after.items() if before.get(name) != kind
    ]
