"""The `sql` command, for a folder."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from typer import Exit, echo

from api.cli.common import progress_bar
from api.collectors import sql_files
from api.collectors.delivery import Outlet, warn
from domain.collecting.events import Job
from domain.collecting.repository import Outcome, Repository, declarations
from domain.collecting.scripts import filled_in, lack_of_namespace, read_deployment, surroundings_of
from domain.errors import InvalidInputError
from domain.history.analyses import FLINK
from domain.sql.findings import ScriptFile
from domain.text import storable


def send_folder(
    folder: Path,
    lister: Job,
    dialect: str,
    namespace: str | None,
    schema: Sequence[str],
    values: Mapping[str, str],
    encoding: str,
    outlet: Outlet,
) -> None:
    at = datetime.now(UTC)
    names, errors = sql_files.files_in(folder)
    if not names:
        raise InvalidInputError(f"{folder}: {errors[0].strerror if errors else 'There is no .sql file in it'}")
    outcomes: list[Outcome] = []
    with progress_bar() as progress:

        def sources() -> Iterator[ScriptFile]:
            for name in progress.track(names, description="Reading"):
                try:
                    yield filled_in(sql_files.load_from(folder, name, encoding), dialect, values)
                except InvalidInputError as error:
                    outcomes.append(Outcome(storable(name), None, error))

        if dialect == FLINK:
            read = [_deployment(source, namespace, schema) for source in sources()]
        else:
            repository = Repository(surroundings_of(dialect, namespace, schema))
            for source in sources():
                repository.add(source)
            read = list(progress.track(repository.outcomes(), len(names) - len(outcomes), description="Tracing"))
    outcomes += read
    faults = [
        *(f"{each.filename}: {each.strerror}" for each in errors),
        *(each.fault for each in outcomes if each.fault),
    ]
    readings = [one for each in outcomes if each.reading and not each.fault for one in each.reading.with_routines]
    for remark in dict.fromkeys(
        [*(each for one in readings for each in one.findings.remarks), *lack_of_namespace(dialect, namespace)]
    ):
        warn(remark)
    for fault in sorted(map(str, faults)):
        echo(f"Error: {fault}", err=True)
    # What lies in such a file or subfolder cannot be told from what has gone.
    unseen = [each.file for each in outcomes if not each.reading and sql_files.may_define_routines(folder / each.file)]
    if errors or unseen:
        warn(f"No job is retired until {unseen[0] if unseen else errors[0].filename} can be read")
    outlet.send(declarations(lister, outcomes, at, complete=not (errors or unseen)))
    links = sum(len(sources) for each in readings for sources in each.findings.links.values())
    echo(f"Read {lister.name}. Files: {len(names):,}. Links: {links:,}. Errors: {len(faults):,}.", err=True)
    if faults:
        raise Exit(1)


def _deployment(source: ScriptFile, namespace: str | None, schema: Sequence[str]) -> Outcome:
    try:
        return Outcome(source.file, read_deployment([source], namespace, schema))
    except InvalidInputError as error:
        return Outcome(source.file, None, error)
