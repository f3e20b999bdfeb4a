"""The `sql` command."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, echo

from api.cli.scripts import DefaultSchemaOption, EncodingOption, JobOption, Scripts, VarOption, scripts_of
from api.cli.sql_folder import read_folder
from api.collectors.delivery import Outlet, TokenOption, UrlOption, warn
from domain.collecting import events
from domain.collecting.events import Job, Json, Reading, State
from domain.collecting.scripts import lack_of_namespace
from domain.history.analyses import FLINK


def sql_command(
    dialect: Annotated[str, Option(help="flink, postgres, mysql, snowflake, bigquery, spark, tsql and so on.")],
    files: Annotated[
        list[Path] | None, Argument(help="One script, in order, or a folder. - is standard input.")
    ] = None,
    job: JobOption = None,
    namespace: Annotated[str | None, Option(help="Where unqualified tables live: postgres://db:5432.")] = None,
    default_schema: DefaultSchemaOption = "",
    job_namespace: Annotated[str | None, Option(help="The job's; flink or sql unless given.")] = None,
    var: VarOption = None,
    encoding: EncodingOption = "utf-8",
    state: Annotated[State | None, Option(help="What became of a Flink deployment.", case_sensitive=False)] = None,
    run_id: Annotated[uuid.UUID | None, Option(help="With --state: the run, such as Flink's job id.")] = None,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Read the lineage of SQL scripts, and print or send it as OpenLineage events."""
    scripts = scripts_of(files or (), dialect, job, job_namespace, namespace, default_schema, var, encoding)
    if state and scripts.folder:
        raise BadParameter("a folder goes without --state", param_hint="FILES")
    if state and scripts.dialect != FLINK:
        raise BadParameter("only a Flink deployment has a state", param_hint="--state")
    if run_id and not state:
        raise BadParameter("it needs --state", param_hint="--run-id")
    if not files and state in (None, State.STARTED):
        raise BadParameter("name at least one, or - for standard input", param_hint="FILES")
    if scripts.folder:
        _send_folder(scripts.folder, scripts, Outlet(url, token))
        return
    reading = scripts.read() if files else None
    remarks = [each for part in (reading.with_routines if reading else ()) for each in part.findings.remarks]
    warnings = Outlet(url, token).send_singly(_events(scripts.job, reading, state, run_id))
    for warning in dict.fromkeys([*remarks, *warnings]):
        warn(warning)


def _send_folder(path: Path, scripts: Scripts, outlet: Outlet) -> None:
    at = datetime.now(UTC)
    folder = read_folder(path, scripts)
    readings, faults = folder.readings, folder.faults
    remarks = (each for reading in readings for each in reading.findings.remarks)
    for remark in dict.fromkeys([*remarks, *lack_of_namespace(scripts.dialect, scripts.namespace)]):
        warn(remark)
    for fault in faults:
        echo(f"Error: {fault}", err=True)
    if folder.unseen:
        warn(f"No job is retired until {folder.unseen[0]} can be read")
    outlet.send(folder.declarations(at))
    links = sum(len(sources) for each in readings for sources in each.findings.links.values())
    counts = f"Files: {len(folder.outcomes):,}. Links: {links:,}. Errors: {len(faults):,}."
    echo(f"Read {scripts.job.name}. {counts}", err=True)
    if faults:
        raise Exit(1)


def _events(job: Job, reading: Reading | None, state: State | None, run_id: uuid.UUID | None) -> list[Json]:
    now = datetime.now(UTC)
    if state not in (None, State.STARTED):
        return [events.end(job, reading, state, run_id, now)]
    assert reading is not None
    of_job = events.start(job, reading, run_id, now) if state else events.declarations(job, reading, now)
    return [*of_job, *events.definitions(reading.findings, now)]
