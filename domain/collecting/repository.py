"""Reads files that are each a job, and lets them give each other their schemas, routines and stages."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from domain.collecting import events
from domain.collecting.events import Job, Json, Reading
from domain.collecting.plain import Found, Surroundings
from domain.collecting.renamed_tables import ColumnTypes
from domain.collecting.schema_contents import SchemaContents
from domain.collecting.scripts import PlainScript, may_use_stage
from domain.collecting.table_history import ANY_COLUMN, File, TableHistory
from domain.collecting.view_history import ViewHistory
from domain.errors import InvalidInputError
from domain.history.analyses import PastTable, PastView, SqlText
from domain.naming.names import NormalName, normalise
from domain.sql.alterations import Alteration, inherited, redefine
from domain.sql.ddl import Rename
from domain.sql.dialects import dialect_of, habits_of
from domain.sql.findings import DatasetName, Details, ScriptError, ScriptFile
from domain.sql.past import Past
from domain.sql.workspace import with_heirs
from domain.text import series_of


class Outcome(NamedTuple):
    file: str
    # None if nothing could be read.
    reading: Reading | None
    # If there is one, the file's job keeps the lineage that it had.
    fault: InvalidInputError | None = None


class Repository:
    """Each file is read alone, and again if another has something that it needs."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._sources: dict[File, ScriptFile] = {}
        self._scripts: dict[File, PlainScript | ScriptError] = {}
        self._tables: dict[NormalName, TableHistory] = defaultdict(TableHistory)
        self._heirs: dict[NormalName, list[NormalName]] = defaultdict(list)
        self._definers: dict[str, list[File]] = defaultdict(list)
        # As in migrations, the last file to define a routine replaces it. By its name, then by its signature.
        # A function that moves no data has no text.
        self._last: dict[str, dict[str, tuple[File, SqlText | None]]] = defaultdict(dict)

    def add(self, source: ScriptFile) -> None:
        """In the order of their names."""
        self._sources[file := File(len(self._sources), source.file, series_of(source.file))] = source
        script = self._read(file, Surroundings(self._surroundings.dialect, self._surroundings.home))
        if isinstance(script, PlainScript):
            self._note_tables(script, file)
            self._surroundings.stages |= script.stages
            for name, function in script.idle.items():
                self._define(name, function.signature, file, None)
            for text, overloads in script.defined.items():
                for each in overloads:
                    self._define(text.routine.lower(), each.signature, file, text)
                self._definers[text.label].append(file)

    def outcomes(self, track: Callable[[list[File]], Iterable[File]] = iter) -> list[Outcome]:
        """A file comes after those that it needs. `track` may show the progress of their reading."""
        self._settle_all()
        files = _in_order(list(self._sources), self._needs)
        idle = {name.rpartition(".")[2] for name in self._surroundings.idle}
        past = {file: self._trace(file, idle) for file in track(files)}
        views = self._follow_ddl()
        return [
            Outcome(file.name, None, script)
            if isinstance(script := self._scripts[file], ScriptError)
            else Outcome(file.name, self._reading(file, script, past[file], views[file]), script.fault)
            for file in files
        ]

    def _follow_ddl(self) -> dict[File, list[PastView]]:
        """Gives renamed tables their types. Returns each file's views that have changed since it ran."""
        history = ViewHistory(habits_of(dialect_of(self._surroundings.dialect)), self._heirs)
        types = defaultdict[object, ColumnTypes](ColumnTypes)
        schemas = defaultdict[object, SchemaContents](SchemaContents)
        for file, script in self._scripts.items():
            if isinstance(script, PlainScript):
                ddl = list(schemas[file.group].by_table(script.own.ddl))
                history.add(file, script.own.findings, ddl)
                types[file.group].add(script.own.findings, ddl)
        return history.changed_views()

    def _settle_all(self) -> None:
        for name, overloads in self._last.items():
            if texts := [text for _, text in overloads.values() if text]:
                self._surroundings.learn(texts[-1])
            else:
                self._surroundings.idle.add(name)
        for table in self._tables:
            self._settle(table)

    def _trace(self, file: File, idle: set[str]) -> list[PastTable]:
        """Reads it again if other files tell more. Returns its tables that have changed since it ran."""
        script = self._scripts[file]
        needs_stage = self._surroundings.stages and may_use_stage(self._sources[file].text)
        # Schemas tell nothing more of a file that only defines tables, or fills them with constants.
        reads = any(part.findings.inputs or part.called or None in part.created.values() for part in _parts(script))
        calls_idle = any(part.called & idle for part in _parts(script))
        if (reads and (self._needs(file) or self._past_tables(file))) or needs_stage or calls_idle:
            script = self._read(file, self._surroundings, partial(self._past, file))
            for table in self._tables_of(script):
                self._settle(table)
        return self._past_tables(file)

    def _reading(self, file: File, script: PlainScript, past: list[PastTable], views: list[PastView]) -> Reading:
        standing = {text: self._files_of(text) for text in script.defined}
        reading = script.reading({text for text, files in standing.items() if file not in files}, views)
        reading.past = [] if reading.routine else past
        reading.findings.remarks += (
            f"{file.name}: Other files overload {text.routine}. Calls take only this one"
            for text, files in standing.items()
            if files[1:] and file == files[-1]
        )
        # A table's definition says of its columns what all the files add up to.
        for table, details in reading.findings.details.items():
            if file in (history := self._history(table)).made:
                redefine(details, history.columns() if history.is_defined_by(file) else None, history.alterations())
                # A partition's columns have no types, and a schema without types removes no column unless it says so.
                # A table that a query makes gets its columns from that query instead.
                details.is_complete = bool(history.alterations()) and table not in reading.findings.links
        return reading

    def _read(
        self, file: File, surroundings: Surroundings, past: Past[DatasetName] | None = None
    ) -> PlainScript | ScriptError:
        try:
            script = self._scripts[file] = PlainScript([self._sources[file]], surroundings, past)
        except ScriptError as error:
            self._scripts[file] = error
            return error
        for part in _parts(script):
            for table, columns in part.created.items():
                self._history(table).make(file, columns)
        return script

    def _note_tables(self, script: PlainScript, file: File) -> None:
        own = script.own
        for part in script.parts:
            for table, alterations in part.altered.items():
                # Nothing says that a routine has been called.
                is_certain = part is own or all(each.only_adds for each in alterations or ())
                self._alter(normalise(*table), file, alterations if is_certain else None)
        for table in (each for each in own.created if own.findings.details.get(each, Details()).is_view):
            self._history(table).as_view.add(file)
        for table in own.ended:
            self._history(table).ended.add(file)
        self._note_links(own)
        for table, heirs in own.heirs.items():
            self._heirs[normalise(*table)] += (normalise(*each) for each in heirs)

    def _note_links(self, found: Found) -> None:
        renames, findings = {(each.table, each.to) for each in found.ddl if isinstance(each, Rename)}, found.findings
        links = [(source, target) for target, sources in findings.links.items() for source in sources]
        # A rename passes on only what the table has by then. What fills its name afterwards is another table's.
        for source, target in sorted(links, key=lambda link: link not in renames):
            read, written, relations = self._history(source), self._history(target), findings.links[target][source]
            if read is not written and not written.as_view:
                vague = {ANY_COLUMN} if (target, source) in findings.unresolved else set()
                passed = vague.union(each.source.lower() for each in relations if each.target)
                written.filled |= vague.union(each.target.lower() for each in relations)
                read.passed_on |= read.filled if (source, target) in renames else passed

    def _alter(self, table: NormalName, file: File, alterations: list[Alteration] | None) -> None:
        for each in with_heirs(table, self._heirs):
            altered = self._tables[each].altered
            before, added = altered.get(file, []), alterations if each == table else inherited(alterations)
            altered[file] = None if before is None or added is None else [*before, *added]

    def _define(self, name: str, signature: str, file: File, text: SqlText | None) -> None:
        """The definitions stay in the order of their files."""
        self._last[name].pop(signature, None)
        self._last[name][signature] = file, text

    def _files_of(self, routine: SqlText) -> list[File]:
        """Those whose definitions of it stand, in order."""
        standing = self._last[routine.routine.lower()].values()
        return list(dict.fromkeys(file for file, text in standing if text))

    def _history(self, table: DatasetName) -> TableHistory:
        return self._tables[normalise(*table)]

    def _past(self, file: File, table: DatasetName) -> PastTable | None:
        return self._history(table).as_seen_by(file, table)

    def _past_tables(self, file: File) -> list[PastTable]:
        script = self._scripts[file]
        linked = (
            [] if isinstance(script, ScriptError) else sorted({*script.own.findings.inputs, *script.own.findings.links})
        )
        return [past for table in linked if (past := self._past(file, table))]

    def _tables_of(self, script: PlainScript | ScriptError) -> list[NormalName]:
        return [normalise(*table) for part in _parts(script) for table in part.created]

    def _needs(self, file: File) -> list[File]:
        script = self._scripts[file]
        parts = _parts(script)
        # A migration needs no later one, but a routine runs today.
        makers = (
            other
            for part in parts
            for table in part.consulted
            for other in self._tables[table].made
            if part is not parts[0] or not file.precedes(other)
        )
        definers = (other for part in parts for label in part.called for other in self._definers.get(label, ()))
        labels = [text.label for text in script.routines] if isinstance(script, PlainScript) else []
        earlier = (other for label in labels for other in self._definers[label] if other < file)
        replaced = (other for table in self._tables_of(script) for other in self._tables[table].made if other < file)
        return sorted({*makers, *definers, *earlier, *replaced} - {file})

    def _settle(self, table: NormalName) -> None:
        if columns := self._tables[table].columns():
            self._surroundings.schemas[table] = columns
        else:
            self._surroundings.schemas.pop(table, None)


def declarations(lister: Job, outcomes: Sequence[Outcome], at: datetime, *, complete: bool) -> Iterator[Json]:
    """Each file's events are later than those of the files that it needs, so that the server reads them alike."""
    files = [Job(lister.namespace, f"{lister.name}/{each.file}") for each in outcomes]
    read = ((job, each.reading) for job, each in zip(files, outcomes, strict=True) if each.reading)
    routines = [events.job_of_routine(job, each) for job, reading in read for each in reading.routines]
    yield events.inventory(lister, (), at, complete=complete, jobs=[*files, *routines])
    for turn, (job, outcome) in enumerate(zip(files, outcomes, strict=True), 1):
        time = at + timedelta(microseconds=10 * turn)
        if outcome.reading and not outcome.fault:
            outcome.reading.has_run = False
            yield from events.declarations(job, outcome.reading, time)
        if outcome.reading:
            yield from events.definitions(outcome.reading.findings, time)


def _parts(script: PlainScript | ScriptError) -> list[Found]:
    return [] if isinstance(script, ScriptError) else script.parts


def _in_order(files: Sequence[File], needs: Callable[[File], list[File]]) -> list[File]:
    """Each after those that it needs, as far as cycles allow."""
    ordered, seen = [], set()
    pending = [(file, False) for file in reversed(files)]
    while pending:
        file, is_ready = pending.pop()
        if is_ready:
            ordered.append(file)
        elif file not in seen:
            seen.add(file)
            pending += [(file, True), *((each, False) for each in needs(file))]
    return ordered
