"""What a complete frontend asks, against the demo."""

from pathlib import Path
from uuid import uuid4

import pytest
from graphql import OperationDefinitionNode, OperationType, parse, print_ast, separate_operations

from tests.support.events import dataset
from tests.support.mappings import built_in, data_source, rule, rule_input, source_input, technology
from tests.support.plans import inputs, plan_job, plan_system, plan_table

FILES = sorted((Path(__file__).parents[1] / "data/operations").iterdir())
DOCUMENTS = separate_operations(parse("\n".join(file.read_text() for file in FILES)))
OPERATIONS = {
    name: each
    for name, document in DOCUMENTS.items()
    for each in document.definitions
    if isinstance(each, OperationDefinitionNode)
}
REVENUE = dataset("snowflake://shop-analytics", "DW.MARTS.DAILY_REVENUE")
ORDERS = dataset("snowflake://shop-analytics", "DW.CORE.FCT_ORDERS")


def of_type(kind):
    return [name for name, operation in OPERATIONS.items() if operation.operation is kind]


def root_of(name):
    return OPERATIONS[name].selection_set.selections[0].name.value


@pytest.mark.parametrize("name", of_type(OperationType.QUERY))
def test_a_query_finds_something(demo, name):
    revenue = demo.asset(REVENUE, "id system { id } writers { nodes { id lastRun { runId } } }")
    system, job, root = revenue["system"]["id"], revenue["writers"]["nodes"][0], root_of(name)
    known = {
        "id": {"asset": revenue["id"], "job": job["id"], "system": system}.get(root),
        "sourceId": system if root == "systemLink" else demo.id(ORDERS),
        "targetId": system if root == "systemLink" else revenue["id"],
        "jobId": job["id"],
        "runId": job["lastRun"]["runId"],
        "namespace": "dbt" if root == "jobByName" else REVENUE["namespace"],
        "name": {"asset": "NET_REVENUE", "jobByName": "shop.daily_revenue"}.get(root, REVENUE["name"]),
        "batchId": job["lastRun"]["runId"],
        "from": "2026-01-01T00:00:00Z",
        "direction": "UPSTREAM",
        "scope": "DATASET",
        "path": ["DW"],
        "search": "re",
        "since": "2026-01-01T00:00:00Z",
        **dict.fromkeys(["up", "down", "depth"], 2),
        **dict.fromkeys(["directOnly", "includeArchived"], True),
    }

    assert demo.query(print_ast(DOCUMENTS[name]), **known)[root] not in (None, [])


@pytest.mark.parametrize("name", of_type(OperationType.MUTATION))
def test_a_mutation_is_saved(demo, name):
    orders, new_name, root = demo.id(ORDERS), str(uuid4()), root_of(name)
    table, kafka = plan_table(demo, "planned"), built_in(demo, "Kafka")
    makers = {
        "virtualAsset": lambda: table,
        "virtualJob": lambda: plan_job(demo, orders, table),
        "virtualSystem": lambda: plan_system(demo, name),
        "technology": lambda: technology(demo, name, "Item"),
        "dataSource": lambda: data_source(demo, name),
        "mappingRule": lambda: rule(demo, name, kafka),
    }
    given = {
        "virtualAssetCreate": {"name": new_name, "linkTo": {"assetId": orders, "direction": "DOWNSTREAM"}},
        "virtualJobCreate": {"sourceId": orders, "targetId": table},
        "annotationSet": {"owners": ["finance"]},
        "technologyCreate": {"name": new_name, "kind": "OTHER", "levels": ["Item"]},
        **dict.fromkeys(["dataSourceCreate", "dataSourceUpdate"], source_input(new_name)),
        **dict.fromkeys(["mappingRuleCreate", "mappingRuleUpdate"], rule_input(new_name, kafka)),
    }
    known = {
        "id": next((make() for kind, make in makers.items() if root.startswith(kind)), None),
        "input": given.get(root, {"name": new_name}),
        "version": 0 if root == "annotationSet" else 1,
        "entityId": orders,
        "systemName": new_name,
        "realAssetId": demo.id(REVENUE),
        "relations": inputs("NET_EUR net IDENTITY"),
        "csv": "Source,Target,Type,Description\nNET_EUR,net,IDENTITY,",
        "overwrite": False,
    }

    payload = demo.query(print_ast(DOCUMENTS[name]), **known)[root]

    assert payload.pop("userErrors") == []
    assert all(payload.values())
    assert demo.query("{ auditLog(first: 1) { nodes { action } } }")["auditLog"]["nodes"] == [{"action": root}]


@pytest.mark.parametrize("name", of_type(OperationType.SUBSCRIPTION))
def test_a_subscription_hears_an_edit(demo, name):
    orders = demo.id(ORDERS)
    payload = {"query": print_ast(DOCUMENTS[name]), "variables": {"assetIds": [orders]}}

    with demo.http.websocket_connect("/graphql", ["graphql-transport-ws"]) as socket:
        socket.send_json({"type": "connection_init"})
        socket.receive_json()
        socket.send_json({"type": "subscribe", "id": "1", "payload": payload})
        socket.send_json({"type": "ping"})
        socket.receive_json()
        plan_job(demo, orders, plan_table(demo, "heard"))

        assert socket.receive_json()["payload"]["data"][root_of(name)]["assetIds"] == [orders]
