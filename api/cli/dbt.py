"""The `dbt` command."""

import os
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from api.cli.common import clean_namespace, progress_bar, relax_garbage_collector
from api.collectors import dbt_files
from api.collectors.delivery import Outlet, TokenOption, UrlOption, warn
from domain.collecting.dbt.declaring import count_declarations, declarations, uncompiled
from domain.collecting.dbt.project import Project
from domain.collecting.dbt.results import runs_of_tests
from domain.events.cleaning import Cleaner
from domain.text import storable

_REMEMBERED_MEMBERS = 30_000

TargetOption = Annotated[
    str | None, Option(help="A name for dbt's target, if its database and schema do not tell it from the others.")
]


def dbt_command(
    target_folder: Annotated[Path, Argument(help="The folder with manifest.json, or that file.")],
    namespace: Annotated[str | None, Option(help="The warehouse: postgres://db:5432. BigQuery needs none.")] = None,
    job_namespace: Annotated[str | None, Option(help="As for dbt-ol: OPENLINEAGE_NAMESPACE, or else dbt.")] = None,
    target: TargetOption = None,
    results: Annotated[bool, Option(help="Whether to report the tests in run_results.json.")] = True,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Read a dbt project's artifacts, and print or send them as OpenLineage events."""
    outlet = Outlet(url, token)
    project = read_project(target_folder, namespace, job_namespace)
    found = dbt_files.load_results(target_folder) if results else None
    runs = list(runs_of_tests(project, found)) if found else []
    events = chain(declarations(project, target and storable(target), datetime.now(UTC)), runs)
    with progress_bar() as progress:
        sending = progress.track(events, count_declarations(project) + len(runs), description="Events")
        outlet.send(map(Cleaner(_REMEMBERED_MEMBERS).clean, sending))
    counts = f"Models, seeds and snapshots: {len(project.built):,}. Sources: {len(project.sources):,}."
    echo(f"Read {project.name}. {counts} Runs of tests: {len(runs) // 2:,}.", err=True)


def read_project(path: Path, namespace: str | None, job_namespace: str | None) -> Project:
    job_namespace = job_namespace or os.environ.get("OPENLINEAGE_NAMESPACE") or "dbt"
    relax_garbage_collector()
    project = dbt_files.load_project(path, clean_namespace(namespace), storable(job_namespace))
    if lacking := uncompiled(project):
        warn(
            f"The manifest has no compiled SQL for {len(lacking):,} of its models, such as {lacking[0].name}, so it "
            "gives their table links and no column lineage. Run `dbt compile` or `dbt docs generate` first"
        )
    return project
