"""What a complete frontend asks, against the demo."""

from pathlib import Path
from uuid import uuid4

import pytest
from graphql import OperationDefinitionNode, OperationType, parse, print_ast, separate_operations

from tests.support.events import dataset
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
        "direction": "UPSTREAM",
        "search": "re",
        "since": "2026-01-01T00:00:00Z",
        **dict.fromkeys(["up", "down", "depth"], 2),
        **dict.fromkeys(["directOnly", "includeArchived"], True),
    }

    assert demo.query(print_ast(DOCUMENTS[name]), **known)[root]


@pytest.mark.parametrize("name", of_type(OperationType.MUTATION))
def test_a_mutation_is_saved(demo, name):
    orders, new_name, root = demo.id(ORDERS), str(uuid4()), root_of(name)
    table = plan_table(demo, "planned")
    entities = {
        "virtualAsset": table,
        "virtualJob": plan_job(demo, orders, table),
        "virtualSystem": plan_system(demo, str(uuid4())),
    }
    given = {
        "virtualAssetCreate": {"name": new_name, "linkTo": {"assetId": orders, "direction": "DOWNSTREAM"}},
        "virtualJobCreate": {"sourceId": orders, "targetId": table},
        "annotationSet": {"owners": ["finance"]},
    }
    known = {
        "id": next((entity for kind, entity in entities.items() if root.startswith(kind)), None),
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
