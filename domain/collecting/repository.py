"""Reads files that are each a job, and lets them give each other their schemas, routines and stages."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from domain.collecting import events
from domain.collecting.events import Job, Json, Reading
from domain.collecting.plain import Found, Surroundings
from domain.collecting.scripts import PlainScript, may_use_stage
from domain.collecting.table_history import TableHistory
from domain.errors import InvalidInputError
from domain.history.analyses import SqlText
from domain.naming.names import NormalName, normalise
from domain.sql.alterations import redefine
from domain.sql.findings import Details, Findings, ScriptError, ScriptFile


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
        self._sources: dict[str, ScriptFile] = {}
        self._scripts: dict[str, PlainScript | ScriptError] = {}
        self._files: list[str] = []
        self._positions: dict[str, int] = {}
        self._tables: dict[NormalName, TableHistory] = defaultdict(TableHistory)
        self._definers: dict[str, list[str]] = defaultdict(list)
        # As in migrations, the last file to define a routine replaces it. By its name, then by its signature.
        # A function that moves no data has no text.
        self._last: dict[str, dict[str, tuple[str, SqlText | None]]] = defaultdict(dict)

    def add(self, source: ScriptFile) -> None:
        """In the order of their names."""
        self._sources[source.file], self._positions[source.file] = source, len(self._files)
        self._files.append(source.file)
        script = self._read(source.file, Surroundings(self._surroundings.dialect, self._surroundings.home))
        if isinstance(script, PlainScript):
            self._note_tables(script, self._positions[source.file])
            self._surroundings.stages |= script.stages
            for name, function in script.idle.items():
                self._define(name, function.signature, source.file, None)
            for text, overloads in script.defined.items():
                for each in overloads:
                    self._define(text.routine.lower(), each.signature, source.file, text)
                self._definers[text.label].append(source.file)

    def outcomes(self) -> Iterator[Outcome]:
        """A file comes after those that it needs."""
        for name, overloads in self._last.items():
            if texts := [text for _, text in overloads.values() if text]:
                self._surroundings.learn(texts[-1])
            else:
                self._surroundings.idle.add(name)
        for table in self._tables:
            self._settle(table)
        idle = {name.rpartition(".")[2] for name in self._surroundings.idle}
        for file in _in_order(self._files, self._needs):
            script = self._scripts[file]
            needs_stage = self._surroundings.stages and may_use_stage(self._sources[file].text)
            # Schemas tell nothing more of a file that only defines tables, or fills them with constants.
            reads = any(part.findings.inputs or part.called or None in part.created.values() for part in _parts(script))
            calls_idle = any(part.called & idle for part in _parts(script))
            if (reads and self._needs(file)) or needs_stage or calls_idle:
                script = self._read(file, self._surroundings)
                for table in self._tables_of(script):
                    self._settle(table)
            if isinstance(script, ScriptError):
                yield Outcome(file, None, script)
                continue
            standing = {text: self._files_of(text) for text in script.defined}
            position = self._positions[file]
            replaced = [each for each in script.own.created if self._tables[normalise(*each)].is_replaced(position)]
            reading = script.reading({text for text, files in standing.items() if file not in files}, replaced)
            reading.findings.remarks += (
                f"{file}: Other files overload {text.routine}. Calls take only this one"
                for text, files in standing.items()
                if files[1:] and file == files[-1]
            )
            self._complete(reading.findings, position)
            yield Outcome(file, reading, script.fault)

    def _read(self, file: str, surroundings: Surroundings) -> PlainScript | ScriptError:
        try:
            script = self._scripts[file] = PlainScript([self._sources[file]], surroundings)
        except ScriptError as error:
            self._scripts[file] = error
            return error
        for part in _parts(script):
            for table, columns in part.created.items():
                self._tables[normalise(*table)].made[self._positions[file]] = columns
        return script

    def _note_tables(self, script: PlainScript, position: int) -> None:
        for part in script.parts:
            for table, alterations in part.altered.items():
                # Nothing says that a routine has been called.
                is_certain = part is script.own or all(each.only_adds for each in alterations or ())
                self._tables[normalise(*table)].altered[position] = alterations if is_certain else None
        for table in (each for each in script.own.created if script.own.findings.details.get(each, Details()).is_view):
            self._tables[normalise(*table)].as_view.add(position)
        # A routine runs today, whichever file defined it.
        for table in (table for ends in script.own.findings.unresolved for table in ends):
            self._tables[normalise(*table)].needed_by.add(position)

    def _define(self, name: str, signature: str, file: str, text: SqlText | None) -> None:
        """The definitions stay in the order of their files."""
        self._last[name].pop(signature, None)
        self._last[name][signature] = file, text

    def _files_of(self, routine: SqlText) -> list[str]:
        """Those whose definitions of it stand, in order."""
        standing = self._last[routine.routine.lower()].values()
        return list(dict.fromkeys(file for file, text in standing if text))

    def _tables_of(self, script: PlainScript | ScriptError) -> list[NormalName]:
        return [normalise(*table) for part in _parts(script) for table in part.created]

    def _needs(self, file: str) -> list[str]:
        parts = _parts(self._scripts[file])
        makers = (self._files[at] for part in parts for table in part.consulted for at in self._tables[table].made)
        definers = (other for part in parts for label in part.called for other in self._definers.get(label, ()))
        script = self._scripts[file]
        labels = [text.label for text in script.routines] if isinstance(script, PlainScript) else []
        earlier = (other for label in labels for other in takewhile(file.__ne__, self._definers[label]))
        histories = (self._tables[table] for table in self._tables_of(script))
        replaced = (self._files[at] for each in histories for at in each.as_view if at < self._positions[file])
        return sorted({*makers, *definers, *earlier, *replaced} - {file})

    def _settle(self, table: NormalName) -> None:
        if columns := self._tables[table].columns():
            self._surroundings.schemas[table] = columns
        else:
            self._surroundings.schemas.pop(table, None)

    def _complete(self, findings: Findings, position: int) -> None:
        """A table's definition says of its columns what all the files add up to."""
        for table, details in findings.details.items():
            if position in (history := self._tables[normalise(*table)]).made:
                names = None if history.is_replaced(position) else self._surroundings.schemas.get(normalise(*table))
                redefine(details, names, history.alterations())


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


def _in_order(files: Sequence[str], needs: Callable[[str], list[str]]) -> list[str]:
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
