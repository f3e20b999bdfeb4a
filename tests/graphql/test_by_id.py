"""What a gateway and a Relay client ask by id. tests/clients runs the real ones."""

import pytest

from tests.support.events import run, schema, table
from tests.support.plans import plan_table

ENTITIES = "query($given: [_Any!]!) { _entities(representations: $given) { __typename ... on Entity { name } } }"


def test_entities_come_in_order_and_in_a_fixed_number_of_statements(api):
    api.send(run(1, [table(f"t{number}", **schema("x int")) for number in range(40)], "b"))
    asset = api.asset(table("t0"), "id name system { id name } columns { id name }")
    known = [asset["columns"][0], api.job("job", "id name"), asset, asset["system"]]
    given = [{"__typename": each["id"].partition(":")[0], "id": each["id"]} for each in known]
    unknown = [{"__typename": "Asset", "id": "Asset:999"}, {"__typename": "Job", "id": asset["id"]}]

    found = api.query(ENTITIES, given=given + unknown)["_entities"]

    names = [{"__typename": sent["__typename"], "name": each["name"]} for sent, each in zip(given, known, strict=True)]
    assert found == [*names, None, None]
    every = api.query("{ assets { nodes { __typename id } } }")["assets"]["nodes"]
    with api.statements() as few:
        api.query(ENTITIES, given=every[:1])
    with api.statements() as many:
        api.query(ENTITIES, given=every)
    assert len(many) == len(few)


@pytest.mark.parametrize(
    "given", ["Asset:1", {"id": "Asset:1"}, {"__typename": "Run", "id": "x"}, {"__typename": "Job"}]
)
def test_a_representation_that_is_none_is_refused(module_api, given):
    assert module_api.error(ENTITIES, given=[given])[0] == "BAD_USER_INPUT"


def test_a_new_entity_comes_with_the_edge_that_its_list_has(api):
    edge, link = "{ cursor node { id } }", {"assetId": plan_table(api, "z"), "direction": "UPSTREAM"}
    made = api.edit("virtualAssetCreate", f"assetEdge {edge} jobEdge {edge}", input={"name": "A", "linkTo": link})
    made |= api.edit("virtualSystemCreate", f"systemEdge {edge}", input={"name": "Plan"})

    for kind in ("asset", "job", "system"):
        assert made[f"{kind}Edge"] == api.query(f"{{ list: {kind}s {{ edges {edge} }} }}")["list"]["edges"][0]
    job = made["jobEdge"]["node"]["id"]
    assert api.mutate("virtualJobUpdate", f"jobEdge {edge}", id=job, input={}, expectedVersion=9)["jobEdge"] is None
    api.edit("virtualJobDelete", id=job)
    restored = api.edit("virtualRestore", f"assetEdge {edge} jobEdge {edge}", id=job)
    assert restored == {"assetEdge": None, "jobEdge": made["jobEdge"]}


@pytest.mark.parametrize(
    "arguments", ["depth: 50", 'columns: ["X"], depth: 1', "view: {origin: VIRTUAL, includeArchived: true}"]
)
def test_an_impact_is_found_again_by_its_id(api, arguments):
    api.send(run(1, [table("a", **schema("x int"))], "b"), run(2, "b", "c", job="next"))
    selection = "id truncated assets { nodes { label } }"
    impact = api.asset(table("a"), f"impact({arguments}) {{ {selection} }}")["impact"]

    assert api.node(impact["id"], selection) == impact
    spoiled = [impact["id"][:-3], impact["id"].replace(":", ":9"), "Impact:1", "Impact:1.x.\ud800"]
    assert api.query("query($ids: [ID!]!) { nodes(ids: $ids) { id } }", ids=spoiled)["nodes"] == [None] * 4


def test_the_impact_of_a_column_that_is_gone_is_not_found(api):
    api.send(run(1, "a", [table("b", **schema("x int, y int"))]))
    impact = api.asset(table("b"), 'impact(columns: ["y"]) { id }')["impact"]["id"]
    api.send(run(2, "a", [table("b", **schema("x int"))]))

    assert api.node(impact) is None
