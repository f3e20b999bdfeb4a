"""Reads the files of one job as one script."""

from collections.abc import Mapping, Sequence

from sqlglot import Dialect

from domain.collecting.events import Reading
from domain.collecting.plain import read_plain
from domain.errors import InvalidInputError
from domain.flink.definitions import DEFAULT_CATALOG, DEFAULT_DATABASE
from domain.flink.placing import GivenNamespace
from domain.flink.reading import read_flink
from domain.flink.secrets import blank_script
from domain.flink.session import Session
from domain.history.analyses import FLINK
from domain.secrets.sql import blank_sql
from domain.sql.dialects import dialect_named
from domain.sql.findings import DatasetName, ScriptFile
from domain.sql.reading import Dataset, SqlRequest, read_sql

# A server sets aside SQL of more characters, unless it is told otherwise.
_LONGEST_READ = 1_000_000


def known_dialect(name: str) -> str:
    dialect = FLINK if FLINK in name.lower() else dialect_named(name)
    if dialect is None:
        raise InvalidInputError(
            f"{name!r} is not a known dialect. Some are: bigquery, databricks, duckdb, flink, hive, mysql, oracle, "
            "postgres, redshift, snowflake, spark, sqlite, trino, tsql"
        )
    return dialect


def read_scripts(sources: Sequence[ScriptFile], dialect: str, namespace: str | None, schema: Sequence[str]) -> Reading:
    if dialect == FLINK:
        reading = _read_deployment(sources, namespace, schema)
    else:
        findings = read_plain(sources, Dialect.get_or_raise(dialect), namespace or dialect, schema)
        if not namespace and dialect != "bigquery":
            findings.remarks.append(f"No namespace was given, so the tables are in {dialect!r} and meet no others")
        reading = Reading(_joined([blank_sql(source.text) for source in sources]), dialect, findings)
    if not reading.findings.links and not reading.findings.inputs:
        complaint = f"{', '.join(source.file for source in sources)}: No statement reads or writes a table"
        if not reading.findings.details:
            raise InvalidInputError(complaint)
        reading.findings.remarks.append(complaint)
    reading.declared = _inexact(reading)
    return reading


def _read_deployment(sources: Sequence[ScriptFile], namespace: str | None, schema: Sequence[str]) -> Reading:
    """Reads the blanked text, so that no secret can get into a name."""
    start = [DEFAULT_CATALOG, DEFAULT_DATABASE][: 2 - len(schema)] + list(schema)
    session, texts = Session(GivenNamespace(namespace), *start), []
    for source in sources:
        with source.named_in_errors():
            texts.append(blank_script(source.text))
            session.findings.remarks += [f"{source.file}:{line}: {text}" for line, text in session.read(texts[-1])]
    if not session.findings.links and not session.findings.inputs:
        session.describe_catalogs()
    return Reading(_joined(texts), FLINK, session.findings, session.streams is not False)


def _joined(texts: Sequence[str]) -> str:
    """The semicolon has a line of its own, since a file may end in a comment."""
    return "\n;\n".join(text.rstrip() for text in texts)


def _inexact(reading: Reading) -> list[DatasetName]:
    """The outputs whose sources must be declared, since their column lineage or the SQL would give others.

    A declaration would keep the server from tracing more columns once it knows more schemas, so an output with
    untraced columns is left to the SQL wherever that gives the right sources.
    """
    findings, inputs = reading.findings, reading.findings.inputs
    from_sql = _read_again(reading) if len(reading.sql) <= _LONGEST_READ else {}
    traced = {output: {each for each in sources if sources[each]} for output, sources in findings.links.items()}
    unexplained = inputs.difference(*traced.values())
    untraced = {output for output, _ in findings.unresolved}

    def is_exact(output: DatasetName, sources: set[DatasetName]) -> bool:
        if output in from_sql and (from_sql[output] != sources or output in untraced):
            return from_sql[output] == sources
        return sources == (traced[output] | unexplained if traced[output] else inputs)

    return [output for output, sources in findings.links.items() if not is_exact(output, set(sources))]


def _read_again(reading: Reading) -> Mapping[Dataset, set[Dataset]]:
    findings = reading.findings
    inputs, outputs = (tuple((ns, name) for ns, name in sorted(side)) for side in (findings.inputs, findings.links))
    read = read_flink if reading.dialect == FLINK else read_sql
    writes = read(SqlRequest(reading.sql, reading.dialect, inputs, outputs), {}).writes
    return {write.target: {source.dataset for source in write.sources} for write in writes}
