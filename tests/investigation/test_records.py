import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.events import declared, lifecycle, run, table, under
from tests.support.processes import server

ETL = Path(__file__).parents[2] / "examples/etl/etl.py"
QUERY = """query($batch: String!, $source: String, $job: String) {
    recordOrigin(batchId: $batch, sourceSystemId: $source, transformationId: $job) {
        batch { runId startedAt durationSeconds } sources { label } steps { run { runId job { name } } rowsIn rowsOut }
    }
}"""


def tagged(**tags):
    return {"tags": {"tags": [{"key": key, "value": value} for key, value in tags.items()]}}


def step(minute, inputs, outputs, run_id, tags=None, **job_facets):
    facets = under("batch") | (tags or {})
    return run(minute, inputs, outputs, job=run_id.split()[0], run_id=run_id, run_facets=facets, **job_facets)


def route(api, batch="batch", **keys):
    origin = api.query(QUERY, batch=batch, **keys)["recordOrigin"]
    return origin and (
        [each["label"] for each in origin["sources"]],
        [each["run"]["runId"] for each in origin["steps"]],
    )


def test_each_row_of_the_example_is_traced_back(database, tmp_path):
    with server("--database", database) as running, running.client() as api:
        variables = {"OPENLINEAGE_URL": running.url, "OPENLINEAGE_API_KEY": running.token}
        for _ in range(2):
            subprocess.run([sys.executable, ETL, tmp_path / "warehouse.db"], env=os.environ | variables, check=True)
        with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse:
            rows = warehouse.execute("SELECT SourceSystemID, TransformationID, BatchID FROM employees").fetchall()
        origins = [api.query(QUERY, source=source, job=job, batch=batch)["recordOrigin"] for source, job, batch in rows]

    expected = {
        "HR": ("employees", [("trim", 3, 3)]),
        "PLANT": ("employees", [("drop_incomplete", 4, 3), ("deduplicate", 3, 2)]),
        "AGENCY": ("agency.csv", [("trim", 5, 5), ("drop_incomplete", 5, 3), ("deduplicate", 3, 2)]),
    }
    assert len(rows) == 14
    assert len({origin["batch"]["runId"] for origin in origins}) == 2
    for (source, _, _), origin in zip(rows, origins, strict=True):
        steps = [(each["run"]["job"]["name"], each["rowsIn"], each["rowsOut"]) for each in origin["steps"]]
        assert (origin["sources"], steps) == ([{"label": expected[source][0]}], expected[source][1])
        assert origin["batch"]["durationSeconds"] > 0


def test_one_run_may_carry_several_sources_apart(api):
    api.send(
        run(0, "a b", "warehouse", job="parent", run_id="batch"),
        step(1, "a b", "a1 b1", "both", **declared(a1="a", b1="b")),
        step(1, "b1", "b2", "second"),
        step(1, "a1 b2", "warehouse", "load"),
        step(1, "unrelated", "other", "aside"),
    )

    assert route(api, source="a") == (["a"], ["both", "load"])
    assert route(api, source="shop.public.b") == (["b"], ["both", "second", "load"])
    assert route(api, job="second") == (["b"], ["both", "second", "load"])
    assert route(api) == (["a", "b", "unrelated"], ["aside", "both", "second", "load"])
    assert route(api, "BOTH", source="a") == (["a"], ["both"])
    assert route(api, source="a", job="second") is route(api, source="nothing") is route(api, "nothing") is None


def test_sources_that_share_a_staging_table_are_told_apart_by_time_or_by_tag(api):
    staging = [table("staging", **lifecycle("OVERWRITE"))]
    api.send(
        step(1, "a", staging, "stage a"),
        step(2, "staging", "warehouse", "load a"),
        step(3, "b", staging, "stage b"),
        step(4, "staging", "warehouse", "clean b"),
        step(5, "c", "shared", "stage c"),
        step(5, "d", "shared", "stage d"),
        step(6, "shared", "warehouse", "load c", tagged(sourceSystemId="c")),
        step(6, "shared", "warehouse", "clean d", tagged(sourceSystemId="d")),
    )

    assert [route(api, source=source)[1] for source in "abcd"] == [
        ["stage a", "load a"],
        ["stage b", "clean b"],
        ["stage c", "load c"],
        ["stage d", "clean d"],
    ]


def test_a_tag_that_fits_several_batches_is_narrowed_or_listed(api):
    api.send(
        run(1, "a", "warehouse", run_id="first", run_facets=tagged(BatchID=7)),
        run(2, "b", "warehouse", run_id="second", run_facets=tagged(batch_id="7")),
        step(3, "c", "d", "one", tagged(batchId="8")),
        step(4, "d", "e", "two", tagged(batchId="8")),
        step(5, "d", "f", "three", tagged(batchId="9")),
    )

    code, message = api.error(QUERY, batch="7")
    assert code == "BAD_USER_INPUT"
    assert "second (2026-03-02T10:02:00+00:00), first (" in message
    assert route(api, "7", source="b") == (["b"], ["second"])
    assert route(api, "8") == (["c"], ["one", "two"])
    assert api.query(QUERY, batch="8")["recordOrigin"]["batch"]["runId"] == "batch"
