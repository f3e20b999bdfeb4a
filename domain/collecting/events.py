"""The OpenLineage events that collectors send."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from typing import Any
from uuid import UUID, uuid4

from domain.history.analyses import Home, PastTable, PastView
from domain.naming.names import address_of
from domain.naming.technologies import TechnologyKind
from domain.relations import Relation, distinct
from domain.sql.findings import DatasetName, Details, Findings

Json = dict[str, Any]

PRODUCER = "urn:catchment:collectors"
# The namespace of a crawl's jobs.
CRAWL = "crawl"
DELETED: Json = {"_deleted": True}
# Tells the server that the deployment's running run has ended. The command cannot know that run's id.
_ENDS_EARLIER_RUN: Json = {"catchment_deployment": {"endsEarlierRun": True}}

_SPECIFICATION = "https://openlineage.io/spec"
_CORE = f"{_SPECIFICATION}/2-0-2/OpenLineage.json#/$defs"
_FACETS = {
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet.json#/$defs/ColumnLineageDatasetFacet",
    "dataQualityAssertions": "1-2-0/DataQualityAssertionsDatasetFacet.json#/$defs/DataQualityAssertionsDatasetFacet",
    "datasetType": "1-0-1/DatasetTypeDatasetFacet.json#/$defs/DatasetTypeDatasetFacet",
    "documentation": "1-1-0/DocumentationDatasetFacet.json#/$defs/DocumentationDatasetFacet",
    "hierarchy": "1-0-0/HierarchyDatasetFacet.json#/$defs/HierarchyDatasetFacet",
    "jobType": "2-0-4/JobTypeJobFacet.json#/$defs/JobTypeJobFacet",
    "lifecycleStateChange": "1-0-1/LifecycleStateChangeDatasetFacet.json#/$defs/LifecycleStateChangeDatasetFacet",
    "lineage": "1-0-0/LineageFacet.json#/$defs/LineageJobFacet",
    "ownership": "1-0-1/OwnershipDatasetFacet.json#/$defs/OwnershipDatasetFacet",
    "schema": "1-2-0/SchemaDatasetFacet.json#/$defs/SchemaDatasetFacet",
    "sourceCode": "1-0-1/SourceCodeJobFacet.json#/$defs/SourceCodeJobFacet",
    "sql": "1-1-0/SQLJobFacet.json#/$defs/SQLJobFacet",
    "symlinks": "1-0-1/SymlinksDatasetFacet.json#/$defs/SymlinksDatasetFacet",
    "tags": "1-0-0/TagsDatasetFacet.json#/$defs/TagsDatasetFacet",
    "test": "1-0-2/TestRunFacet.json#/$defs/TestRunFacet",
}


class State(Enum):
    STARTED = "started"
    CANCELLED = "cancelled"
    FINISHED = "finished"
    FAILED = "failed"


_EVENT_TYPES = {State.STARTED: "START", State.CANCELLED: "ABORT", State.FINISHED: "COMPLETE", State.FAILED: "FAIL"}


@dataclass
class Job:
    namespace: str
    name: str


@dataclass
class Reading:
    """A script, without its secrets, and what was found in it."""

    sql: str
    dialect: str
    findings: Findings
    streams: bool = False
    # The outputs whose sources are stated in a `lineage` facet.
    declared: Collection[DatasetName] = ()
    home: Home | None = None
    # The full name of the routine that it is, and the routines that it only defines.
    routine: str = ""
    routines: Sequence["Reading"] = ()
    has_calls: bool = False
    idle: Collection[str] = ()
    past: Sequence[PastTable] = ()
    views: Sequence[PastView] = ()
    # SQL that only lies in a repository or a catalog has dropped nothing.
    has_run: bool = True

    @property
    def with_routines(self) -> list["Reading"]:
        return [*self.routines, self]


def facets(**bodies: Json | None) -> Json:
    return {name: {"_producer": PRODUCER, "_schemaURL": _schema(name), **body} for name, body in bodies.items() if body}


def job_facets(**bodies: Json | None) -> Json:
    """Like `facets`. Where datasets have a facet of the same name, a job's has a schema of its own."""
    stated = facets(**bodies)
    for facet in stated.values():
        facet["_schemaURL"] = facet["_schemaURL"].replace("DatasetFacet", "JobFacet")
    return stated


def job_event(job: Job, stated: Json, at: datetime) -> Json:
    return _event("JobEvent", at) | {"job": {"namespace": job.namespace, "name": job.name, "facets": stated}}


def dataset_event(name: DatasetName, stated: Json, at: datetime) -> Json:
    return _event("DatasetEvent", at) | {"dataset": {**name._asdict(), "facets": stated}}


def run(event_type: str, run_id: UUID, stated: Json) -> Json:
    """What makes a job's event a run's."""
    return {"schemaURL": f"{_CORE}/RunEvent", "eventType": event_type, "run": {"runId": str(run_id), "facets": stated}}


def job_of_routine(script: Job, routine: Reading) -> Job:
    return Job(script.namespace, f"{script.name}:{routine.routine}")


def declarations(job: Job, reading: Reading, at: datetime) -> list[Json]:
    """Those of each routine that the script defines, and its own, which retires any that it no longer does."""
    jobs = [job_of_routine(job, each) for each in reading.routines]
    own = declaration(job, reading, at)
    if reading.home:
        own["job"]["facets"] |= inventory(job, (), at, complete=True, jobs=jobs)["job"]["facets"]
    return [*(declaration(each, routine, at) for each, routine in zip(jobs, reading.routines, strict=True)), own]


def declaration(job: Job, reading: Reading, at: datetime) -> Json:
    """Replaces all that the job said before."""
    findings = reading.findings
    entries = [
        {"type": "DATASET", **output._asdict(), "inputs": [{"type": "DATASET", **each._asdict()} for each in sources]}
        for output in sorted(reading.declared)
        for sources in [sorted(findings.links[output])]
    ]
    stated = facets(
        jobType=_job_type(reading),
        sql=_sql(reading),
        lineage={"entries": entries} if entries else None,
    )
    return job_event(job, stated, at) | {
        "inputs": [_dataset(name, findings.about(name)) for name in sorted(findings.inputs)],
        "outputs": [
            _dataset(name, findings.about(name), _column_lineage(sources))
            for name, sources in sorted(findings.links.items())
        ],
    }


def definitions(findings: Findings, at: datetime) -> Iterator[Json]:
    """The tables that a script creates and neither reads nor fills, and the names that it gives in catalogs."""
    for name in sorted(findings.details.keys() - findings.inputs - findings.links.keys()):
        yield _event("DatasetEvent", at) | {"dataset": _dataset(name, findings.about(name))}
    for alias, dataset in sorted(findings.aliases.items()):
        # Symlinks add up, so a name that was given to another dataset before would make one asset of the two.
        kind = "LOCATION" if address_of(dataset.namespace).kind is TechnologyKind.STORAGE else "TABLE"
        symlinks: Json = {"identifiers": [{**dataset._asdict(), "type": kind}]}
        for turn, facet in enumerate([DELETED, symlinks], 1):
            yield dataset_event(alias, facets(symlinks=facet), at + timedelta(microseconds=turn))


def start(job: Job, reading: Reading, run_id: UUID | None, at: datetime) -> list[Json]:
    declared = declaration(job, reading, at)
    started = declared | _run(State.STARTED, run_id)
    # A batch run that has only started adds links, and would end none of the last version's.
    return [started] if reading.streams else [declared, started]


def end(job: Job, reading: Reading | None, state: State, run_id: UUID | None, at: datetime) -> Json:
    """Names no datasets: the lineage stays that of the script that was started, whatever the file holds by now."""
    return job_event(job, facets(jobType=_job_type(reading)) if reading else {}, at) | _run(state, run_id)


def inventory(
    job: Job,
    datasets: Iterable[DatasetName],
    at: datetime,
    *,
    complete: bool,
    scope: Json | None = None,
    jobs: Sequence[Job] = (),
) -> Json:
    """A complete one archives what it does not list, of what the job listed before and of all in its scope.

    It retires the jobs that it no longer lists.
    """
    listed = {"datasets": [name._asdict() for name in sorted(datasets)], "complete": complete}
    listed |= {"jobs": [{"namespace": each.namespace, "name": each.name} for each in jobs]} if jobs else {}
    return job_event(job, facets(catchment_inventory=listed, catchment_scope=scope), at)


def existence(name: DatasetName, details: Details, more_facets: Json, at: datetime) -> Json:
    """Says that the dataset is there, which restores one that was archived."""
    dataset = _dataset(name, details)
    dataset["facets"] |= more_facets | facets(lifecycleStateChange={"lifecycleStateChange": "CREATE"})
    return _event("DatasetEvent", at) | {"dataset": dataset}


def removal(name: DatasetName, at: datetime) -> Json:
    return dataset_event(name, facets(lifecycleStateChange={"lifecycleStateChange": "DROP"}), at)


def lineage_facets(sources: dict[DatasetName, set[Relation]] | None) -> Json:
    """For a dataset event, where they replace its earlier sources. None withdraws those and names no others."""
    inputs = [{"type": "DATASET", **each._asdict()} for each in sorted(sources or ())]
    stated = facets(
        lineage=DELETED if sources is None else {"inputs": inputs},
        columnLineage=_column_lineage(sources or {}) or DELETED,
    )
    stated["lineage"]["_schemaURL"] = _schema("lineage").replace("JobFacet", "DatasetFacet")
    return stated


def completed_copy(job: Job, inputs: Iterable[DatasetName], outputs: Iterable[DatasetName], at: datetime) -> Json:
    job_type = {"processingType": "BATCH", "integration": "CATCHMENT", "jobType": "JOB"}
    sides = {"inputs": [name._asdict() for name in inputs], "outputs": [name._asdict() for name in outputs]}
    return job_event(job, facets(jobType=job_type), at) | _run(State.FINISHED, uuid4()) | sides


def _schema(facet: str) -> str:
    return f"{_SPECIFICATION}/facets/{_FACETS[facet]}" if facet in _FACETS else f"{_CORE}/BaseFacet"


def _event(kind: str, at: datetime) -> Json:
    return {"eventTime": at.isoformat(timespec="microseconds"), "producer": PRODUCER, "schemaURL": f"{_CORE}/{kind}"}


def _run(state: State, run_id: UUID | None) -> Json:
    ends_only_itself = run_id is not None and state is not State.STARTED
    return run(_EVENT_TYPES[state], run_id or uuid4(), {} if ends_only_itself else facets(**_ENDS_EARLIER_RUN))


def _sql(reading: Reading) -> Json:
    own = {
        "catchment_home": reading.home and {"namespace": reading.home.namespace, "defaultSchema": reading.home.schema},
        "catchment_routine": reading.routine,
        "catchment_idle": sorted(reading.idle),
        "catchment_past": [each._asdict() for each in reading.past],
        "catchment_views": [each._asdict() for each in reading.views],
        "catchment_keepsTables": not reading.has_run,
    }
    return {"query": reading.sql, "dialect": reading.dialect, **{key: value for key, value in own.items() if value}}


def _job_type(reading: Reading) -> Json:
    return {
        "processingType": "STREAMING" if reading.streams else "BATCH",
        "integration": "FLINK" if reading.dialect == "flink" else "SQL",
        "jobType": "JOB",
    }


def _dataset(name: DatasetName, details: Details, column_lineage: Json | None = None) -> Json:
    fields = [{key: value for key, value in field._asdict().items() if value} for field in details.fields.values()]
    stated = facets(
        schema={"fields": fields} | ({"catchment_complete": True} if details.is_complete else {}) if fields else None,
        documentation={"description": details.description} if details.description else None,
        datasetType={"datasetType": "VIEW"} if details.is_view else None,
        columnLineage=column_lineage,
    )
    return {**name._asdict(), "facets": stated}


def _column_lineage(sources: dict[DatasetName, set[Relation]]) -> Json | None:
    inputs: dict[str, dict[tuple[DatasetName, str], list[Relation]]] = defaultdict(lambda: defaultdict(list))
    for source, relations in sorted(sources.items()):
        for relation in distinct(sorted(relations)):
            inputs[relation.target][source, relation.source].append(relation)
    listed = {
        target: [_input_field(*column, relations) for column, relations in columns.items()]
        for target, columns in sorted(inputs.items())
    }
    whole = listed.pop("", [])
    fields = {target: {"inputFields": each} for target, each in listed.items()}
    return {"fields": fields, "dataset": whole} if inputs else None


def _input_field(source: DatasetName, column: str, relations: Iterable[Relation]) -> Json:
    how = [{"type": each.directness.name, "subtype": each.type, "masking": each.masking} for each in relations]
    return {**source._asdict(), "field": column, "transformations": how}
