"""The official Python client, over HTTP, against a server process."""

from uuid import uuid4

import pytest
import requests
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import (
    DatasetEvent,
    InputDataset,
    Job,
    JobEvent,
    OutputDataset,
    Run,
    RunEvent,
    RunState,
    StaticDataset,
)
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset

from tests.support.events import DATABASE, table, time
from tests.support.processes import catchment, server


def client(running, token, **transport):
    config = {"type": "http", "url": running.url, "auth": {"type": "api_key", "apiKey": token}, **transport}
    return OpenLineageClient(config={"transport": config})


def test_run_job_and_dataset_events_arrive(database):
    a, b, c = (f"shop.public.{label}" for label in "abc")
    copied = column_lineage_dataset.Fields([column_lineage_dataset.InputField(DATABASE, a, "x")])
    output = OutputDataset(
        DATABASE, b, facets={"columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet({"y": copied})}
    )
    schema = schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("Y", "int")])
    run = {"run": Run(str(uuid4())), "job": Job("jobs", "load")}
    token = catchment("token", "create", "pipeline", "--role", "PRODUCER", "--database", database).stdout.strip()

    with server("--database", database) as running, running.client() as api:
        plain, compressing = client(running, token), client(running, token, compression="gzip")
        plain.emit(RunEvent(eventType=RunState.START, eventTime=time(1), inputs=[InputDataset(DATABASE, a)], **run))
        compressing.emit(RunEvent(eventType=RunState.COMPLETE, eventTime=time(2), outputs=[output], **run))
        plain.emit(DatasetEvent(eventTime=time(3), dataset=StaticDataset(DATABASE, b, facets={"schema": schema})))
        view = {"inputs": [InputDataset(DATABASE, b)], "outputs": [OutputDataset(DATABASE, c)]}
        compressing.emit(JobEvent(eventTime=time(4), job=Job("jobs", "view"), **view))
        with pytest.raises(requests.HTTPError, match="401"):
            client(running, "wrong").emit(JobEvent(eventTime=time(5), job=Job("jobs", "view")))

        assert api.links() == ["a>b", "b>c"]
        assert api.relations() == ["a.x>b.Y None"]
        assert api.run(run["run"].runId, "state durationSeconds") == {"state": "COMPLETED", "durationSeconds": 60}
        assert api.asset(table("b"), "columns { name type }") == {"columns": [{"name": "Y", "type": "int"}]}
