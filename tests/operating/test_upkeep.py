import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.client import bearer, names, serving
from tests.support.events import DAY, dataset_event, declaration, lifecycle, run, sql, table, time, under
from tests.support.mappings import data_source
from tests.support.plans import plan_job, plan_table
from tests.support.processes import catchment

GRAPH = """{
    assets(filter: {includeArchived: true}, first: 1000) { nodes {
        id name archivedAt description facets system { id name } columns { id type }
        links(direction: UPSTREAM, view: {since: "2000-01-01T00:00:00Z"}) { nodes { id lastSeenAt basis } }
        columnRelations(direction: UPSTREAM) { nodes { sourceColumn targetColumn job { id } } }
    } }
    jobs(first: 1000) { nodes { id name version parent { id } lastRun { runId } warnings } }
    systemMap { links { id jobCount } }
    dataSources { id name }
    auditLog { nodes { at actor action before after } }
}"""
RUNS = "{ jobs(first: 1000) { nodes { name runs { nodes { runId } } } } }"
COPY = sql("CREATE TABLE b AS SELECT x FROM a")
EVENTS = [
    *(run(minute, "a", "b", job="steady", **COPY) for minute in range(6)),
    *(run(minute, source, "c", job="changing") for minute, source in enumerate("aaabbb")),
    *(run(minute, "c", "d", job="task", run_facets=under(f"dag-{minute}")) for minute in range(4)),
    *(declaration(minute, "d", "e", job="declared") for minute in range(3)),
    dataset_event(7, table("e", **lifecycle("DROP"))),
    run(8, "e", "f", job="odd \0 \ud800"),
]


def fill(api):
    api.send_batch(EVENTS)
    api.settle()
    plan_job(api, api.id(table("b")), plan_table(api, "planned"), "x y IDENTITY")
    api.edit("annotationSet", entityId=api.id(table("a")), input={"description": "Où?"})
    data_source(api, "Shop", "db")


def test_an_export_carries_everything_to_the_other_database_and_back(api, postgres, tmp_path):
    fill(api)
    token = catchment("token", "create", "kept", "--role", "VIEWER", "--database", api.database).stdout.strip()
    other = str(tmp_path / "other.db") if "://" in api.database else postgres.create_database()

    assert catchment("export", tmp_path / "all.gz", "--database", api.database).returncode == 0
    assert catchment("restore", "-", "--database", other, stdin=(tmp_path / "all.gz").read_bytes()).returncode == 0

    assert (tmp_path / "all.gz").stat().st_mode & 0o077 == 0
    with serving(other) as restored:
        assert [restored.query(each) for each in (GRAPH, RUNS)] == [api.query(each) for each in (GRAPH, RUNS)]
        assert restored.post("/graphql", {"query": "{ __typename }"}, headers=bearer(token)).status_code == 200
        for each in (api, restored):
            each.send(run(9, "new", "b", job="steady"))
            each.reread()
            each.settle()
        assert restored.query(GRAPH) == api.query(GRAPH)


def test_what_export_and_restore_refuse(tmp_path):
    source, export = tmp_path / "source.db", tmp_path / "all.gz"
    with serving(str(source)) as api:
        fill(api)
    catchment("export", export, "--database", source)
    (tmp_path / "cut.gz").write_bytes(export.read_bytes()[:-200])
    (tmp_path / "newer.gz").write_bytes(gzip.compress(b'{"catchment_format": "9999"}\n'))

    for arguments, database, cause in [
        (["restore", export], source, "is not empty"),
        (["restore", tmp_path / "cut.gz"], tmp_path / "new.db", "cut short"),
        (["restore", tmp_path / "newer.gz"], tmp_path / "new.db", "format 9999"),
        (["restore", source], tmp_path / "new.db", "is no export"),
        (["export", source], source, "is no export that could be replaced"),
        (["export", export], tmp_path / "mistyped.db", "There is no database"),
    ]:
        result = catchment(*arguments, "--database", database)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert cause in result.stderr
    assert catchment("restore", export, "--database", tmp_path / "new.db").returncode == 0


def test_prune_leaves_the_graph_and_its_past_and_rebuild_still_gives_them(api):
    fill(api)
    before = api.query(GRAPH), api.query(RUNS), api.links(asOf=time(2.5))

    def state():
        api.settle()
        return api.query(GRAPH), api.query(RUNS), api.links(asOf=time(2.5))

    assert "Events: 20. Runs: 0." in catchment("prune", "--before", time(7.5), "--database", api.database).stdout
    assert state() == before

    result = catchment("prune", "--runs", "--older-than", 0, "--database", api.database)
    assert "Events: 1. Runs: 10." in result.stdout, result
    kept = {job["name"]: names(job["runs"], "runId") for job in api.query(RUNS)["jobs"]["nodes"]}
    assert kept["steady"] == ["steady-5", "steady-0"]
    assert kept["changing"] == ["changing-5", "changing-3", "changing-2", "changing-0"]
    assert (kept["task"], kept["parent"]) == (["task-3", "task-0"], ["dag-3", "dag-0"])
    assert state()[::2] == before[::2]
    api.reread()
    assert state()[::2] == before[::2]

    api.send_batch(EVENTS)
    assert state() == before


@pytest.mark.parametrize("command", [["serve", "--port", "0"], ["prune"], ["rebuild"], ["token", "list"]], ids=str)
def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path, command):
    path = tmp_path / "newer.db"
    with serving(str(path)) as api:
        api.send(EVENTS[0])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = Path(path).read_bytes()

    result = catchment(*command, "--database", path)

    assert (result.returncode, "a newer Catchment" in result.stderr) == (1, True)
    assert path.read_bytes() == before


def test_pruning_runs_keeps_the_turns_that_jobs_took_and_drops_whole_goes(api):
    for day in range(6):
        api.send(run(day * DAY, "a", [table("t", **lifecycle("OVERWRITE"))], job="rebuild"))
        api.send(*([run(day * DAY + 5, "b", "t", job="append")] if day in (2, 3, 4) else []))
        api.send(
            *(run(day * DAY + at, each, "u", job="mapped", run_facets=under(f"d{day}")) for at, each in enumerate("cd"))
        )
    before = api.links(), api.links(asOf=time(3 * DAY + 1))

    assert catchment("prune", "--runs", "--older-than", 0, "--database", api.database).returncode == 0
    api.reread()

    assert (
        (api.links(), api.links(asOf=time(3 * DAY + 1)))
        == before
        == (["a>t", "b>t", "c>u", "d>u"], ["a>t", "c>u", "d>u"])
    )
    assert api.job("mapped", "runs { totalCount }") == {"runs": {"totalCount": 4}}
