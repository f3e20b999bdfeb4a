"""Runs under a parent: goes, and what they tell each other."""

import pytest

from tests.support.client import names
from tests.support.events import DAY, HOUR, STREAMING, run, sent_by, sql, time, under

APP = under("app")


def test_each_link_of_a_go_holds_from_its_own_run_and_none_has_a_gap(api):
    days = [(day, minute, source) for day in (0, 1) for minute, source in ((1, "a"), (5, "b"))]
    api.send_in_any_order(
        *(run(day * DAY + minute, source, "t", run_facets=under(f"day {day}")) for day, minute, source in days)
    )

    assert [api.links(asOf=time(minute)) for minute in (2, 5, DAY + 2)] == [["a>t"], ["a>t", "b>t"], ["a>t", "b>t"]]


def test_an_application_that_never_rests_is_cut_into_days(api):
    api.send_batch([run(hour * HOUR, "old" if hour < 30 else "new", "t", run_facets=APP) for hour in range(48)])
    assert api.links() == ["new>t", "old>t"]

    api.send(run(48 * HOUR, "new", "t", run_facets=APP))
    assert api.links() == ["new>t"]


@pytest.mark.parametrize(("producer", "links"), [("SPARK", ["b>t"]), ("AIRFLOW", ["a>t", "b>t"])])
def test_a_pause_begins_a_new_go_except_in_a_workflow(api, producer, links):
    api.send_in_any_order(
        *(run(at, source, "t", run_facets=APP, **sent_by(producer)) for at, source in ((0, "a"), (14 * HOUR, "b")))
    )

    assert api.links() == links


def test_a_late_run_joins_two_goes(api):
    api.send(
        run(0, "a", "t", run_facets=APP),
        run(14 * HOUR, "b", "t", run_facets=APP),
        run(7 * HOUR, "b", "t", run_facets=APP),
    )

    assert api.links() == ["a>t", "b>t"]


def test_a_parent_keeps_only_what_its_children_do_not_explain(api):
    api.send_in_any_order(
        run(1, "a b extra", "c d", job="parent", run_id="app"),
        run(2, "a", "c", "START", "one", "r", APP),
        run(3, job="one", run_id="r"),
        run(4, "b", "d", job="two", run_facets=APP),
    )

    assert api.links() == ["a>c", "b>d", "extra>c", "extra>d"]


def test_the_sql_of_children_explains_a_call(api):
    api.send_in_any_order(
        run(1, "a b", "c d", job="parent", run_id="app", **sql("CALL load()")),
        run(2, job="one", run_facets=APP, **sql("CREATE TEMP TABLE w AS SELECT x FROM a")),
        run(3, job="two", run_facets=APP, **sql("INSERT INTO c (y) SELECT x FROM w -- no semicolon")),
        run(4, job="three", run_facets=APP, **sql("INSERT INTO d (y) SELECT x FROM b")),
    )

    assert api.relations() == ["a.x>c.y IDENTITY", "b.x>d.y IDENTITY"]
    assert api.links() == ["a>c", "b>d"]


def test_a_stream_that_only_reads_feeds_the_writes_inside_it_while_it_is_alone(api):
    api.send(run(2, "", "t", job="write", run_facets=APP), run(9, "", "late", job="after", run_facets=APP))
    api.send(run(1, "a", "", "START", "stream", "s", APP, **STREAMING))
    assert api.links() == ["a>late", "a>t"]

    api.send(run(5, job="stream", run_id="s"))
    assert api.links() == ["a>t"]

    api.send(run(1, "b", "", "START", "second", run_facets=APP, **STREAMING))
    assert api.links() == ["b>late"]


def test_a_stream_feeds_its_own_children_too(api):
    api.send_in_any_order(
        run(2, "t", "t", job="merge", run_facets=APP), run(1, "a", "", "START", "parent", "app", **STREAMING)
    )

    assert api.links(seenSince=time(2)) == ["a>t", "t>t"]


@pytest.mark.parametrize(
    ("template", "ids", "shown"),
    [
        ("etl_jr_{}.write", ["a" * 64, "b" * 64], "etl.write"),
        ("job-12-run-{}.write", ["1234567", "7654321"], "job-12.write"),
        ("etl_application_1700000000000_{}", ["0001", "0002"], "etl"),
        ("etl-{}", [f"0000000{n}-0000-0000-0000-000000000000" for n in (1, 2)], "etl"),
    ],
)
def test_a_run_s_id_makes_no_new_job(api, template, ids, shown):
    api.send(
        *(
            run(at, source, "t", job=template.format(each), run_id=each)
            for at, source, each in zip((1, 2), "ab", ids, strict=True)
        )
    )

    assert (names(api.query("{ jobs { nodes { name } } }")["jobs"]), api.links()) == ([shown], ["b>t"])


def test_any_other_id_in_a_name_stays(api):
    api.send(*(run(n, job=f"tenant-0000000{n}-0000-0000-0000-000000000000") for n in (1, 2)))

    assert api.query("{ jobs { totalCount } }") == {"jobs": {"totalCount": 2}}


def test_a_retry_that_completes_ends_yesterday_s_links(api):
    api.send(run(0, "a", "t", run_facets=under("monday")), run(DAY, "b", "t", "FAIL", run_facets=APP))
    assert api.links() == ["a>t", "b>t"]

    api.send(run(DAY + 5, "b", "t", run_facets=APP))
    assert api.links() == ["b>t"]


def test_a_run_that_repeats_one_of_its_go_brings_its_link_back(api):
    api.send_in_any_order(run(1, "a", "t", run_facets=APP), run(2, "b", "t"), run(3, "a", "t", run_facets=APP))

    assert (api.links(), api.links(asOf=time(2))) == (["a>t", "b>t"], ["b>t"])
