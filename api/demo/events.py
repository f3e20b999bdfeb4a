"""A short way to write pipelines, and the OpenLineage events that they would send."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from domain.relations import TransformationType

Json = dict[str, Any]

PRODUCER = "catchment-demo"


@dataclass(frozen=True)
class Source:
    dataset: "Dataset"
    column: str
    type: str = "IDENTITY"
    description: str | None = None
    masking: bool = False

    def by(self, how: str, description: str | None = None, *, masking: bool = False) -> "Source":
        return Source(self.dataset, self.column, how, description, masking)

    def json(self) -> Json:
        kind = TransformationType[self.type].directness.name
        how = {"type": kind, "subtype": self.type, "description": self.description, "masking": self.masking}
        return {**self.dataset.identity(), "field": self.column, "transformations": [how]}


@dataclass
class Dataset:
    namespace: str
    name: str
    # Written as in CREATE TABLE: "id bigint, email text".
    columns: str
    description: str
    owner: str
    facets: Json = field(default_factory=dict)
    # As the job that writes it counts them.
    rows: int | None = None

    def __getitem__(self, column: str) -> Source:
        return Source(self, column)

    def fields(self) -> dict[str, str]:
        return dict(map(str.split, self.columns.split(", ")))

    def identity(self) -> Json:
        return {"namespace": self.namespace, "name": self.name}

    def json(self, **more_facets: Json) -> Json:
        facets = {
            "schema": {"fields": [{"name": name, "type": kind} for name, kind in self.fields().items()]},
            "documentation": {"description": self.description},
            "ownership": {"owners": [{"name": f"team:{self.owner}"}]},
        }
        return {**self.identity(), "facets": facets | self.facets | more_facets}


@dataclass
class Job:
    tool: str
    name: str
    description: str
    inputs: list[Dataset]
    output: Dataset | None = None
    # An output column that is not given here is copied from the first input that has one of its name.
    computed: dict[str, list[Source]] = field(default_factory=dict)
    shaped_by: list[Source] = field(default_factory=list)
    sql: str | None = None
    parent: str | None = None
    rows: int | None = None
    tags: tuple[str, ...] = ()
    # False for a script whose producer knows only its tables.
    knows_columns: bool = True

    def __post_init__(self) -> None:
        if self.output:
            self.output.rows = self.rows

    def events(self, start: datetime, error: str | None = None) -> Iterator[Json]:
        streams = self.tool == "flink"
        job_type = {"processingType": "STREAMING" if streams else "BATCH", "integration": self.tool.upper()}
        facets: Json = {"jobType": job_type, "documentation": {"description": self.description}}
        facets["ownership"] = {"owners": [{"name": f"team:{(self.output or self.inputs[0]).owner}"}]}
        facets["sql"] = self.sql and {"query": self.sql}
        run: Json = {"runId": _run_id(self.name, start), "facets": {}}
        if self.tags:
            run["facets"]["tags"] = {"tags": [{"key": tag, "value": "true", "source": "DBT"} for tag in self.tags]}
        if self.parent:
            parent_job = {"namespace": self.tool, "name": self.parent}
            run["facets"]["parent"] = {"run": {"runId": _run_id(self.parent, start)}, "job": parent_job}
        event = {
            "producer": PRODUCER,
            "run": run,
            "job": {"namespace": self.tool, "name": self.name, "facets": facets},
            "inputs": [dataset.json() for dataset in self.inputs],
            "outputs": [self._output(self.output)] if self.output else [],
        }
        yield {**event, "eventType": "START", "eventTime": start.isoformat()}
        ending = {**event, "eventTime": (start + timedelta(seconds=40 + 3 * len(self.name))).isoformat()}
        if error:
            failed = {**run, "facets": {**run["facets"], "errorMessage": {"message": error}}}
            yield {**ending, "eventType": "FAIL", "run": failed}
        elif not streams:
            counted = {
                "outputFacets": {"outputStatistics": {"rowCount": self.rows, "size": self.rows and 48 * self.rows}}
            }
            outputs = [self._output(self.output) | counted] if self.output else []
            inputs = [
                each.json() | {"inputFacets": {"inputStatistics": {"rowCount": each.rows}}} for each in self.inputs
            ]
            yield {**ending, "eventType": "COMPLETE", "inputs": inputs, "outputs": outputs}

    def _output(self, output: Dataset) -> Json:
        if not self.knows_columns:
            return output.json()
        copies = {name.lower(): [dataset[name]] for dataset in reversed(self.inputs) for name in dataset.fields()}
        fields = {
            name: {"inputFields": [source.json() for source in self.computed.get(name) or copies[name.lower()]]}
            for name in output.fields()
        }
        return output.json(columnLineage={"fields": fields, "dataset": [each.json() for each in self.shaped_by]})


def check_event(table: Dataset, at: datetime, results: dict[tuple[str, str], bool]) -> Json:
    """One run of dbt's tests of a table. Each result is for an assertion and a column."""
    name = f"shop.{table.name.rpartition('.')[2].lower()}.test"
    stated = [{"assertion": kind, "column": column, "success": passed} for (kind, column), passed in results.items()]
    job_type = {"processingType": "BATCH", "integration": "DBT", "jobType": "TEST"}
    return {
        "eventType": "COMPLETE" if all(results.values()) else "FAIL",
        "eventTime": at.isoformat(),
        "producer": PRODUCER,
        "run": {"runId": _run_id(name, at)},
        "job": {"namespace": "dbt", "name": name, "facets": {"jobType": job_type}},
        "inputs": [table.identity() | {"inputFacets": {"dataQualityAssertions": {"assertions": stated}}}],
    }


def parent_events(tool: str, name: str, batch: str, start: datetime, end: datetime, failed: bool) -> Iterator[Json]:
    job = {"namespace": tool, "name": name, "facets": {"jobType": {"processingType": "BATCH", "integration": tool}}}
    for event_type, at in (("START", start), ("FAIL" if failed else "COMPLETE", end)):
        run = {"runId": _run_id(name, start), "facets": {"tags": {"tags": [{"key": "batchId", "value": batch}]}}}
        yield {"eventType": event_type, "eventTime": at.isoformat(), "producer": PRODUCER, "run": run, "job": job}


def _run_id(job: str, start: datetime) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{job}/{start.date()}"))
