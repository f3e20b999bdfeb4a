"""Reads scripts in the dialects of databases, where every table is in one namespace."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from sqlglot import Dialect, exp

from domain.history.analyses import Home, SqlText
from domain.naming.names import NormalName, normalise
from domain.sql import statements as kinds
from domain.sql.alterations import Alteration, all_alterations_of, field_of, redefine
from domain.sql.analysis import Script, Write
from domain.sql.ddl import Ddl, SchemaChange, ddl_of
from domain.sql.dialects import dialect_of, habits_of
from domain.sql.errors import NotUnderstoodError, cause_of
from domain.sql.externals import with_locations
from domain.sql.findings import DatasetName, Details, Field, Findings, ScriptError, ScriptFile, untraced
from domain.sql.marks import CONDITIONAL, UNSET_VARIABLE, Gap, first_of_each, mistakes_in, qualified
from domain.sql.naming import EventCatalog, database_technology
from domain.sql.past import Past
from domain.sql.scripting.library import Library, defaults_of
from domain.sql.scripting.routines import Routine
from domain.sql.scripting.runner import Runner
from domain.sql.spelling import spell
from domain.sql.templates import rendered
from domain.sql.tokens import tokenize

# The key, in a table's `meta`, of what its CREATE says. The catalog learns which dataset that is.
_DETAILS = "details"
# The target of a bare SELECT.
_CLIENT = DatasetName("", "")


@dataclass
class Surroundings:
    """Where a script runs, and what other files or the database say of that place."""

    dialect: str
    home: Home
    schemas: dict[NormalName, Sequence[str]] = field(default_factory=dict)
    # By their labels.
    routines: dict[str, list[SqlText]] = field(default_factory=dict)
    # The full names of the functions that move no data, in lower case.
    idle: set[str] = field(default_factory=set)
    stages: dict[kinds.Name, str] = field(default_factory=dict)

    def columns(self, table: tuple[str, str]) -> Sequence[str] | None:
        return self.schemas.get(normalise(*table))

    def learn(self, routine: SqlText) -> None:
        others = [
            each for each in self.routines.get(routine.label, ()) if each.routine.lower() != routine.routine.lower()
        ]
        self.routines[routine.label] = [*others, routine]


@dataclass
class Found:
    """What a script or a routine does, and what that rests on."""

    findings: Findings
    # What could not be read for a mistake, or for a variable without a value.
    faults: list[Gap]
    # The tables that the statements among those seem to write.
    unread: set[DatasetName]
    # The columns with which it leaves the tables that it makes, and how it alters tables. None where that is not known.
    created: dict[DatasetName, Sequence[str] | None]
    altered: dict[DatasetName, list[Alteration] | None]
    # The tables that it may drop or makes anew.
    ended: set[DatasetName]
    ddl: list[Ddl | SchemaChange]
    # The tables that it makes as each one's children or partitions.
    heirs: dict[DatasetName, list[DatasetName]]
    consulted: set[NormalName]
    # The labels of the routines that it asked for.
    called: set[str]


class ScriptReader:
    """One script, which may be in several files, and the routines that it defines."""

    def __init__(
        self, sources: Sequence[ScriptFile], surroundings: Surroundings, past: Past[DatasetName] | None
    ) -> None:
        self._surroundings, self._dialect = surroundings, dialect_of(surroundings.dialect)
        self._file = "" if sources[1:] else sources[0].file
        self.idle: dict[str, Routine] = {}
        self._start()
        for source in sources:
            with source.named_in_errors():
                self._run(source)
        self.stages = self._runner.stages
        self._defined = [each for each in self._runner.routines if each.is_job]
        # An overload may move data.
        jobs = {self._name(each).lower() for each in self._defined}
        idle = ((self._name(each).lower(), each) for each in self._runner.routines if each.is_idle)
        self.idle = {name: each for name, each in idle if name not in jobs}
        self.own = self._found(past)

    def routines(self) -> dict[SqlText, list[Routine]]:
        """Each definition as a job would state it, with its overloads."""
        by_name: dict[str, list[Routine]] = {}
        for each in self._defined:
            by_name.setdefault(self._name(each), []).append(each)
        return {self._text(name, overloads): overloads for name, overloads in by_name.items()}

    def read_routine(self, overloads: Sequence[Routine]) -> Found:
        self._start()
        self._runner.routines += self._defined
        self._runner.stages |= self.stages
        for each in overloads:
            self._runner.run_routine(each)
        # A routine runs today, whichever file defined it.
        return self._found(None)

    def _start(self) -> None:
        surroundings, self._called = self._surroundings, set[str]()

        def definitions(label: str) -> Sequence[SqlText]:
            self._called.add(label)
            return surroundings.routines.get(label, ())

        library = Library(self._dialect, definitions, idle_names=surroundings.idle | self.idle.keys())
        self._runner = Runner(self._dialect, library.find, surroundings.stages, defaults_of(surroundings.home))

    def _run(self, source: ScriptFile) -> None:
        try:
            self._runner.run(source.text, source.file)
        except Exception as error:
            cause = cause_of(error)
            # This finds the line of an open quote.
            tokenize(rendered(source.text, self._dialect, {}), self._dialect)
            raise ScriptError(1, f"The script cannot be read: {cause}") from None

    def _name(self, routine: Routine) -> str:
        names = EventCatalog([], [], self._surroundings.columns, self._dialect, self._surroundings.home)
        try:
            return names.table(qualified(routine.name, defaults=routine.defaults))[1]
        except NotUnderstoodError:
            return routine.name.name

    def _text(self, name: str, overloads: Sequence[Routine]) -> SqlText:
        database, (schema, *_) = overloads[0].defaults
        if database and not schema:
            schema = exp.to_identifier(habits_of(self._dialect).default_schema, quoted=True)
        home = self._surroundings.home._replace(
            schema=".".join(spell(each, self._dialect) for each in (database, schema) if each)
        )
        query = habits_of(self._dialect).separator.join(dict.fromkeys(str(each.whole) for each in overloads))
        return SqlText(query, self._surroundings.dialect, home=home, routine=name)

    def _found(self, past: Past[DatasetName] | None) -> Found:
        statements = self._runner.statements
        for statement in statements:
            _note_definition(statement, self._dialect)
        catalog = _Catalog(self._dialect, self._surroundings)
        script = Script(self._dialect, catalog, _CLIENT, past)
        ended = catalog.find_all(table for each in statements for table in _ended_tables(each))
        ddl = list(ddl_of(statements, catalog.find, self._dialect))
        findings = _findings(script.add_all(with_locations(statements), every_select=True), catalog, self._file)
        mistakes = set(mistakes_in(statements))
        findings.remarks[:0] = (
            f"{gap.spot.file}:{gap.spot.line}: Not read, since {with_advice(gap.cause)}"
            for gap in first_of_each(script.gaps)
        )
        alterations, created = _alterations(statements, catalog, self._dialect), script.created
        for table in created.keys() & alterations.keys():
            redefine(findings.about(table), created[table], alterations[table] or [])
        return Found(
            findings,
            [gap for gap in script.gaps if gap in mistakes or UNSET_VARIABLE.search(gap.cause)],
            catalog.find_all(script.unread_targets),
            created,
            alterations,
            ended,
            ddl,
            script.heirs,
            {normalise(*each) for each in catalog.names.consulted},
            self._called,
        )


class _Catalog:
    def __init__(self, dialect: Dialect, surroundings: Surroundings) -> None:
        # A table is named as the server names one that its event leaves out.
        self.names = EventCatalog([], [], surroundings.columns, dialect, surroundings.home)
        self.details: dict[DatasetName, Details] = {}

    def table(self, reference: exp.Table) -> DatasetName:
        dataset = DatasetName(*self.names.table(reference))
        if details := reference.meta_get(_DETAILS):
            self.details[dataset] = details
        return dataset

    def find(self, reference: exp.Table) -> DatasetName | None:
        try:
            return DatasetName(*self.names.table(reference))
        except NotUnderstoodError:
            return None

    def find_all(self, references: Iterable[exp.Table]) -> set[DatasetName]:
        return set(filter(None, map(self.find, references)))

    def columns(self, table: DatasetName) -> Sequence[str] | None:
        return self.names.columns(table)


def with_advice(cause: str) -> str:
    return f"{cause} (--var gives a variable its value)" if UNSET_VARIABLE.search(cause) else cause


def _note_definition(statement: exp.Expr, dialect: Dialect) -> None:
    table = statement.this.find(exp.Table) if isinstance(statement, exp.Create) and statement.this else None
    if table is None or statement.text("kind").upper() not in ("TABLE", "VIEW"):
        return
    comment = statement.find(exp.SchemaCommentProperty)
    details = Details(description=comment.name if comment else "", is_view=kinds.is_of_view(statement))
    partitioning = statement.find(exp.PartitionedByProperty)
    columns = [*statement.this.expressions, *(partitioning.this.expressions if partitioning else ())]
    if not (statement.find(exp.LikeProperty) or kinds.parent_tables(statement)):
        details.add_fields(field_of(column, dialect) for column in columns if isinstance(column, exp.ColumnDef))
    table.meta[_DETAILS] = details


def _ended_tables(statement: exp.Expr) -> list[exp.Table]:
    """A DROP in a branch counts, since the branch mostly asks whether the table is there."""
    made = None if statement.args.get("exists") or statement.meta_get(CONDITIONAL) else kinds.created_table(statement)
    return [*kinds.dropped_tables(statement), *chain(*kinds.renamings(statement)), *filter(None, [made])]


def _alterations(
    statements: Sequence[exp.Expr], catalog: _Catalog, dialect: Dialect
) -> dict[DatasetName, list[Alteration] | None]:
    found: dict[DatasetName, list[Alteration] | None] = {}
    for alter in (each for each in statements if isinstance(each, exp.Alter) and isinstance(each.this, exp.Table)):
        if (own := all_alterations_of(alter, dialect)) != [] and (table := catalog.find(alter.this)):
            before = found.get(table, [])
            found[table] = None if own is None or before is None else [*before, *own]
    return found


def _findings(writes: list[Write[DatasetName]], catalog: _Catalog, file: str) -> Findings:
    findings = Findings(details=catalog.details)
    for write in writes:
        if write.target == _CLIENT:
            findings.queried.update(write.sources)
            continue
        findings.links.setdefault(write.target, {})
        findings.about(write.target).add_fields(map(Field, write.columns or ()))
        for source, relations in write.sources.items():
            findings.link(write.target, source, relations, source not in write.unresolved)
        if write.unresolved:
            findings.remarks.append(f"{file}: {untraced(write.target.name)}" if file else untraced(write.target.name))
    findings.remarks += filter(None, [_partly_named([*findings.inputs, *findings.links])])
    return findings


def _partly_named(datasets: Sequence[DatasetName]) -> str | None:
    for namespace, name in sorted(datasets):
        technology = database_technology(namespace)
        if technology and not technology.takes_bare_names and len(technology.parts(name)) < len(technology.levels):
            full = ".".join(technology.levels).lower()
            return f"Other producers name a table as {full}, and will not meet {name}. Give a default schema"
    return None
