"""Which links are current, and which were."""

from tests.support.client import names, tables_written
from tests.support.events import (
    STREAMING,
    columns,
    dataset_event,
    declaration,
    declared,
    file,
    lifecycle,
    run,
    schema,
    source,
    table,
    time,
    under,
)


def copying(column):
    return [table("t", **columns(**{column: source("a", column, "IDENTITY")}))]


def test_a_link_holds_from_the_start_of_one_run_to_the_start_of_another(api):
    api.send(run(1, "a", "t", "START", run_id="one"), run(2, run_id="one"))
    api.send(run(5, "b", "t", "START", run_id="two"), run(9, run_id="two"))

    assert [api.links(asOf=time(minute)) for minute in (0, 1, 4, 5)] == [[], ["a>t"], ["a>t"], ["b>t"]]
    assert api.links(since=time(4)) == ["a>t", "b>t"]
    assert api.links(since=time(5)) == ["b>t"]


def test_a_run_that_names_no_sources_ends_nothing_unless_it_declares_so(api):
    api.send(run(1, "a", "t"), run(2, "", "t"))
    assert api.links() == ["a>t"]

    api.send(run(3, "", "t", **declared(t="")))
    assert api.links() == []
    assert names(api.asset(table("t"), "writers { nodes { name } }")["writers"]) == ["job"]


def test_relations_are_added_by_unfinished_runs_and_replaced_by_completed_ones(api):
    api.send(run(1, "a", copying("x")), run(2, "a", copying("y"), "FAIL"), run(3, "a", "t"))
    assert api.relations() == ["a.x>t.x IDENTITY", "a.y>t.y IDENTITY"]

    api.send(run(4, "a", copying("z")))
    assert api.relations() == ["a.z>t.z IDENTITY"]
    assert api.relations(asOf=time(1)) == ["a.x>t.x IDENTITY"]
    assert api.relations(since=time(0)) == ["a.x>t.x IDENTITY", "a.y>t.y IDENTITY", "a.z>t.z IDENTITY"]


def test_runs_under_one_parent_count_as_one(api):
    api.send(run(1, "a", "t", run_facets=under("monday")), run(2, "b", "t", run_facets=under("monday")))
    assert api.links() == ["a>t", "b>t"]

    api.send(run(3, "b", "t", run_facets=under("tuesday")))
    assert api.links() == ["b>t"]

    api.send(run(4, "", "", "FAIL", run_facets=under("tuesday")))
    assert api.links() == ["a>t", "b>t"]


def test_a_stream_replaces_the_links_to_its_other_targets_too(api):
    api.send(run(1, "a", "t", "START", **STREAMING), run(2, "b", "u", "FAIL", **STREAMING))
    api.send(run(3, "", "", "START", **STREAMING))

    assert api.links() == ["b>u"]


def test_readers_and_writers_are_those_of_today(api):
    def of(label, field):
        return names(api.asset(table(label), f"{field} {{ nodes {{ name }} }}")[field])

    api.send(run(1, "a", "t"), run(2, "b", "t"), run(3, "t", "", job="export"), run(4, "", "b", job="seed"))
    assert (of("a", "readers"), of("t", "readers"), of("b", "writers")) == ([], ["export"], ["seed"])

    api.send(declaration(5, job="export", **declared()))
    assert of("t", "readers") == []


def test_stale_links_can_be_told_from_live_ones(api):
    api.send(run(1, "a", "old"), run(8, "b", "new"), run(5, "b", "new"))

    links = api.job("job", "links { nodes { lastSeenAt } }")["links"]

    assert names(links, "lastSeenAt") == [time(1), time(8)]
    assert api.links(seenSince=time(2)) == ["b>new"]


def test_a_consumed_file_stays_a_source_until_the_job_is_retired(api):
    api.send(run(1, [file("one.csv")], "t"), run(3, [file("two.csv")], "t"))
    assert api.links() == ["two.csv>t"]

    api.send(dataset_event(2, file("one.csv", **lifecycle("DROP"))))
    assert api.links() == ["one.csv>t", "two.csv>t"]
    assert api.links(includeArchived=False) == ["two.csv>t"]

    api.send(declaration(4, "a", "t", **declared()))
    assert api.links() == []


def test_a_repeated_run_writes_no_graph_rows(api):
    def nightly(minute):
        outputs = [table("t", **columns(x=source("a", "x", "IDENTITY")), **schema("x int"))]
        inputs = [table("a", rowsToday={"count": minute}), file(f"in/day={minute}")]
        sql = {"query": f"insert into t select x from a where day = {minute}"}
        api.send(run(minute, inputs, outputs, "START", run_id=f"r{minute}", sql=sql))
        api.send(run(minute + 1, inputs, outputs, run_id=f"r{minute}", sql=sql))

    def written_by(minute):
        with api.statements() as statements:
            nightly(minute)
        return tables_written(statements)

    graph = {"flow", "relation", "asset", "system"}
    assert written_by(10) >= graph
    assert written_by(20) & graph == set()
    assert written_by(0) & graph == {"flow"}, "an earlier run moves the links' start"
