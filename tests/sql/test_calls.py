"""A call takes the lineage of a routine that another job has defined."""

import pytest

from domain.access import Role, Scope
from persistence.tokens import create_token
from tests.support.client import bearer
from tests.support.events import DATABASE, dataset, declaration, file, run, sql, table, time

COPY = "INSERT INTO b (y) SELECT x FROM a"


def procedure(minute, body, name="load", namespace=DATABASE, schema="shop.public"):
    event = declaration(
        minute, job=f"{namespace}/{schema}.{name}", **sql(f"CREATE PROCEDURE {name}() AS $$ BEGIN {body}; END $$")
    )
    own = {"catchment_home": {"namespace": namespace, "defaultSchema": schema}, "catchment_routine": f"{schema}.{name}"}
    event["job"]["facets"]["sql"] |= own
    return event


def call(minute, query="CALL load()", inputs="", outputs="", **options):
    return run(minute, inputs, outputs, **options, **sql(query, None))


def links(api, job="job", **view):
    found = api.of_every_asset("links", "source { label } target { label } jobs { nodes { name } }", view)
    own = (each for each in found if {"name": job} in each["jobs"]["nodes"])
    return sorted(f"{each['source']['label']}>{each['target']['label']}" for each in own)


def warnings(api):
    return api.job("job", "warnings")["warnings"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_that_names_no_dataset_takes_the_lineage_of_what_it_calls(api, order):
    events = [procedure(1, "CALL public.inner_load()"), procedure(1, COPY, "inner_load"), call(2)]

    api.send(*events[::order])
    api.settle()

    assert (links(api), warnings(api)) == (["a>b"], [])
    assert set(api.relations()) == {"a.x>b.y IDENTITY"}
    assert api.asset(table("b"), "name") == {"name": "shop.public.b"}


@pytest.mark.parametrize("seed", range(2))
def test_each_run_takes_the_definition_of_its_time(api, seed):
    changed = "INSERT INTO b (y) SELECT x FROM c"
    events = [
        call(1),
        procedure(2, COPY),
        call(3),
        procedure(4, changed),
        procedure(5, changed),
        call(6),
        procedure(7, COPY),
    ]

    api.send_in_any_order(*events[seed:], *events[:seed])

    before = [links(api, asOf=time(minute)) for minute in (1, 5, 8)]
    api.reread()

    assert before == [links(api, asOf=time(minute)) for minute in (1, 5, 8)] == [["a>b"], ["a>b"], ["c>b"]]


def test_a_call_that_is_not_known_warns_until_it_is(api):
    api.send(call(2))
    assert warnings(api) == ["The job's SQL was set aside: on line 1, it calls load, whose definition is not known."]

    api.send(procedure(3, COPY))
    api.settle()
    assert (links(api), warnings(api)) == (["a>b"], [])


def test_a_name_that_two_databases_have_needs_the_event_to_say_which(api):
    other = "postgres://other:5432"
    api.send(procedure(1, COPY), procedure(1, "INSERT INTO d (y) SELECT x FROM c", namespace=other))

    api.send(call(2), call(2, outputs=[dataset(other, "shop.public.d")], job="placed"))

    assert (links(api), links(api, "placed")) == ([], ["c>d"])
    assert "could be any of several routines" in warnings(api)[0]


def test_a_definition_drops_nothing_until_it_is_called(api):
    api.send(run(0, "z", "old", job="other"), procedure(1, f"{COPY}; DROP TABLE old"), call(2, state="FAIL"))
    assert (links(api), api.asset(table("old"), "archivedAt")) == ([], {"archivedAt": None})

    api.send(call(3))
    assert api.asset(table("old"), "archivedAt")["archivedAt"]


def test_a_token_defines_no_routine_in_another_team_s_database(api):
    scope = Scope(("jobs",), ("postgres://ours*",))
    token = api.with_database(lambda db: create_token(db, "team", Role.PRODUCER, scope))

    assert api.post("/api/v1/lineage", procedure(1, COPY), headers=bearer(token)).status_code == 200
    api.send(call(2))

    assert api.links() == []
    assert "not known" in warnings(api)[0]


def test_a_statement_that_cannot_be_read_leaves_its_table_to_the_report(api):
    script = f"CALL note('start');\n{COPY};\nINSERT INTO d (y) SELECT x FROM c;\nINSERT INTO d SELECT (x FROM a"

    api.send(run(1, "a c", "b d", **sql(script)))

    assert api.links() == ["a>b", "a>d", "c>d"]
    assert warnings(api) == [
        "Some of the job's SQL was set aside: on line 1, it calls note, whose definition is not known; "
        "on line 4, it has a syntax error, or syntax that is not supported."
    ]


def test_files_that_the_event_names_in_another_way_are_not_named_twice(api):
    script = """CREATE TEMP TABLE w (x int); COPY w FROM 's3://lake/in'; INSERT INTO b SELECT * FROM w;
        INSERT INTO d (y) SELECT x FROM c"""

    api.send(run(1, [file("in/one.csv"), table("c")], "b d", **sql(script)))

    assert api.links() == ["c>d", "one.csv>b"]


def test_a_routine_s_own_tables_take_none_of_the_event_s_inputs(api):
    api.send(procedure(1, COPY), call(2, "INSERT INTO d (y) SELECT x FROM c; CALL load()", "c", "d"))

    assert links(api) == ["a>b", "c>d"]


def test_a_masked_number_makes_no_table(api):
    event = procedure(1, "EXECUTE 'INSERT INTO b (y) SELECT x FROM ' || source")
    event["job"]["facets"]["sql"]["query"] = event["job"]["facets"]["sql"]["query"].replace("()", "(source text)")

    api.send(event, call(2, "CALL load('sales_' || '2026')"))

    assert links(api) == []
    assert "only known when the SQL runs" in warnings(api)[0]
