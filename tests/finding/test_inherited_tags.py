import random

import pytest

from tests.support.events import columns, dataset_event, lifecycle, run, schema, source, sql, table
from tests.support.finding import tagged
from tests.support.plans import plan_job, plan_table

LINK = "source { label } target { label }"


def holders(api, key="pii", **wanted):
    """The columns with the tag's values, and the links that leave it open."""
    query = f"""query($filter: ColumnFilter) {{ columns(filter: $filter, first: 1000) {{
        totalCount nodes {{ name asset {{ label }} }} openLinks {{ nodes {{ {LINK} }} }} }} }}"""
    found = api.query(query, filter={"tag": {"key": key}, "inherited": True, **wanted})["columns"]
    assert found["totalCount"] == len(found["nodes"])
    return sorted("{asset[label]}.{name}".format(**each) for each in found["nodes"]), arrows(
        found["openLinks"]["nodes"]
    )


def arrows(links):
    return ["{source[label]}>{target[label]}".format(**each) for each in links]


def inherited(api, label, name):
    selection = "inheritedTags { tag { key } from { name asset { label } } path { job { name } } }"
    found = api.asset(table(label), f'column(name: "{name}") {{ {selection} openLinks {{ {LINK} }} }}')["column"]
    tags = [
        ("{tag[key]} {from[asset][label]}.{from[name]}".format(**each), [step["job"]["name"] for step in each["path"]])
        for each in found["inheritedTags"]
    ]
    return tags, arrows(found["openLinks"])


def masked(of, column):
    return source(of, column) | {"transformations": [{"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True}]}


@pytest.fixture(scope="module")
def estate(module_api):
    people = table("people", **schema("id int, email text"), **tagged("email:pii", "gold"))
    copied = columns(
        source("people", "email", "FILTER"),
        contact=source("people", "EMAIL", "IDENTITY"),
        hashed=masked("people", "email"),
        is_staff=source("people", "email", "CONDITIONAL"),
        id=source("people", "id", "IDENTITY"),
    )
    statement = "insert into mail select lower(contact) as address, md5(contact) as digest, hashed from staged"
    module_api.send(
        run(1, [people], [table("staged", **copied)], job="stage"),
        dataset_event(0, table("mail", **schema("address text, digest text, hashed text"))),
        run(2, "staged", "mail", job="send", **sql(statement)),
        run(3, "mail", "export", job="script"),
        run(3, "export", [table("beyond", **columns(z=source("export", "address")))], job="load"),
        run(4, "mail", [table("people", **columns(email=source("mail", "address")))], job="back"),
        dataset_event(5, table("staged", **lifecycle("DROP"))),
    )
    module_api.settle()
    return module_api


def test_values_are_followed_through_dropped_tables_and_cycles_until_they_are_masked(estate):
    assert holders(estate) == (["mail.address", "people.email"], ["mail>export"])
    assert holders(estate, search="addr")[0] == ["mail.address"]
    assert holders(estate, inherited=False) == (["people.email"], [])
    assert holders(estate, "gold") == ([], [])


def test_a_column_says_by_which_way_and_what_is_open(estate):
    assert inherited(estate, "mail", "address") == ([("pii people.email", ["stage", "send"])], [])
    assert inherited(estate, "beyond", "z") == ([], ["mail>export"])
    for label, name in (
        ("mail", "digest"),
        ("mail", "hashed"),
        ("staged", "is_staff"),
        ("staged", "id"),
        ("people", "email"),
    ):
        assert inherited(estate, label, name)[0] == []


def test_it_follows_today_s_graph_and_annotations_at_once(api):
    api.send(run(1, [table("a", **schema("x int, y int"))], [table("b", **columns(p=source("a", "x")))]))
    column = api.asset(table("a"), 'column(name: "x") { id }')["column"]["id"]
    api.edit("annotationSet", entityId=column, input={"tags": [{"key": "pii"}]})
    plan_job(api, api.id(table("b")), plan_table(api, "plan"), "p q IDENTITY")
    plan_job(api, api.id(table("a")), plan_table(api, "board", kind="DASHBOARD"))
    assert holders(api) == (["a.x", "b.p", "plan.q"], ["a>board"])

    api.send(run(2, "a", [table("b", **columns(p=source("a", "y")))]))
    assert holders(api)[0] == ["a.x"]
    assert inherited(api, "b", "p")[0] == []


def test_a_struct_holds_its_fields(api):
    nested = {
        "schema": {"fields": [{"name": "home", "type": "struct", "fields": [{"name": "street", "type": "text"}]}]}
    }
    api.send(
        run(1, [table("a", **nested, **tagged("home.street:pii"))], [table("b", **columns(place=source("a", "home")))]),
        run(1, "b", [table("c", **columns(road=source("b", "place.street")))], job="flatten"),
    )
    api.settle()

    assert holders(api)[0] == ["a.home.street", "b.place", "b.place.street", "c.road"]
    assert inherited(api, "c", "road")[0] == [("pii a.home.street", ["job", "flatten"])]


@pytest.mark.parametrize("seed", range(3))
def test_both_directions_agree_with_a_plain_search(api, seed):
    chance, edges, events = random.Random(seed), set(), []
    places = [(f"t{number}", name) for number in range(8) for name in "xyz"]
    marked = set(chance.sample(places, 2))
    for label in sorted({label for label, _ in places}):
        own = {name: chance.sample(places, chance.randrange(3)) for name in "xyz"}
        kinds = {
            (far, name): chance.choice(["IDENTITY", "AGGREGATION", "JOIN", ""]) for name in own for far in own[name]
        }
        edges |= {(far, (label, name)) for (far, name), kind in kinds.items() if kind in ("IDENTITY", "AGGREGATION")}
        fields = {
            name: [source(*far, kinds[far, name]) if kinds[far, name] else masked(*far) for far in own[name]]
            for name in own
        }
        tags = tagged(*(f"{name}:pii" for each, name in marked if each == label))
        events.append(
            run(1, "", [table(label, **schema("x int, y int, z int"), **columns(**fields), **tags)], job=label)
        )
    api.send_batch(events)

    reached = set(marked)
    while more := {far for near, far in edges if near in reached} - reached:
        reached |= more

    assert holders(api)[0] == sorted(map(".".join, reached))
    assert {place for place in places if inherited(api, *place)[0]} | marked == reached


def test_the_fields_of_a_copied_struct_are_listed_with_it_at_once(api, monkeypatch):
    async def is_indexed(_):
        return False

    monkeypatch.setattr("api.workers.indexer.has_unindexed", is_indexed)
    nested = {"schema": {"fields": [{"name": "home", "fields": [{"name": "street"}]}, {"name": "homeless"}]}}
    api.send(
        run(
            1,
            [table("a", **tagged("x:pii"), **schema("x text"))],
            [table("b", **nested, **columns(home=source("a", "x")))],
        ),
        run(1, "a", [table("c", **nested, **columns(**{"home.street": source("a", "x")}))], job="nest"),
    )

    expected = ["b.home", "b.home.street", "c.home", "c.home.street"]
    assert holders(api)[0] == ["a.x", *expected]
    assert all(inherited(api, *each.split(".", 1))[0] for each in expected)
