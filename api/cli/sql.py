"""The `sql` command."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from api.cli.common import clean_namespace, known_encoding
from api.cli.sql_folder import send_folder
from api.collectors import sql_files
from api.collectors.delivery import Outlet, TokenOption, UrlOption, warn
from domain.collecting import events
from domain.collecting.events import Job, Json, Reading, State
from domain.collecting.scripts import filled_in, known_dialect, read_scripts
from domain.history.analyses import FLINK
from domain.text import storable


def sql_command(
    dialect: Annotated[str, Option(help="flink, postgres, mysql, snowflake, bigquery, spark, tsql and so on.")],
    files: Annotated[
        list[Path] | None, Argument(help="One script, in order, or a folder. - is standard input.")
    ] = None,
    job: Annotated[str | None, Option(help="The job's name. For a folder, how its jobs' names begin.")] = None,
    namespace: Annotated[str | None, Option(help="Where unqualified tables live: postgres://db:5432.")] = None,
    default_schema: Annotated[str, Option(help="DB.SCHEMA; for Flink, CATALOG.DATABASE.")] = "",
    job_namespace: Annotated[str | None, Option(help="The job's; flink or sql unless given.")] = None,
    var: Annotated[list[str] | None, Option(help="NAME=VALUE, for ${NAME} and {{ NAME }}. May be repeated.")] = None,
    encoding: Annotated[str, Option(help="That of files with no byte order mark.")] = "utf-8",
    state: Annotated[State | None, Option(help="What became of a Flink deployment.", case_sensitive=False)] = None,
    run_id: Annotated[uuid.UUID | None, Option(help="With --state: the run, such as Flink's job id.")] = None,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Read the lineage of SQL scripts, and print or send it as OpenLineage events."""
    dialect, schema = known_dialect(dialect), default_schema.split(".") if default_schema else []
    encoding = known_encoding(encoding)
    values, folder = _values(var or []), next((each for each in files or () if each.is_dir()), None)
    if folder and (state or len(files or ()) > 1):
        raise BadParameter("a folder goes without other files, and without --state", param_hint="FILES")
    if job is None and folder:
        job = sql_files.name_of(folder)
    if not job or not job.strip():
        raise BadParameter("it is empty" if job is not None else "only a folder needs none", param_hint="--job")
    if len(schema) > 2 or not all(schema):
        raise BadParameter("write it as DB.SCHEMA, or as one name", param_hint="--default-schema")
    if state and dialect != FLINK:
        raise BadParameter("only a Flink deployment has a state", param_hint="--state")
    if run_id and not state:
        raise BadParameter("it needs --state", param_hint="--run-id")
    if not files and state in (None, State.STARTED):
        raise BadParameter("name at least one, or - for standard input", param_hint="FILES")
    namespace = clean_namespace(namespace)
    named = Job(storable(job_namespace or (FLINK if dialect == FLINK else "sql")), storable(job))
    if folder:
        send_folder(folder, named, dialect, namespace, schema, values, encoding, Outlet(url, token))
        return
    sources = [filled_in(sql_files.load(path, encoding), dialect, values) for path in files or ()]
    reading = read_scripts(sources, dialect, namespace, schema) if sources else None
    remarks = [each for part in (reading.with_routines if reading else ()) for each in part.findings.remarks]
    warnings = Outlet(url, token).send_singly(_events(named, reading, state, run_id))
    for warning in dict.fromkeys([*remarks, *warnings]):
        warn(warning)


def _events(job: Job, reading: Reading | None, state: State | None, run_id: uuid.UUID | None) -> list[Json]:
    now = datetime.now(UTC)
    if state not in (None, State.STARTED):
        return [events.end(job, reading, state, run_id, now)]
    assert reading is not None
    of_job = events.start(job, reading, run_id, now) if state else events.declarations(job, reading, now)
    return [*of_job, *events.definitions(reading.findings, now)]


def _values(settings: list[str]) -> dict[str, str]:
    pairs = [each.partition("=") for each in settings]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise BadParameter("write it as NAME=VALUE", param_hint="--var")
    return {name.strip(): storable(value) for name, _, value in pairs}
