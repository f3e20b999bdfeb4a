"""Reads the files of one job as one script."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from domain.collecting.events import Reading
from domain.collecting.plain import Found, ScriptReader, Surroundings, with_advice
from domain.errors import InvalidInputError
from domain.flink.definitions import DEFAULT_CATALOG, DEFAULT_DATABASE
from domain.flink.placing import GivenNamespace
from domain.flink.reading import read_flink
from domain.flink.secrets import blank_script
from domain.flink.session import Session
from domain.history.analyses import FLINK, Home, PastView, SqlText
from domain.secrets.edits import BLANK
from domain.secrets.names import is_likely_secret
from domain.secrets.sql import blank_sql
from domain.sql.dialects import Habits, dialect_named, dialect_of, habits_of
from domain.sql.findings import DatasetName, Findings, ScriptError, ScriptFile, untraced
from domain.sql.past import Past, with_views_of_today
from domain.sql.reading import Dataset, SqlRequest
from domain.sql.templates import with_values
from domain.sql.writes import Write

# A server sets aside SQL of more characters, unless it is told otherwise.
_LONGEST_READ = 1_000_000


def may_use_stage(sql: str) -> bool:
    return "@" in sql or "data_source" in sql.lower()


def known_dialect(name: str) -> str:
    dialect = FLINK if FLINK in name.lower() else dialect_named(name)
    if dialect is None:
        raise InvalidInputError(
            f"{name!r} is not a known dialect. Some are: bigquery, databricks, duckdb, flink, hive, mysql, oracle, "
            "postgres, redshift, snowflake, spark, sqlite, trino, tsql"
        )
    return dialect


def filled_in(source: ScriptFile, dialect: str, values: Mapping[str, str]) -> ScriptFile:
    """With the values of its variables, but for those that are named as secrets."""
    safe = {name: BLANK if is_likely_secret(name) else value for name, value in values.items()}
    return source._replace(text=with_values(source.text, dialect_of(dialect), safe))


def surroundings_of(dialect: str, namespace: str | None, schema: Sequence[str]) -> Surroundings:
    return Surroundings(dialect, Home(namespace or dialect, ".".join(schema)))


def lack_of_namespace(dialect: str, namespace: str | None) -> list[str]:
    is_lacking = not namespace and dialect not in ("bigquery", FLINK)
    return [f"No namespace was given, so the tables are in {dialect!r} and meet no others"] * is_lacking


def read_scripts(
    sources: Sequence[ScriptFile],
    dialect: str,
    namespace: str | None,
    schema: Sequence[str],
    *,
    needs_tables: bool = True,
) -> Reading:
    """With `needs_tables`, it refuses a script that reads, writes and defines none."""
    if dialect == FLINK:
        reading = read_deployment(sources, namespace, schema)
    else:
        surroundings = surroundings_of(dialect, namespace, schema)
        script = PlainScript(sources, surroundings)
        if fault := script.fault:
            raise fault
        reading = script.reading()
    findings = reading.findings
    if reading.routines:
        names = ", ".join(each.routine for each in reading.routines[:10])
        findings.remarks.append(f"Each routine that the script defines is a job of its own: {names}")
    elif not findings.links and not findings.inputs and not reading.routine and not reading.has_calls:
        complaint = f"{', '.join(source.file for source in sources)}: No statement reads or writes a table"
        if needs_tables and not findings.details:
            raise InvalidInputError(". ".join([complaint, *findings.remarks[:1]]))
        findings.remarks.append(complaint)
    findings.remarks += lack_of_namespace(dialect, namespace)
    return reading


class PlainScript:
    """Reads the blanked text, so that no secret can get into a name."""

    def __init__(
        self, sources: Sequence[ScriptFile], surroundings: Surroundings, past: Past[DatasetName] | None = None
    ) -> None:
        self._surroundings = surroundings
        sources = [source._replace(text=blank_sql(source.text)) for source in sources]
        self._sql = habits_of(dialect_of(surroundings.dialect)).separator.join(each.text.rstrip() for each in sources)
        reader = ScriptReader(sources, surroundings, past)
        self.own, self.stages, self.idle = reader.own, reader.stages, reader.idle
        self.defined = reader.routines()
        self.routines = {text: reader.read_routine(overloads) for text, overloads in self.defined.items()}

    @property
    def parts(self) -> list[Found]:
        return [self.own, *self.routines.values()]

    @property
    def fault(self) -> ScriptError | None:
        """Why it is refused: a statement cannot be read, and the others give no lineage."""
        parts = self.parts
        faults = [gap for part in parts for gap in part.faults]
        has_lineage = any(sources for part in parts for sources in part.findings.links.values())
        if not faults or has_lineage or (self.routines and not any(part.unread for part in parts)):
            return None
        spot, cause = faults[0]
        return ScriptError(spot.line, f"The script cannot be read: {with_advice(cause)}", spot.file)

    def reading(self, superseded: Container[SqlText] = (), views: Sequence[PastView] = ()) -> Reading:
        """A script that does no more than define one routine is that routine. Later files have changed `views`."""
        surroundings, own = self._surroundings, self.own.findings
        script = SqlText(self._sql, surroundings.dialect, home=surroundings.home)
        jobs = [(text, found) for text, found in self.routines.items() if text not in superseded and self._is_job(text)]
        if len(jobs) != 1 or any(own.links.values()) or views:
            _restate_views(own, views)
            reading = self._reading(script, self.own)
            reading.views, reading.routines = views, [self._reading(*each) for each in jobs]
            return reading
        ((text, found),) = jobs
        found.findings.details |= own.details
        found.findings.remarks[:0] = own.remarks
        return self._reading(text, found)

    def _is_job(self, text: SqlText) -> bool:
        """Most triggers only stamp their own row."""
        findings = self.routines[text].findings
        return self.defined[text][0].kind != "TRIGGER" or bool(findings.links or findings.remarks)

    def _reading(self, text: SqlText, found: Found) -> Reading:
        for target in found.unread:
            found.findings.links.setdefault(target, {})
        reading = Reading(text.query, self._surroundings.dialect, found.findings, home=text.home, routine=text.routine)
        idle = self._surroundings.idle | self.idle.keys()
        reading.idle = [name for name in idle if name.rpartition(".")[2] in found.called]
        reading.has_calls = bool(found.called)
        # The server reads it as we did, unless it needs a stage that another text defines.
        is_alike = not (self._surroundings.stages or (self.stages and text.routine)) or not may_use_stage(text.query)
        from_sql = {target: set(sources) for target, sources in found.findings.links.items() if sources and is_alike}
        reading.declared = _inexact(reading, from_sql)
        return reading


def _restate_views(findings: Findings, views: Sequence[PastView]) -> None:
    writes = [
        Write[Dataset](
            target, dict(sources.items()), {each for each in sources if (target, each) in findings.unresolved}
        )
        for target, sources in findings.links.items()
    ]
    findings.links, findings.unresolved = {}, set()
    for write in with_views_of_today(writes, views):
        findings.links[target := DatasetName(*write.target)] = {}
        for source, relations in write.sources.items():
            findings.link(target, DatasetName(*source), relations, source not in write.unresolved)
    for view in views:
        for name in view.linked:
            findings.about(DatasetName(view.namespace, name)).is_view = True
    outdated = tuple(untraced(view.name) for view in views if not view.linked)
    findings.remarks = [each for each in findings.remarks if not each.endswith(outdated)]


def read_deployment(sources: Sequence[ScriptFile], namespace: str | None, schema: Sequence[str]) -> Reading:
    """Reads the blanked text, so that no secret can get into a name."""
    start = [DEFAULT_CATALOG, DEFAULT_DATABASE][: 2 - len(schema)] + list(schema)
    session, texts = Session(GivenNamespace(namespace), *start), []
    for source in sources:
        with source.named_in_errors():
            texts.append(blank_script(source.text))
            session.findings.remarks += [f"{source.file}:{line}: {text}" for line, text in session.read(texts[-1])]
    if not session.findings.links and not session.findings.inputs:
        session.describe_catalogs()
    sql = Habits.separator.join(text.rstrip() for text in texts)
    reading = Reading(sql, FLINK, session.findings, session.streams is not False)
    reading.declared = _inexact(reading, _read_again(reading))
    return reading


def _inexact(reading: Reading, from_sql: Mapping[Any, set[Any]]) -> list[DatasetName]:
    """The outputs whose sources must be declared, since their column lineage or the SQL would give others.

    A declaration would keep the server from tracing more columns once it knows more schemas, so an output with
    untraced columns is left to the SQL wherever that gives the right sources.
    """
    findings, inputs = reading.findings, reading.findings.inputs
    from_sql = from_sql if len(reading.sql) <= _LONGEST_READ else {}
    traced = {output: {each for each in sources if sources[each]} for output, sources in findings.links.items()}
    unexplained = inputs.difference(*traced.values())
    partly_traced = {output for output, _ in findings.unresolved}

    def is_exact(output: DatasetName, sources: set[DatasetName]) -> bool:
        if output in from_sql and (from_sql[output] != sources or output in partly_traced):
            return from_sql[output] == sources
        return sources == (traced[output] | unexplained if traced[output] else inputs)

    return [output for output, sources in findings.links.items() if not is_exact(output, set(sources))]


def _read_again(reading: Reading) -> Mapping[Dataset, set[Dataset]]:
    findings = reading.findings
    inputs, outputs = (tuple((ns, name) for ns, name in sorted(side)) for side in (findings.inputs, findings.links))
    writes = read_flink(SqlRequest(reading.sql, FLINK, inputs, outputs), {}).writes
    return {write.target: {source.dataset for source in write.sources} for write in writes}
