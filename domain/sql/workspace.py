"""The tables as a script sees them: the catalog's, and those that its earlier statements made."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from sqlglot import Dialect, exp

from domain.sql.alterations import Alteration, all_alterations_of, altered_names, inherited
from domain.sql.changes import WRITTEN
from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import CONDITIONAL, DEFAULTS, HIDDEN, OR_COLUMN, PATH, STAGE, Gap, Spot, qualified
from domain.sql.past import Past
from domain.sql.rewriting import OneOf
from domain.sql.shapes import NO_TABLE, NOTHING, REST, Field, Hidden, Shape, doubt
from domain.sql.statements import Name, has_sign, is_same_table, name_of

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
        # Where the statement stands that is being read.
        self.spot = Spot()
        self.temporary: dict[Name, Shape] = {}
        # Those among the temporary tables that are ordinary ones, which the script drops or renames.
        self.staged: list[Name] = []
        # The columns of the lasting tables that it has made or altered, and which of those it has made.
        self.created: dict[T, Sequence[str] | None] = {}
        self.made: set[T] = set()
        self.heirs: dict[T, list[T]] = {}
        self.past: Past[T] | None = None
        # The round of the loop that is being read, and the temporary tables that its first round left and dropped.
        self._round = 0
        self._after_first_round: dict[Name, Shape] = {}
        self._dropped: dict[Name, Shape] = {}

    def note_round(self, number: int) -> None:
        before, self._round = self._round, number
        if before == 1 < number:
            self._after_first_round = dict(self.temporary)
        if before < number > 1:
            # A call may have made them, which this round does not repeat.
            self.temporary = self._dropped | self.temporary
        elif number < before:
            # A loop may end at any point, so the sources of its first round stay.
            for name in self._after_first_round.keys() & self.temporary.keys():
                if (earlier := self._after_first_round[name]) != self.temporary[name]:
                    self.temporary[name] = earlier.union_by_name(self.temporary[name])
            self._after_first_round, self._dropped = {}, {}

    def drop(self, name: Name) -> None:
        shape = self.temporary.pop(name)
        if self._round == 1:
            self._dropped[name] = shape

    def identity(self, table: exp.Table) -> T:
        defaults = table.meta_get(DEFAULTS)
        # The catalog chooses among the schemas of a search path.
        reference = table if defaults and defaults.schemas[1:] else qualified(table)
        if (cause := reference.meta_get(HIDDEN)) is not None:
            raise NotUnderstoodError(cause)
        if has_sign(name := name_of(table)):
            cause = f"it reads the temporary table {name[0][:200]}, which it does not create"
            raise NotUnderstoodError("" if reference.meta_get(STAGE) else cause)
        if not all(isinstance(part, exp.Identifier) for part in reference.parts):
            raise NotUnderstoodError("the name of a table is only known when the SQL runs")
        return self._catalog.table(reference)

    def hidden(self, cause: str) -> Shape:
        return Shape.of_table(Hidden(Gap(self.spot, cause)), None)

    def temporary_name(self, table: exp.Table) -> Name | None:
        if not self.temporary:
            return None
        name = name_of(table)
        if name in self.temporary:
            return name
        if name[:-1] in (("pg_temp",), ("_session",), ("global_temp",)) and name[-1:] in self.temporary:
            return name[-1:]
        return next((other for other in self.staged if other in self.temporary and is_same_table(name, other)), None)

    def columns(self, table: exp.Table) -> Sequence[str] | None:
        if name := self.temporary_name(table):
            return self.temporary[name].names
        return self._stored_columns(table, self.identity(table))

    def _stored_columns(self, table: exp.Table, identity: T) -> Sequence[str] | None:
        # A stage has no schema, and files take that of whatever is written to them.
        if table.meta_get(STAGE) or (table.meta_get(PATH) and table.meta_get(WRITTEN)):
            return None
        return self._lasting_columns(identity)

    def _lasting_columns(self, table: T) -> Sequence[str] | None:
        if table in self.created:
            return self.created[table]
        today, past = self._catalog.columns(table), self.past and self.past(table)
        return (past and past.before) or today

    def shape(self, table: exp.Table) -> Shape:
        if name := self.temporary_name(table):
            return self.temporary[name]
        if name_of(table) in (("dual",), ("sys", "dual")):
            return NO_TABLE
        try:
            identity = self.identity(table)
            return Shape.of_table(identity, self._stored_columns(table, identity))
        except NotUnderstoodError as error:
            return self.hidden(str(error))

    def prefer_columns(self, statement: exp.Expr) -> None:
        """Where a name is both a variable and a column, most databases take the column."""
        known: dict[int, set[str]] = {}
        for value in [each for each in statement.find_all(OneOf) if each.meta_get(OR_COLUMN)]:
            name, query = value.meta[OR_COLUMN], value.find_ancestor(exp.Select, exp.Update, exp.Delete, exp.Merge)
            if query and id(query) not in known:
                known[id(query)] = {each.lower() for each in self._columns_in(query, statement)}
            if query and name.name.lower() in known[id(query)]:
                value.replace(exp.Column(this=name.copy()))

    def _columns_in(self, query: exp.Expr, statement: exp.Expr) -> Iterator[str]:
        """Those that its sources are known to have."""
        ctes = {each.alias.lower(): each for each in statement.find_all(exp.CTE)}
        for source in query.find_all(exp.Table, exp.Subquery):
            inner = ctes.get(source.name.lower()) if isinstance(source, exp.Table) else source
            if inner and inner.alias:
                yield from (each.alias_or_name for each in inner.this.expressions)
            elif isinstance(source, exp.Table) and not source.find_ancestor(OneOf, exp.Into):
                yield from self.shape(source).names or ()

    def expect(self, table: exp.Table) -> None:
        """T-SQL may write a temporary table that its caller made, or a variable of a table type."""
        name = name_of(table)
        if name not in self.temporary and has_sign(name):
            self.temporary[name] = NO_TABLE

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

    def make(self, table: T, shape: Shape, parents: Sequence[exp.Table] = ()) -> None:
        self.created[table] = shape.names
        self.made.add(table)
        for parent in (each for each in parents if not self.temporary_name(each)):
            self.heirs.setdefault(self.identity(parent), []).append(table)

    def alter(self, statement: exp.Alter) -> None:
        if (alterations := all_alterations_of(statement, self._dialect)) == []:
            return
        if not (name := self.temporary_name(statement.this)):
            table = self.identity(statement.this)
            for each in with_heirs(table, self.heirs):
                own = alterations if each == table else inherited(alterations)
                self.created[each] = altered_names(self._lasting_columns(each), own)
            return
        held = self.temporary[name]
        new = _with_columns(held, alterations or [], altered_names(held.names, alterations))
        self.temporary[name] = held.union_by_name(new) if statement.meta_get(CONDITIONAL) else new

    def clear(self, name: Name, columns: Sequence[str]) -> None:
        """Forgets where these columns of a temporary table came from."""
        held = self.temporary[name]
        cleared = {
            each.key: each._replace(origins=NOTHING) for each in (held.field(one.lower(), one) for one in columns)
        }
        fields = [cleared.pop(each.key, each) for each in held.fields]
        self.temporary[name] = replace(held, fields=(*fields, *cleared.values()))

    def empty(self, name: Name) -> None:
        fields = (field._replace(origins=NOTHING) for field in self.temporary[name].fields)
        self.temporary[name] = Shape(tuple(fields))


def with_heirs(table: T, heirs: Mapping[T, Sequence[T]]) -> list[T]:
    """The table, and all that an ALTER of it changes too."""
    found = [table]
    for each in found:
        found += (heir for heir in heirs.get(each, ()) if heir not in found)
    return found


def _with_columns(table: Shape, alterations: Sequence[Alteration], names: Sequence[str] | None) -> Shape:
    """A temporary table after these alterations, which leave it with these columns."""
    fields = list(table.fields)
    for each in alterations:
        key, now = each.column.lower(), replace(table, fields=tuple(fields))
        if each.type is None:
            fields = [field for field in fields if field.key != key]
        elif not now.find(key):
            origins = now.field(each.old_name.lower(), each.old_name).origins if each.old_name else NOTHING
            fields.append(Field.named(each.column)._replace(origins=origins))
    if names is not None:
        by_key = {field.key: field for field in fields}
        return replace(table, fields=tuple(by_key[name.lower()] for name in names))
    only_adds = alterations and all(each.only_adds for each in alterations)
    # Otherwise the order of its columns is no longer known.
    rest = [] if only_adds else [Field(REST, "", doubt(table.tables), is_rest=True)]
    return replace(table, fields=(*rest, *fields))
