"""The events that declare a project's sources, models, seeds, snapshots and exposures."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from domain.collecting import events
from domain.collecting.dbt.artifacts import Exposure, Node
from domain.collecting.dbt.describing import (
    exposure_facets,
    job_details,
    job_identity,
    model_facet,
    schema_facet,
    table_facets,
)
from domain.collecting.dbt.project import Project
from domain.collecting.events import DELETED, Job, Json, job_facets

# It ends as dbt-ol's does, so the server takes the schemas for what they are: perhaps out of date.
BY_DBT = {"producer": f"{events.PRODUCER}/integration/dbt"}


def declarations(project: Project, target: str | None, at: datetime, *, described: bool = True) -> Iterator[Json]:
    """Without `described` they have only what bears on lineage."""
    times = (at + timedelta(microseconds=10 * turn) for turn in range(count_declarations(project)))
    yield _inventory(project, target or project.target, next(times)) | BY_DBT
    for node in project.sources:
        yield events.dataset_event(project.table(node), _of_table(project, node, described), next(times)) | BY_DBT
    for node in project.built:
        yield _declaration(project, node, next(times), described) | BY_DBT
    for job, (exposure, tables) in project.exposures.items():
        of_job = job_facets(jobType={"integration": "DBT"}, catchment_declaration={"onlyOutputs": True})
        datasets = {
            "inputs": [table._asdict() for table in tables],
            "outputs": [{**_named(exposure), "facets": exposure_facets(exposure) if described else {}}],
        }
        yield events.job_event(Job(project.job_namespace, job), of_job, next(times)) | datasets | BY_DBT


def count_declarations(project: Project) -> int:
    return 1 + len(project.sources) + len(project.built) + len(project.exposures)


def uncompiled(project: Project) -> list[Node]:
    return [node for node in project.built if node.resource_type != "seed" and not node.compiled_code]


def _inventory(project: Project, target: str, at: datetime) -> Json:
    """Its job is named after the project and the target, since it takes away what it no longer lists."""
    lister = Job(project.job_namespace, f"dbt-manifest-{project.name} ({project.namespace}/{target})")
    listed = {
        "datasets": [],
        "complete": True,
        "outputs": [
            *({"job": project.job(node).name, **project.table(node)._asdict()} for node in project.built),
            *({"job": job, **_named(exposure)} for job, (exposure, _) in project.exposures.items()),
        ],
        "covers": [{"jobPrefix": prefix, "namespace": project.namespace} for prefix in project.job_prefixes],
    }
    return events.job_event(lister, job_facets(catchment_inventory=listed), at)


def _named(exposure: Exposure) -> Json:
    return {"namespace": exposure.identity.namespace, "name": exposure.name}


def _declaration(project: Project, node: Node, at: datetime, described: bool) -> Json:
    of_job = job_identity(project, node, node.resource_type.upper()) | _code(project, node)
    template = {"template": node.raw_code} if node.sql and project.asks_for_columns(node) else {}
    # The same job may build the model in another warehouse too.
    of_job |= job_facets(catchment_declaration={"onlyOutputs": True, **template})
    of_job |= job_details(project, node) if described else {}
    of_table = _of_table(project, node, described) | model_facet(node)
    return events.job_event(project.job(node), of_job, at) | {
        "inputs": [table._asdict() for table in project.tables_behind(node.depends_on)],
        "outputs": [{**project.table(node)._asdict(), "facets": of_table}],
    }


def _of_table(project: Project, node: Node, described: bool) -> Json:
    stated = schema_facet(project, node, described=described)
    return stated | table_facets(project, node) if described else stated


def _code(project: Project, node: Node) -> Json:
    if node.sql:
        return job_facets(sql={"query": node.sql, "dialect": project.manifest.metadata.adapter_type})
    is_python = node.language == "python"
    if not is_python and node.resource_type != "seed":
        return {}
    # In place of SQL, this tells a check whether it has changed. dbt takes no hash of a large seed.
    digest = node.checksum.checksum if node.checksum and node.checksum.name != "path" else None
    return job_facets(
        sql=DELETED,
        sourceCode={"language": "python", "sourceCode": node.compiled_code} if node.compiled_code else None,
        catchment_checksum={"checksum": digest} if digest else DELETED,
    )
