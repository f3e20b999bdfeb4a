"""The `check` command."""

import json
import traceback
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, BadParameter, Exit, Option, echo

from api.cli.check_report import as_markdown, as_text
from api.cli.dbt import TargetOption, read_project
from api.cli.scripts import DefaultSchemaOption, EncodingOption, JobOption, Scripts, VarOption, scripts_of
from api.cli.sql_folder import read_folder
from api.collectors.client import Client
from api.collectors.dbt_files import manifest_at
from domain.collecting import events
from domain.collecting.dbt.declaring import declarations
from domain.collecting.events import Json
from domain.errors import RefusalError
from domain.text import storable

_EXIT_STATUS = {"SAFE": 0, "BREAKS": 1, "UNKNOWN": 2}
_QUERY = """
query Check($events: [JSON!]!) {
  changePreview(events: $events) {
    verdict
    warnings
    changes {
      asset { ...Table } column kind oldType newType
      uses { verdict asset { ...Table } column jobName job { id namespace } target { ...Table } owners }
    }
    breakages { asset { ...Table } column job { id namespace name } target { ...Table } owners }
    affectedAssets { ...Table owners }
  }
}
fragment Table on Asset { id namespace name label system { name } }
"""


class Format(Enum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


_PRINTERS: dict[Format, Callable[[Json], str]] = {
    Format.TEXT: as_text,
    Format.MARKDOWN: as_markdown,
    Format.JSON: lambda preview: json.dumps(preview, indent=2),
}


def check_command(
    files: Annotated[list[Path], Argument(help="dbt's target folder; or with --dialect, a script or a folder of SQL.")],
    url: Annotated[str, Option(help="The server to ask.")],
    token: Annotated[str | None, Option(help="A token that may read.")] = None,
    format: Annotated[
        Format, Option(help="Markdown suits a pull request's comment.", case_sensitive=False)
    ] = Format.TEXT,
    namespace: Annotated[str | None, Option(help="The warehouse, as in production: postgres://db:5432.")] = None,
    job_namespace: Annotated[str | None, Option(help="As `dbt` or `sql` was given it.")] = None,
    target: TargetOption = None,
    dialect: Annotated[str | None, Option(help="That of the SQL. Not for dbt.")] = None,
    job: JobOption = None,
    default_schema: DefaultSchemaOption = "",
    var: VarOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Tell what a change to a dbt project or to SQL would break. Exits with 1 if anything, and 2 if it cannot tell."""
    is_dbt = len(files) == 1 and manifest_at(files[0]) is not None
    if not (is_dbt or dialect):
        cause = f"SQL needs one. For dbt, give the folder with manifest.json, which {files[0]} is not"
        raise BadParameter(cause, param_hint="--dialect")
    try:
        server, at, faults = Client(url, token), datetime.now(UTC), list[str]()
        proposed: Iterable[Json]
        if is_dbt:
            project = read_project(files[0], namespace, job_namespace)
            proposed = declarations(project, target and storable(target), at, described=False)
        else:
            scripts = scripts_of(files, dialect or "", job, job_namespace, namespace, default_schema, var, encoding)
            proposed, faults = _of_sql(scripts, at)
        preview = server.query(_QUERY, events=list(map(_as_json, proposed)))["changePreview"]
    except BadParameter:
        raise
    except Exception as error:
        # A crash would exit with 1, which says that something breaks.
        echo(f"Error: {error}" if isinstance(error, RefusalError) else traceback.format_exc(), err=True)
        if format is Format.TEXT:
            raise Exit(_EXIT_STATUS["UNKNOWN"]) from None
        preview, faults = {"changes": [], "breakages": [], "affectedAssets": [], "warnings": []}, [str(error)]
    if faults:
        verdict = "BREAKS" if preview.get("verdict") == "BREAKS" else "UNKNOWN"
        preview |= {"verdict": verdict, "warnings": [*preview["warnings"], *faults]}
    echo(_PRINTERS[format](preview).encode(errors="replace"))
    raise Exit(_EXIT_STATUS[preview["verdict"]])


def _of_sql(scripts: Scripts, at: datetime) -> tuple[Iterable[Json], list[str]]:
    """The events, and why some files could not be read at all."""
    if scripts.folder is None:
        return events.declarations(scripts.job, scripts.read(needs_tables=False), at), []
    folder = read_folder(scripts.folder, scripts)
    # The server tells whether the statements that were not understood are new.
    folder.outcomes = [each._replace(fault=None) if each.reading else each for each in folder.outcomes]
    return map(_without_schema, folder.declarations(at)), folder.faults


def _without_schema(event: Json) -> Json:
    """The server compares the DDL with the old. A schema would blame the change for the database's drift too."""
    return event | {"dataset": event["dataset"] | {"facets": {}}} if "dataset" in event else event


def _as_json(event: Json) -> str:
    """A large project would otherwise exceed the server's limit on the number of values in a query."""
    return msgspec.json.encode(event).decode()
