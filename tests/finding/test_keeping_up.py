"""The index follows events, edits, merges and rereadings."""

import time as clock

from domain.forgetting.selection import Selection
from tests.support.client import names
from tests.support.events import (
    DATABASE,
    columns,
    dataset,
    dataset_event,
    file,
    lifecycle,
    run,
    schema,
    source,
    symlinks,
    table,
    under,
)
from tests.support.finding import assert_index_is_true, described, hits, owned, tagged
from tests.support.mappings import data_source, name_rule
from tests.support.plans import plan_job, plan_table
from tests.upkeep.stored import all_text


def found(api, text, **wanted):
    api.settle()
    assert_index_is_true(api)
    return hits(api, text, **wanted)


def test_the_server_indexes_by_itself_and_says_so_under_remapping(api):
    api.send(run(1, "apples", "pears"))
    for _ in range(600):
        if not api.query("{ remapping }")["remapping"]:
            break
        clock.sleep(0.05)

    assert hits(api, "pears") == ["pears"]


def test_descriptions_columns_and_drops(api):
    api.send(dataset_event(1, table("t", **described("apples"), **schema("old int, kept int"))))
    assert found(api, "apples") == ["t"]

    api.send(dataset_event(2, table("t", **described("pears"), **schema("new int, kept int"))))
    assert [found(api, text) for text in ("apples", "pears", "old", "new")] == [[], ["t"], [], ["t.new"]]

    api.send(dataset_event(3, table("t", **lifecycle("DROP"))))
    assert found(api, "pears") == found(api, "kept") == []


def test_a_column_that_only_relations_name_comes_and_goes_with_them(api):
    api.send(run(1, "a", [table("b", **columns(first=source("a", "x")))]))
    assert found(api, "first") == ["b.first"]

    api.send(run(2, "a", [table("b", **columns(second=source("a", "x")))]))
    assert (found(api, "first"), found(api, "second")) == ([], ["b.second"])


def test_jobs(api):
    api.send(run(1, "a", "b", job="loader", run_facets=under("p", job="guessed")))
    assert found(api, "guessed") == ["guessed"]

    api.send(run(2, job="nightly", run_id="p"), run(3, "a", "b", job="loader", **described("apples")))
    assert (found(api, "guessed"), found(api, "apples")) == ([], ["loader"])

    rule = name_rule(api, "load*", "loaders", scope="JOB")
    assert found(api, "load") == ["loaders"]
    api.edit("nameRuleDelete", id=rule)
    assert found(api, "load") == ["loader"]


def test_merges_and_mappings(api):
    copy = dataset("postgres://replica:5432", "shop.public.orders")
    api.send(run(1, "orders"), run(1, [copy], job="other"), run(1, [file("apples")], job="third"))
    api.edit("annotationSet", entityId=api.id(copy), input={"owners": ["ana"]})
    assert found(api, "orders") == ["orders", "orders"]

    data_source(api, "Main shop", "db", "replica")
    assert found(api, "orders", owner="ana") == found(api, "orders") == ["orders"]
    assert (found(api, "main"), found(api, "replica")) == (["Main shop"], [])

    api.send(dataset_event(2, file("apples", **symlinks("orders"))))
    assert found(api, "apples") == ["orders"]


def test_edits_tags_and_owners_show_at_once(api):
    def listed(field, **wanted):
        kind = field[:-1].title()
        query = f"query($filter: {kind}Filter) {{ {field}(filter: $filter) {{ totalCount nodes {{ name }} }} }}"
        page = api.query(query, filter=wanted)[field]
        assert page["totalCount"] == len(page["nodes"])
        return names(page)

    labelled = table("a", **schema("x int, y int"), **tagged("gold", "x:pii"), **owned("Ana"))
    api.send(run(1, [labelled], "b", **tagged("nightly"), **owned("ana")))
    assert listed("assets", tag={"key": "gold"}) == listed("assets", owner="ana") == ["shop.public.a"]
    assert listed("jobs", tag={"key": "nightly"}) == listed("jobs", owner="ANA") == ["job"]
    assert listed("columns", tag={"key": "pii"}) == ["x"]
    assert listed("assets", tag={"key": "pii"}) == listed("assets", tag={"key": "gold"}, owner="bo") == []

    y, system = api.asset(labelled, 'column(name: "y") { id } system { id }').values()
    api.edit("annotationSet", entityId=y["id"], input={"owners": ["bo"], "tags": [{"key": "pii"}]})
    api.edit("annotationSet", entityId=system["id"], input={"owners": ["bo"]})
    assert (listed("columns", tag={"key": "pii"}), listed("columns", owner="bo")) == (["x", "y"], ["y"])
    in_use = api.query("""{ tags(search: "I") { nodes { key value count } } owners { totalCount nodes { name count } }
        systems(owner: "bo") { nodes { name } } none: systems(owner: "ana") { totalCount } }""")
    assert [tuple(each.values()) for each in in_use["tags"]["nodes"]] == [
        ("nightly", "true", 1),
        ("pii", "true", 2),
    ]
    assert in_use["owners"] == {"totalCount": 2, "nodes": [{"name": "Ana", "count": 2}, {"name": "bo", "count": 2}]}
    assert (names(in_use["systems"]), in_use["none"]) == ([DATABASE], {"totalCount": 0})

    api.send(dataset_event(2, table("a", **tagged("silver"))))
    assert (listed("assets", tag={"key": "gold"}), listed("columns", tag={"key": "pii"})) == ([], ["y"])

    planned = plan_table(api, "Forecast", description="apples", systemName="Plans")
    plan_job(api, api.id(labelled), planned, "x guess IDENTITY", name="Extrapolate")
    assert [hits(api, text) for text in ("apples", "guess", "extra", "plans")] == [
        ["Forecast"],
        ["Forecast.guess"],
        ["Extrapolate"],
        ["Plans"],
    ]
    api.edit("virtualAssetDelete", id=planned)
    assert hits(api, "apples") == hits(api, "guess") == hits(api, "extra") == []


def test_the_list_of_columns(api):
    api.send(
        run(1, [table("b", **schema("Y int, x int")), table("a", **schema("y int")), file("f", **schema("xy int"))])
    )
    api.settle()
    system = api.asset(table("a"), "system { id }")["system"]["id"]

    def listed(**wanted):
        query = """query($filter: ColumnFilter, $after: String) { columns(filter: $filter, first: 1, after: $after) {
            totalCount edges { cursor node { name asset { label } } } } }"""
        columns, after = [], None
        while edges := (page := api.query(query, filter=wanted, after=after)["columns"])["edges"]:
            columns.append("{asset[label]}.{name}".format(**edges[0]["node"]))
            after = edges[0]["cursor"]
        assert page["totalCount"] == len(columns)
        return columns

    assert listed() == ["b.x", "f.xy", "a.y", "b.Y"]
    assert listed(search="Y", systemId=system) == ["a.y", "b.Y"]
    assert listed(search="%") == []


def test_a_rebuild_keeps_the_index_and_forget_empties_it(api, tmp_path):
    api.send(run(1, [table("zanzibar", **described("quokka"))], "b"), run(1, "c", "d", job="other"))
    api.edit("annotationSet", entityId=api.id(table("d")), input={"description": "apples"})
    plan_table(api, "pears")

    api.reread()
    assert [found(api, text) for text in ("quokka", "apples", "pears")] == [["zanzibar"], ["d"], ["pears"]]

    api.reread(Selection(job="job"))
    assert (found(api, "quokka"), found(api, "apples")) == ([], ["d"])
    assert "quokka" not in all_text(api, tmp_path)


def test_several_nodes_at_once(api):
    api.send(run(1, [table("a", **schema("x int"), **owned("ana"))], "b"))
    asset = api.asset(table("a"), "id columns { id } system { id } readers { nodes { id } }")
    ids = [
        asset["columns"][0]["id"],
        "Asset:99",
        asset["id"],
        asset["readers"]["nodes"][0]["id"],
        asset["system"]["id"],
    ]
    query = "query($ids: [ID!]!) { nodes(ids: $ids) { ... on Entity { name owners } } }"

    nodes = api.query(query, ids=ids)["nodes"]

    assert [each and each["name"] for each in nodes] == ["x", None, "shop.public.a", "job", DATABASE]
    assert nodes[2]["owners"] == ["ana"]
    assert "limit" in api.error(query, ids=ids * 201)[1]
