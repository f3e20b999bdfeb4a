"""Intake and walks go by indexes, so that their time does not follow the size of the estate."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from persistence.engine.compiling import delete_sql
from persistence.engine.dialects import dialect_for
from persistence.tables import steps
from tests.graphql.test_statement_counts import layered
from tests.support.client import serving
from tests.support.databases import in_database
from tests.support.events import lifecycle, run, sql, table, time

# These stay small whatever the estate.
SMALL = {"mapping", "namespace", "system", "system_link", "token", "waiting_replay"}
WALKS = """query($id: ID!, $view: View) { asset(id: $id) {
    lineage(upstreamDepth: 2, downstreamDepth: 2, view: $view) {
        nodes { hasMoreUpstream asset { name description columns { name } } }
        links { jobCount }
    }
    column(name: "x") {
        upstream(depth: 2, view: $view) { truncated }
        downstream(depth: 2, view: $view) { relations { job { name } } }
    }
    impact(columns: ["y"], view: $view) { truncated }
} }"""


def reads_on_sqlite(api, statement):
    with closing(sqlite3.connect(api.database)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
        plan = connection.execute(f"EXPLAIN QUERY PLAN {statement}", [None] * statement.count("?")).fetchall()
    for *_, step in plan:
        if (found := re.match(r"(SCAN|SEARCH) (\w+?)(?:_\d+)?\b", step)) and found[2] in tables:
            yield found[2], set(re.findall(r"(\w+)[=<>]", step)) or found[1] == "SEARCH"


def reads_on_postgresql(api, statement):
    async def explain(db):
        connection, count = db.queue.connection, len(set(re.findall(r"\$\d+", statement)))
        await connection.look_up(f"PREPARE explained AS {statement}", ())
        arguments = f"({', '.join(['NULL'] * count)})" if count else ""
        plan = await connection._driver.fetchval(f"EXPLAIN (FORMAT JSON) EXECUTE explained{arguments}")
        await connection._driver.execute("DEALLOCATE explained")
        return json.loads(plan)[0]["Plan"]

    def reads(node):
        if "Relation Name" in node and "Operation" not in node:
            # As a filter, a list is gone through for each row.
            condition = "" if "ANY" in node.get("Filter", "") else node.get("Index Cond", "")
            yield node["Relation Name"], set(re.findall(r"\(\"?(\w+)\"? (?:[=<>]|IS)", condition))
        for inner in node.get("Plans", ()):
            yield from reads(inner)

    return reads(api.with_database(explain))


def reads(api, statement):
    """Each table that the statement reads, with the columns by which it finds the rows."""
    return list((reads_on_postgresql if "://" in api.database else reads_on_sqlite)(api, statement))


def assert_no_scans(api, statements):
    def scanned(statement):
        return {name for name, keys in reads(api, statement) if not keys} - SMALL

    # While there are no annotations, they are the best place to start.
    scans = {each: scanned(each) for each in set(statements) if "annotation" not in each}

    assert len(scans) > 10
    assert {statement: tables for statement, tables in scans.items() if tables} == {}
    assert scanned("SELECT * FROM flow WHERE set_key = 'x'") == {"flow"}


@pytest.fixture(scope="module")
def api(module_api):
    module_api.send_batch(list(layered("wide", 100)))
    module_api.settle()
    return module_api


def test_intake(api):
    events = [
        *layered("new", 2),
        run(1, "a", "b", **sql("insert into shop.public.b select x from shop.public.a")),
        run(2, "c", "b"),
        run(3, "", [table("b", **lifecycle("DROP"))]),
    ]
    with api.statements() as statements:
        api.send(*events)

    assert_no_scans(api, statements)
    # Neither a job's past, nor its other targets, nor other jobs' reads are gone through.
    (replayed,) = {each for each in statements if "changed_at >=" in each}
    by_time, by_link, *by_target, _, _ = (keys - {"job_id"} for _, keys in reads(api, replayed))
    assert (by_time, by_link, by_target) == ({"changed_at"}, {"source_id", "target_id"}, [{"target_id"}] * 2)


def test_a_row_is_deleted_by_its_whole_key(api):
    statement = delete_sql(dialect_for(api.database), steps)

    assert reads(api, statement) == [("step", {"job_id", "key"})]


def test_walks(api):
    base = api.id({"namespace": "test://wide-3-0", "name": "wide.layer3.0"})
    with api.statements() as statements:
        api.query(WALKS, id=base)

    assert_no_scans(api, statements)


def test_another_time_runs_the_same_statements(api):
    base = api.id({"namespace": "test://wide-3-0", "name": "wide.layer3.0"})

    def walk(minute):
        view = {"asOf": time(minute), "since": time(minute - 5), "seenSince": time(-minute), "includeArchived": False}
        with api.statements() as statements:
            assert api.query(WALKS, id=base, view=view)["asset"]["lineage"]["links"]
        return set(statements)

    statements = walk(1_000)

    assert walk(2_000) == statements
    assert_no_scans(api, statements)


def test_a_job_s_last_step_is_found_by_time_though_most_jobs_have_only_one(database):
    with serving(database) as api:
        api.send_batch([run(1, job=f"once {number}") for number in range(500)])
        api.reread()
        if "://" in database:
            in_database(database, "ANALYZE")
        with api.statements() as statements:
            api.send(run(2, "a", "b", job="once 1"))

        (before,) = {each for each in statements if "tiebreak) <" in each}
        assert [keys for name, keys in reads(api, before) if name == "step"] == [{"job_id", "key"}, {"job_id", "at"}]
