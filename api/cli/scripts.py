"""The options that `sql` and `check` share, and the scripts that they name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from api.cli.common import clean_namespace, known_encoding
from api.collectors import sql_files
from domain.collecting.events import Job, Reading
from domain.collecting.scripts import filled_in, known_dialect, read_scripts
from domain.history.analyses import FLINK
from domain.text import storable

JobOption = Annotated[str | None, Option(help="The job's name. For a folder, how its jobs' names begin.")]
DefaultSchemaOption = Annotated[str, Option(help="DB.SCHEMA; for Flink, CATALOG.DATABASE.")]
VarOption = Annotated[list[str] | None, Option(help="NAME=VALUE, for ${NAME} and {{ NAME }}. May be repeated.")]
EncodingOption = Annotated[str, Option(help="That of files with no byte order mark.")]


@dataclass
class Scripts:
    files: Sequence[Path]
    folder: Path | None
    dialect: str
    job: Job
    namespace: str | None
    schema: list[str]
    values: dict[str, str]
    encoding: str

    def read(self, *, needs_tables: bool = True) -> Reading:
        """The files, as one script."""
        sources = [filled_in(sql_files.load(path, self.encoding), self.dialect, self.values) for path in self.files]
        return read_scripts(sources, self.dialect, self.namespace, self.schema, needs_tables=needs_tables)


def scripts_of(
    files: Sequence[Path],
    dialect: str,
    job: str | None,
    job_namespace: str | None,
    namespace: str | None,
    default_schema: str,
    var: list[str] | None,
    encoding: str,
) -> Scripts:
    dialect, schema = known_dialect(dialect), default_schema.split(".") if default_schema else []
    encoding = known_encoding(encoding)
    values, folder = _values(var or []), next((each for each in files if each.is_dir()), None)
    if folder and len(files) > 1:
        raise BadParameter("a folder goes without other files", param_hint="FILES")
    if job is None and folder:
        job = sql_files.name_of(folder)
    if not job or not job.strip():
        raise BadParameter(
            "it is empty" if job is not None else "it is missing, and only a folder has a name of its own",
            param_hint="--job",
        )
    if len(schema) > 2 or not all(schema):
        raise BadParameter("write it as DB.SCHEMA, or as one name", param_hint="--default-schema")
    named = Job(storable(job_namespace or (FLINK if dialect == FLINK else "sql")), storable(job))
    return Scripts(files, folder, dialect, named, clean_namespace(namespace), schema, values, encoding)


def _values(settings: list[str]) -> dict[str, str]:
    pairs = [each.partition("=") for each in settings]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise BadParameter("write it as NAME=VALUE", param_hint="--var")
    return {name.strip(): storable(value) for name, _, value in pairs}
