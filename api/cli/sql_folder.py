"""Reads a folder of SQL, in which each file is a job."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from api.cli.common import progress_bar
from api.cli.scripts import Scripts
from api.collectors import sql_files
from domain.collecting.events import Job, Json, Reading
from domain.collecting.repository import Outcome, Repository, declarations
from domain.collecting.scripts import filled_in, read_deployment, surroundings_of
from domain.errors import InvalidInputError
from domain.history.analyses import FLINK
from domain.sql.findings import ScriptFile
from domain.text import storable


@dataclass
class Folder:
    lister: Job
    outcomes: list[Outcome]
    # Why some subfolders could not be listed.
    errors: list[OSError]
    # The files and subfolders whose contents cannot be told from what has gone.
    unseen: list[str]

    @property
    def faults(self) -> list[str]:
        of_files = (str(each.fault) for each in self.outcomes if each.fault)
        return sorted([*(f"{each.filename}: {each.strerror}" for each in self.errors), *of_files])

    @property
    def readings(self) -> list[Reading]:
        return [one for each in self.outcomes if each.reading and not each.fault for one in each.reading.with_routines]

    def declarations(self, at: datetime) -> Iterator[Json]:
        return declarations(self.lister, self.outcomes, at, complete=not self.unseen)


def read_folder(folder: Path, scripts: Scripts) -> Folder:
    names, errors = sql_files.files_in(folder)
    if not names:
        raise InvalidInputError(f"{folder}: {errors[0].strerror if errors else 'There is no .sql file in it'}")
    outcomes: list[Outcome] = []
    with progress_bar() as progress:

        def sources() -> Iterator[ScriptFile]:
            for name in progress.track(names, description="Reading"):
                try:
                    yield filled_in(
                        sql_files.load_from(folder, name, scripts.encoding), scripts.dialect, scripts.values
                    )
                except InvalidInputError as error:
                    outcomes.append(Outcome(storable(name), None, error))

        if scripts.dialect == FLINK:
            read = [_deployment(source, scripts) for source in sources()]
        else:
            repository = Repository(surroundings_of(scripts.dialect, scripts.namespace, scripts.schema))
            for source in sources():
                repository.add(source)
            read = repository.outcomes(partial(progress.track, description="Tracing"))
    outcomes += read
    unseen = [each.file for each in outcomes if not each.reading and sql_files.may_define_routines(folder / each.file)]
    return Folder(scripts.job, outcomes, errors, [*unseen, *(each.filename for each in errors)])


def _deployment(source: ScriptFile, scripts: Scripts) -> Outcome:
    try:
        return Outcome(source.file, read_deployment([source], scripts.namespace, scripts.schema))
    except InvalidInputError as error:
        return Outcome(source.file, None, error)
