"""The `sql` command."""

import io
import json
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from api.collectors.delivery import Outlet, TokenOption, UrlOption, warn
from domain.collecting import events
from domain.collecting.events import Job, Json, Reading, State
from domain.collecting.scripts import known_dialect, read_scripts
from domain.errors import InvalidInputError
from domain.history.analyses import FLINK
from domain.secrets.text import blank_urls
from domain.sql.findings import ScriptError, ScriptFile
from domain.text import storable


def sql_command(
    dialect: Annotated[str, Option(help="flink, postgres, mysql, snowflake, bigquery, spark, tsql and so on.")],
    job: Annotated[str, Option(help="The name of the job or deployment.")],
    files: Annotated[list[Path] | None, Argument(help="One script, in order. - is standard input.")] = None,
    namespace: Annotated[str | None, Option(help="Where unqualified tables live: postgres://db:5432.")] = None,
    default_schema: Annotated[str, Option(help="DB.SCHEMA; for Flink, CATALOG.DATABASE.")] = "",
    job_namespace: Annotated[str | None, Option(help="The job's; flink or sql unless given.")] = None,
    state: Annotated[State | None, Option(help="What became of a Flink deployment.", case_sensitive=False)] = None,
    run_id: Annotated[uuid.UUID | None, Option(help="With --state: the run, such as Flink's job id.")] = None,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Read the lineage of SQL scripts, and print or send it as OpenLineage events."""
    dialect, schema = known_dialect(dialect), default_schema.split(".") if default_schema else []
    if not job.strip():
        raise BadParameter("it is empty", param_hint="--job")
    if len(schema) > 2 or not all(schema):
        raise BadParameter("write it as DB.SCHEMA, or as one name", param_hint="--default-schema")
    if state and dialect != FLINK:
        raise BadParameter("only a Flink deployment has a state", param_hint="--state")
    if run_id and not state:
        raise BadParameter("it needs --state", param_hint="--run-id")
    if not files and state in (None, State.STARTED):
        raise BadParameter("name at least one, or - for standard input", param_hint="FILES")
    namespace = namespace and storable(blank_urls(namespace))
    reading = read_scripts([_load(path) for path in files], dialect, namespace, schema) if files else None
    named = Job(storable(job_namespace or (FLINK if dialect == FLINK else "sql")), storable(job))
    warnings = Outlet(url, token).send_singly(_events(named, reading, state, run_id))
    for warning in dict.fromkeys([*(reading.findings.remarks if reading else ()), *warnings]):
        warn(warning)


def _events(job: Job, reading: Reading | None, state: State | None, run_id: uuid.UUID | None) -> list[Json]:
    now = datetime.now(UTC)
    if state not in (None, State.STARTED):
        return [events.end(job, reading, state, run_id, now)]
    assert reading is not None
    of_job = events.start(job, reading, run_id, now) if state else [events.declaration(job, reading, now)]
    return [*of_job, *events.definitions(reading.findings, now)]


def _load(path: Path) -> ScriptFile:
    name = "standard input" if str(path) == "-" else str(path)
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        return ScriptFile(name, io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read())
    except OSError as error:
        raise InvalidInputError(f"{name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ScriptError(line, "This is not UTF-8 or UTF-16 text. Save the file as UTF-8", name) from None
