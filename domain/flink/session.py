"""Runs through a Flink script as a session would, and notes what is read and written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from sqlglot import exp

from domain.flink import binding, statements
from domain.flink.definitions import DEFAULT_CATALOG, DEFAULT_DATABASE, Definitions, Table, TableName, View
from domain.flink.dialect import Flink
from domain.flink.parsing import HINTED_OPTIONS, parse
from domain.flink.placing import Place, Surroundings, place
from domain.sql.analysis import Script, Write
from domain.sql.errors import cause_of
from domain.sql.findings import Field, Findings, ScriptError, untraced

_RUNTIME_MODES = ("execution.runtime-mode", "execution.type")


@dataclass(eq=False)
class _Stored:
    """One mention of a table, with the datasets behind it: a hint can change them."""

    table: Table
    place: Place
    columns: Sequence[str] | None = None


class _Mentions(dict[str, _Stored]):
    def table(self, reference: exp.Table) -> _Stored:
        return self[reference.name]

    def columns(self, table: _Stored) -> Sequence[str] | None:
        return table.columns


class Session:
    def __init__(
        self, surroundings: Surroundings, catalog: str = DEFAULT_CATALOG, database: str = DEFAULT_DATABASE
    ) -> None:
        self.findings = Findings()
        # None until something is run. One streaming statement makes the deployment a stream.
        self.streams: bool | None = None
        self._surroundings = surroundings
        self._defined = Definitions(catalog, database)
        self._mentions = _Mentions()
        self._client = _Stored(Table(TableName("", "", "")), Place([]))
        self._script = Script(Flink(), self._mentions, self._client)
        self._handles = (f"table {number}" for number in count())
        self._in_batch_mode = False
        self._remarks: dict[str, int] = {}
        self._line = 0

    def read(self, script: str) -> list[tuple[int, str]]:
        """Returns remarks, with their lines. A later script goes on where this one ends."""
        self._remarks = {}
        for self._line, statement in parse(script):
            try:
                self._run(statement)
            except ScriptError:
                raise
            except Exception as error:
                raise ScriptError(self._line, f"The statement cannot be followed: {cause_of(error)}") from None
        return [(line, text) for text, line in self._remarks.items()]

    def describe_catalogs(self) -> None:
        """Notes the tables that were left in catalogs, whether or not they were used."""
        for table in self._defined.persistent_tables():
            self._describe(_Stored(table, place(table, {}, self._defined, self._surroundings)), is_written=False)

    def _run(self, statement: statements.Statement) -> None:
        match statement:
            case statements.CreateCatalog(name, options):
                self._defined.catalogs[name] = options
            case statements.Use():
                self._defined.use(statement)
            case statements.Setting(key, value):
                if not key or key in _RUNTIME_MODES:
                    self._in_batch_mode = value.lower() == "batch"
            case statements.CreateTable():
                self._create_table(statement)
            case statements.CreateView():
                self._create_view(statement)
            case statements.AlterTable():
                self._defined.alter(statement)
            case statements.DropTable():
                self._defined.drop(statement)
            case statements.Insert():
                self._insert(statement)
            case exp.Expr():
                self._note(self._script.add(self._bound(statement)))

    def _create_table(self, create: statements.CreateTable) -> None:
        name = self._defined.full_name(create.name)
        if create.if_not_exists and self._defined.has(name, create.temporary):
            return
        table = self._defined.table_of(create)
        if create.query:
            table = self._fill(table, create.query, create.name)
        self._defined.put(name, table, create.temporary)

    def _create_view(self, create: statements.CreateView) -> None:
        name = self._defined.full_name(create.name)
        if create.if_not_exists and self._defined.has(name, create.temporary):
            return
        defined: Table | View
        if self._defined.persists(name, create.temporary):
            defined = self._fill(Table(name, is_view=True), create.query, create.name, create.columns)
        else:
            defined = View(next(self._handles))
            temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
            self._script.add(self._creation(defined.handle, create.columns, create.query, temporary))
        self._defined.put(name, defined, create.temporary)

    def _fill(self, table: Table, query: exp.Expr, reference: exp.Table, names: Sequence[str] = ()) -> Table:
        """The table with the query's columns. Those that only the definition has come first."""
        handle = self._mention(table, reference)
        (write,) = self._script.add(self._creation(handle, names, query))
        declared = {column.name: column for column in table.columns}
        selected = [declared.get(name, statements.Column(name)) for name in write.columns or ()]
        only_reorders = declared.keys() == set(write.columns or ()) and not any(each.type for each in table.columns)
        added = [column for column in table.columns if column not in selected]
        columns = table.columns if only_reorders else added + selected
        write.target.table = replace(table, columns=columns, has_all_columns=write.columns is not None)
        self._note([write])
        return write.target.table

    def _creation(
        self, handle: str, names: Sequence[str], query: exp.Expr, properties: exp.Properties | None = None
    ) -> exp.Create:
        binding.name_expressions(query)
        return exp.Create(
            this=_listing(handle, names), kind="VIEW", expression=self._bound(query), properties=properties
        )

    def _insert(self, insert: statements.Insert) -> None:
        table = self._defined.find(insert.table)
        if isinstance(table, View):
            raise ScriptError(self._line, f"{insert.table.name} is a view, and cannot be written")
        handle = self._mention(table, insert.table)
        unwritten = {*insert.static_partitions, *(column.name for column in table.columns if not column.is_written)}
        names = insert.columns or [name for name in self._mentions[handle].columns or () if name not in unwritten]
        self._note(self._script.add(exp.Insert(this=_listing(handle, names), expression=self._bound(insert.query))))

    def _bound(self, statement: exp.Expr) -> exp.Expr:
        references = binding.table_references(statement)
        binding.shorten_columns(statement, references)
        binding.mark_user_aggregates(statement)
        binding.expand_rows(references, self._defined)
        for reference in references:
            defined = self._defined.find(reference)
            handle = defined.handle if isinstance(defined, View) else self._mention(defined, reference)
            binding.rename(reference, handle)
            if isinstance(defined, Table) and not isinstance(reference.parent, exp.Update | exp.Delete):
                binding.add_computed_columns(reference, defined)
        return statement

    def _mention(self, table: Table, reference: exp.Table) -> str:
        found = place(table, reference.meta.get(HINTED_OPTIONS, {}), self._defined, self._surroundings)
        if found.doubt:
            self._remark(found.doubt)
        columns = [column.name for column in table.columns if not column.expression]
        if not table.has_all_columns:
            known = self._surroundings.columns(found.datasets[0])
            columns = list(dict.fromkeys([*known, *columns])) if known else []
        handle = next(self._handles)
        self._mentions[handle] = _Stored(table, found, columns or None)
        return handle

    def _note(self, writes: list[Write[_Stored]]) -> None:
        for write in writes:
            if not write.target.table.is_view:
                self.streams = self.streams or not self._in_batch_mode
            self._describe(write.target, is_written=True)
            for output in write.target.place.datasets:
                self.findings.links.setdefault(output, {})
            for source, relations in write.sources.items():
                self._describe(source, is_written=False)
                self.findings.queried.update(source.place.datasets)
                for output in write.target.place.datasets:
                    for dataset in source.place.datasets:
                        self.findings.link(output, dataset, relations, source not in write.unresolved)
            if write.unresolved and write.target.place.datasets:
                self._remark(untraced(write.target.table.name.table))

    def _describe(self, stored: _Stored, is_written: bool) -> None:
        table = stored.table
        columns = [each for each in table.columns if (each.is_written if is_written else not each.expression)]
        for dataset in stored.place.datasets:
            details = self.findings.about(dataset)
            if table.has_all_columns:
                details.add_fields(Field(column.name, column.type, column.comment) for column in columns)
            details.description = details.description or table.comment
            details.is_view |= table.is_view
            if stored.place.alias and stored.place.alias != dataset:
                self.findings.aliases[stored.place.alias] = dataset

    def _remark(self, text: str) -> None:
        self._remarks.setdefault(text, self._line)


def _listing(handle: str, columns: Sequence[str]) -> exp.Schema:
    return exp.Schema(this=exp.table_(exp.to_identifier(handle)), expressions=[exp.to_identifier(c) for c in columns])
