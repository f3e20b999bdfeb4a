"""What tells how far a link can be trusted."""

import pytest

from tests.support.events import (
    DAY,
    HOUR,
    NOW,
    STREAMING,
    columns,
    dataset_event,
    declaration,
    run,
    schema,
    source,
    sql,
    table,
    time,
)
from tests.support.plans import plan_job


def of_links(api, field):
    links = api.of_every_asset("links", f"source {{ label }} {field}")
    return {link["source"]["label"]: link[field] for link in links}


def history(job, inputs, ages, **options):
    return [run(NOW - age, inputs, "t", job=job, **options) for age in ages]


def test_only_a_write_that_completed_makes_a_link_fresh(api):
    api.send_in_any_order(
        run(1, "a", "t", "START", run_id="good"),
        run(2, run_id="good"),
        run(3, "a", "t", "START", run_id="bad", **sql("INSERT INTO t (x) SELECT x FROM a")),
        run(4, "a", "t", "FAIL", run_id="bad"),
        run(5, "b", "u", "FAIL", job="never"),
        run(6, "c", "v", "RUNNING", job="stream", **STREAMING),
        declaration(7, "d", "w", job="declared"),
    )

    assert of_links(api, "lastSeenAt") == {"a": time(2), "b": None, "c": time(6), "d": time(7)}
    assert api.links(seenSince=time(3)) == ["c>v", "d>w"]


WORKING_HOURS = [day * DAY + hour * HOUR for day in range(14) if day % 7 < 5 for hour in range(8)]


@pytest.mark.parametrize(
    ("ages", "options", "overdue"),
    [
        ([day * DAY for day in range(4, 10)], {}, True),
        ([day * DAY for day in range(2, 10)], {}, False),
        ([day * DAY for day in range(10)], {"state": "FAIL"}, False),
        ([hour * HOUR for hour in range(30, 40)], {}, True),
        ([(40 + 30 * month) * DAY for month in range(4)], {}, False),
        ([100 * DAY, 101 * DAY], {}, False),
        ([age + 64 * HOUR for age in WORKING_HOURS], {}, False),
        ([age + 5 * DAY for age in WORKING_HOURS], {}, True),
        ([day * DAY for day in range(20, 25)], {"state": "ABORT", **STREAMING}, False),
    ],
    ids=["daily", "two days late", "failing", "hourly", "monthly", "no rhythm", "a weekend", "a week", "redeployed"],
)
def test_a_job_is_overdue_by_its_own_rhythm(api, ages, options, overdue):
    api.send_batch(history("job", "a", ages, **options))

    assert api.job("job", "overdue") == {"overdue": overdue}
    assert api.query("query($is: Boolean) { jobs(filter: {overdue: $is}) { totalCount } }", **{"is": overdue})[
        "jobs"
    ] == {"totalCount": 1}


def test_a_link_is_stale_when_all_its_real_jobs_are_overdue(api):
    long_ago = [day * DAY for day in range(20, 24)]
    api.send_in_any_order(*history("gone", "a b c", long_ago), *history("live", "b", [0, DAY, 2 * DAY]))
    plan_job(api, api.id(table("c")), api.id(table("t")))

    assert of_links(api, "stale") == {"a": True, "b": False, "c": True}
    assert api.links(includeStale=False) == ["b>t", "c>t"]
    assert api.links(includeStale=False, asOf=time(NOW - 20 * DAY)) == ["a>t", "b>t", "c>t"]
    walk = api.asset(table("t"), "lineage(upstreamDepth: 1, view: {includeStale: false}) { links { id } }")
    assert [api.node(link["id"], "jobCount") for link in walk["lineage"]["links"]] == [{"jobCount": 1}] * 2

    api.send(run(NOW, "a b c", "t", "START", "gone"))
    assert not any(of_links(api, "stale").values())


def test_coverage_and_the_schemas_that_would_complete_it(api):
    api.send(
        run(1, "a b", "t", **sql("CREATE TABLE t AS SELECT a.*, b.y FROM a JOIN b ON a.k = b.k")),
        run(1, "c", "u", job="positional", **sql("INSERT INTO u SELECT x FROM c")),
        run(1, "d", "v", job="count", **sql("SELECT count(*) AS n FROM d")),
        run(1, "e f", [table("w", **columns(x=source("e", "x")))], job="reported"),
    )
    complete = dict.fromkeys("bde", "COMPLETE")
    assert of_links(api, "columnCoverage") == {"a": "PARTIAL", "c": "NONE", "f": "NONE", **complete}
    assert "The schema of shop.public.a would supply" in api.job("job", "warnings")["warnings"][0]
    assert "shop.public.u would supply" in api.job("positional", "warnings")["warnings"][0]

    api.send(dataset_event(2, table("a", **schema("k int"))), dataset_event(2, table("u", **schema("y int"))))
    assert of_links(api, "columnCoverage") == {"a": "COMPLETE", "c": "COMPLETE", "f": "NONE", **complete}
    assert api.job("job", "warnings") == api.job("positional", "warnings") == {"warnings": []}


def test_an_extraction_error_is_a_warning_until_the_next_run(api):
    failure = {"totalTasks": 2, "failedTasks": 1, "errors": [{"errorMessage": "Expected a table, found: ("}]}
    api.send(run(1, "a", "t", run_facets={"extractionError": failure}))
    assert api.job("job", "warnings")["warnings"] == [
        "The producer could not work out all the lineage: Expected a table, found: ("
    ]

    api.send(run(2, "a", "t"))
    assert api.job("job", "warnings")["warnings"] == []


def test_a_job_depends_on_those_of_its_latest_facet(api):
    def after(*jobs):
        return {"jobDependencies": {"upstream": [{"job": {"namespace": "jobs", "name": name}} for name in jobs]}}

    api.send_in_any_order(
        run(0, job="first"),
        run(0, job="second", run_facets=after("first")),
        run(1, run_facets=after("first")),
        run(2, run_facets=after("second", "unknown")),
        run(3),
    )

    jobs = api.query("{ jobs { nodes { name dependsOn { name } } } }")["jobs"]["nodes"]
    assert {job["name"]: job["dependsOn"] for job in jobs} == {
        "first": [],
        "second": [{"name": "first"}],
        "job": [{"name": "second"}],
    }


def test_a_report_that_is_partial_by_its_own_word_ends_nothing_unless_the_sql_is_read(api):
    partial = {"extractionError": {"totalTasks": 2, "failedTasks": 1, "errors": []}}

    api.send(run(1, "a b", "t"), run(2, "a", "t", run_facets=partial))
    assert api.links() == ["a>t", "b>t"]

    api.send(run(3, "a", "t", run_facets=partial, **sql("INSERT INTO t (x) SELECT x FROM a")))
    assert api.links() == ["a>t"]


def test_a_failed_query_is_mended_by_another_that_makes_the_same_link(api):
    def failures():
        return [job["name"] for job in api.asset(table("t"), "upstreamFailures { name }")["upstreamFailures"]]

    api.send(run(0, "a", "t", job="query 0"), run(1, "a", "t", "FAIL", "query 1"), run(2, "b", "t", job="query 2"))
    assert failures() == ["query 1"]

    api.send(run(3, "a", "t", "FAIL", "query 0"), run(4, "a", "t", job="query 4"))
    assert failures() == ["query 0"]
