"""What is current is decided for each table, across its jobs."""

import pytest

from tests.support.client import names
from tests.support.events import (
    DAY,
    STREAMING,
    dataset_event,
    declaration,
    file,
    lifecycle,
    nominal,
    run,
    sent_by,
    sql,
    table,
    time,
    under,
)
from tests.support.plans import plan_job

OVERWRITTEN = [table("t", **lifecycle("OVERWRITE"))]


def writers(api):
    return names(api.asset(table("t"), "writers { nodes { name } }")["writers"])


def test_a_renamed_job_takes_over_from_its_first_completed_run(api):
    api.send_in_any_order(
        run(1, "a", OVERWRITTEN, job="old"),
        run(2, "b", OVERWRITTEN, "FAIL", job="new"),
        run(3, "b", OVERWRITTEN, job="new"),
        run(4, "b", OVERWRITTEN, job="new"),
    )

    assert (api.links(), writers(api)) == (["b>t"], ["new"])
    assert [api.links(asOf=time(minute)) for minute in (2, 3)] == [["a>t", "b>t"], ["b>t"]]


def test_a_replacement_that_turns_out_to_have_failed_gives_the_links_back(api):
    api.send(run(1, "a", "t", job="old"), run(2, "b", OVERWRITTEN, job="new", run_id="r"))
    assert api.links() == ["b>t"]

    api.send(run(3, state="FAIL", job="new", run_id="r"))
    assert api.links() == ["a>t", "b>t"]


@pytest.mark.parametrize(
    ("query", "dialect", "replaces"),
    [
        ("CREATE TABLE t AS SELECT x FROM b", "postgres", True),
        ("CREATE OR REPLACE VIEW t AS SELECT x FROM b", "postgres", True),
        ("SELECT x INTO t FROM b", "tsql", True),
        ("TRUNCATE t; INSERT INTO t (x) SELECT x FROM b", "postgres", True),
        ("DELETE FROM t; INSERT INTO t (x) SELECT x FROM b", "postgres", True),
        ("DELETE FROM t WHERE TRUE; INSERT INTO t (x) SELECT x FROM b", "bigquery", True),
        ("DROP TABLE IF EXISTS t; CREATE TABLE t (x int); INSERT INTO t SELECT x FROM b", "postgres", True),
        ("CREATE TABLE n AS SELECT x FROM b; DROP TABLE t; ALTER TABLE n RENAME TO t", "postgres", True),
        ("CREATE TABLE n AS SELECT x FROM b; ALTER TABLE t SWAP WITH n; DROP TABLE n", "snowflake", True),
        ("INSERT OVERWRITE TABLE t SELECT x FROM b", "spark", True),
        ("TRUNCATE t; COPY t FROM 's3://bucket/b' CSV", "redshift", True),
        ("INSERT OVERWRITE TABLE t PARTITION (d = 1) SELECT x FROM b", "spark", False),
        ("TRUNCATE TABLE t PARTITION (d = 1); INSERT INTO t SELECT x FROM b", "hive", False),
        ("DELETE FROM t WHERE d = 1; INSERT INTO t (x) SELECT x FROM b", "postgres", False),
        ("CREATE TABLE IF NOT EXISTS t AS SELECT x FROM b", "postgres", False),
        ("IF OBJECT_ID('t') IS NULL CREATE TABLE t (x int); INSERT INTO t SELECT x FROM b", "tsql", False),
        ("IF @full = 1 BEGIN TRUNCATE TABLE t END; INSERT INTO t (x) SELECT x FROM b", "tsql", False),
        ("INSERT INTO t (x) SELECT x FROM b; TRUNCATE t", "postgres", False),
        ("CREATE OR REPLACE TABLE t AS SELECT x FROM t UNION ALL SELECT x FROM b", "bigquery", False),
        ("MERGE INTO t USING b ON t.x = b.x WHEN NOT MATCHED THEN INSERT (x) VALUES (b.x)", "postgres", False),
    ],
)
def test_sql_that_replaces_a_table(api, query, dialect, replaces):
    api.send(run(1, "a", "t", job="old"), run(2, "b", "t", job="new", **sql(query, dialect)))

    assert api.job("new", "links { totalCount }")["links"]["totalCount"] > 0
    assert writers(api) == (["new"] if replaces else ["new", "old"])


@pytest.mark.parametrize(
    "later",
    [
        run(2, "", OVERWRITTEN),
        run(2, "t", OVERWRITTEN),
        declaration(2, "b", OVERWRITTEN),
        run(2, "b", OVERWRITTEN, **sql("INSERT OVERWRITE TABLE t PARTITION (d = 1) SELECT x FROM b", "spark")),
        run(
            2,
            "b",
            [table("t", **lifecycle("CREATE"))],
            job="app.execute_save_into_data_source_command",
            **sent_by("SPARK"),
        ),
    ],
    ids=["no source", "only itself", "a declaration", "a partition", "Spark's append"],
)
def test_what_replaces_nothing(api, later):
    api.send(run(1, "a", "t", job="old"), later)

    assert "a>t" in api.links()


def test_one_file_does_not_replace_its_folder(api):
    def delivery(name):
        return [file(f"in/{name}", **lifecycle("OVERWRITE"))]

    api.send(run(1, "a", delivery("x"), job="one"), run(2, "b", delivery("y"), job="other"))
    api.send(dataset_event(3, file("in", datasetType={"datasetType": "FOLDER"})))

    assert api.links() == ["a>in", "b>in"]


def test_jobs_that_take_turns_both_stay_until_a_third_takes_over(api):
    for night in range(3):
        api.send(run(night * DAY, "a", OVERWRITTEN, job="rebuild"))
        assert api.links() == (["a>t", "b>t"] if night == 2 else ["a>t"])
        api.send(run(night * DAY + 5, "b", "t", job="append"))
        assert api.links() == ["a>t", "b>t"]

    api.send(run(4 * DAY, "c", OVERWRITTEN, job="third"))
    assert api.links() == ["c>t"]


def test_a_job_at_work_and_a_plan_are_not_displaced(api):
    api.send(run(1, "a", "t", "START", "stream", **STREAMING), run(2, "b", "t", "START", "slow", "s"), run(2, "p"))
    plan_job(api, api.id(table("p")), api.id(table("t")))

    api.send(run(3, "c", OVERWRITTEN), run(4, job="slow", run_id="s"))
    assert api.links() == ["a>t", "b>t", "c>t", "p>t"]

    api.send(run(2, state="ABORT", job="stream", run_id="stream-1", **STREAMING))
    assert api.links() == ["b>t", "c>t", "p>t"]


def test_a_backfill_ends_nothing_and_the_next_regular_run_does(api):
    def for_day(minute, day, source):
        return run(minute, source, OVERWRITTEN, run_facets=nominal(day * DAY))

    api.send_in_any_order(
        for_day(0, -1, "a"), run(1, "c", "t", job="other"), for_day(2, -9, "archive"), for_day(3, -8, "archive")
    )
    assert api.links() == ["a>t", "archive>t", "c>t"]

    api.send(for_day(DAY, 0, "b"))
    assert api.links() == ["b>t"]


def test_a_run_for_a_future_date_makes_no_backfills_of_later_runs(api):
    api.send(run(0, "a", "t", run_facets=nominal(90 * DAY)), run(2 * DAY, "b", "t", run_facets=nominal(DAY)))

    assert api.links() == ["b>t"]


def test_a_rollback_does_not_keep_the_old_job_for_ever(api):
    api.send(*(run(day * DAY, job[0], OVERWRITTEN, job=job) for day, job in enumerate(["old", "new", "old", "new"])))
    api.send(run(40 * DAY, "n", OVERWRITTEN, job="new"))
    assert api.links() == ["n>t", "o>t"]

    api.send(run(50 * DAY, "n", OVERWRITTEN, job="new"))
    assert api.links() == ["n>t"]


def test_any_number_of_jobs_take_turns_from_their_second_round(api):
    api.send_in_any_order(
        *(run(day * DAY + at, job, OVERWRITTEN, job=job) for day in (0, 1) for at, job in enumerate("abcd"))
    )

    assert api.links() == ["a>t", "b>t", "c>t", "d>t"]


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_a_table_that_is_rebuilt_from_its_own_copy_keeps_its_source(api, order):
    events = run(1, "a", "t", job="load"), run(2, "t", "copy", job="save"), run(3, "copy", OVERWRITTEN, job="restore")

    api.send(*(events[position] for position in order))

    assert api.links() == ["a>t", "copy>t", "t>copy"]


def test_a_backfill_by_another_job_displaces_nothing(api):
    api.send(
        run(1, "a", "t", run_facets=nominal(0)), run(2, "b", OVERWRITTEN, job="backfill", run_facets=nominal(-DAY))
    )

    assert api.links() == ["a>t", "b>t"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_run_inherits_the_nominal_time_of_the_task_above_it(api, step):
    def task(minute, day, source):
        yield run(minute, job="task", run_id=f"task-{day}", run_facets=nominal(day * DAY))
        yield run(minute, job="app", run_id=f"app-{day}", run_facets=under(f"task-{day}", "task"))
        yield run(minute, source, "t", run_facets=under(f"app-{day}", "app"))

    api.send(*[*task(1, 0, "a"), *task(2, -9, "archive")][::step])

    assert api.links() == ["a>t", "archive>t"]


@pytest.mark.parametrize("late", [{"state": "FAIL"}, {"run_facets": nominal(-9 * DAY)}], ids=["failure", "backfill"])
def test_a_straggler_of_a_displaced_job_is_no_coming_back(api, late):
    api.send_in_any_order(
        run(1, "a", "t", job="old", run_facets=nominal(0)),
        run(2, "b", OVERWRITTEN),
        run(3, "a", "t", job="old", **late),
        run(4, "b", OVERWRITTEN),
    )

    assert api.links() == ["b>t"]
