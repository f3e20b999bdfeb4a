"""SQL is read against the schemas of its time."""

import itertools

import pytest

from tests.support.client import tables_written
from tests.support.events import DAY, dataset_event, run, schema, sql, table, time

STAR = sql("CREATE TABLE b AS SELECT * FROM a")


def columns_of(api, label):
    return [each["name"] for each in api.asset(table(label), "columns { name }")["columns"]]


def crawled(minute, columns):
    return dataset_event(minute, table("a", **schema(columns)))


@pytest.mark.parametrize("told_by", ["crawls", "select lists"])
def test_each_run_has_the_columns_of_its_day_even_if_they_come_back(api, told_by):
    def changed(day, column):
        built = run(day * DAY, "raw", "a", job="build", **sql(f"CREATE TABLE a AS SELECT {column} FROM raw"))
        return crawled(day * DAY, f"{column} int") if told_by == "crawls" else built

    runs = (run(day * DAY, "a", "b", **STAR) for day in (1, 3, 5, 6, 9, 11))
    api.send_in_any_order(*map(changed, (2, 4, 8, 10, 12), "xyxxz"), *runs)

    copied = [[each[2] for each in api.relations(asOf=time(day * DAY)) if ">b." in each] for day in (1, 3, 5, 6, 9)]
    assert (copied, columns_of(api, "b")) == ([["x"], ["x"], ["y"], ["y"], ["x"]], ["x"])


def test_a_late_run_moves_the_start_of_the_new_columns(api):
    api.send(crawled(0, "x int"), run(1, "a", "b", **STAR), crawled(2, "y int"), run(9, "a", "b", **STAR))
    assert api.relations(asOf=time(5)) == ["a.x>b.x IDENTITY"]

    api.send(run(4, "a", "b", **STAR))
    assert api.relations(asOf=time(5)) == ["a.y>b.y IDENTITY"]


def test_a_schema_that_comes_with_the_run_s_end_counts(api):
    api.send(
        crawled(0, "x int"), run(1, "a", "b", "START", run_id="r", **STAR), crawled(2, "y int"), run(3, run_id="r")
    )

    assert api.relations() == ["a.y>b.y IDENTITY"]


def test_a_new_schema_leaves_past_runs_alone(api):
    api.send(crawled(0, "x int"), run(1, "a", "b", **STAR), crawled(2, "y int"))

    with api.statements() as statements:
        api.send(crawled(3, "z int"))

    assert not tables_written(statements) & {"analysis", "flow"}


def test_a_later_select_list_serves_if_it_is_spelled_out(api):
    api.send(run(1, "a", "b", **STAR), run(2, "raw", "a", job="later", **sql("CREATE TABLE a AS SELECT x FROM raw")))

    assert columns_of(api, "b") == ["x"]


CYCLE = [
    crawled(1, "x int"),
    run(2, "a", "b", job="there", **sql("SELECT 1 AS one, * FROM a")),
    run(3, "b", "a", job="back", **sql("SELECT *, 2 AS two FROM b")),
]


@pytest.mark.parametrize("events", list(itertools.permutations(CYCLE)))
def test_select_lists_in_a_cycle_do_not_depend_on_arrival(api, events):
    api.send(*events)
    api.settle()

    assert (columns_of(api, "b"), columns_of(api, "a")) == (["one", "x"], ["one", "x", "two"])


@pytest.mark.parametrize("position", range(3))
def test_a_spelled_out_list_keeps_its_letter_case(api, position):
    events = [
        run(1, "a", "b", job="there", **sql("CREATE TABLE b AS SELECT x FROM a")),
        run(2, "b", "a", job="back", **sql("CREATE TABLE a AS SELECT x FROM b")),
    ]
    events.insert(position, crawled(0, "X int"))
    api.send(*events)
    api.settle()

    assert columns_of(api, "b") == ["x"]


def test_of_two_later_schemas_at_one_time_the_writer_s_serves(api):
    api.send(run(1, "a", "b", **STAR), crawled(2, "x int"), run(2, [table("a", **schema("y int"))], job="reader"))

    assert columns_of(api, "b") == ["x"]
