"""The demo, asked what GraphiQL's tabs, the docs and a complete frontend ask."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from graphql import OperationDefinitionNode, parse, print_ast, separate_operations

from api.demo.estate import demo_events
from tests.support.client import names
from tests.support.events import dataset

ROOT = Path(__file__).parents[2]
EXAMPLES = {path.stem: path.read_text() for path in (ROOT / "api/graphiql/examples").iterdir()}
DOCUMENTED = {
    f"{path.name}-{number}": query
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for number, query in enumerate(re.findall(r"```graphql\n(.*?)```", path.read_text(), re.DOTALL))
}
OPERATIONS = separate_operations(parse((ROOT / "tests/data/operations.graphql").read_text()))
REVENUE = dataset("snowflake://shop-analytics", "DW.MARTS.DAILY_REVENUE")
ORDERS = dataset("snowflake://shop-analytics", "DW.CORE.FCT_ORDERS")


@pytest.fixture(scope="module")
def api(module_api):
    module_api.send_batch(list(demo_events(datetime.now(UTC))))
    return module_api


@pytest.mark.parametrize("name", EXAMPLES | DOCUMENTED)
def test_an_example_finds_something(api, name):
    data = api.query((EXAMPLES | DOCUMENTED)[name])

    assert all(data.values())
    assert not re.search(r"'(assets|jobs|lineage|upstream|downstream)': {'\w+': \[\]|'column': None", str(data))


def test_the_demo_is_a_small_estate_with_a_past(api):
    data = api.query("""{
        assets(filter: {includeArchived: true}) { nodes { kind archivedAt } }
        systems { totalCount }
        jobs(filter: {lastRunState: FAILED}) { nodes { name } }
        all: jobs { nodes { warnings } }
    }""")

    assert len(data["assets"]["nodes"]) == 29
    assert set(names(data["assets"], "kind")) == {"TABLE", "VIEW", "FILE", "TOPIC"}
    assert sum(map(bool, names(data["assets"], "archivedAt"))) == 1
    assert data["systems"]["totalCount"] == 7
    assert names(data["jobs"]) == ["load_warehouse", "load_warehouse.exchange_rates"]
    assert not any(names(data["all"], "warnings"))


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_frontend_s_operation_runs(api, name):
    (operation,) = (each for each in OPERATIONS[name].definitions if isinstance(each, OperationDefinitionNode))
    revenue = api.asset(REVENUE, "id system { id } writers { nodes { id lastRun { runId } } }")
    system, job = revenue["system"]["id"], revenue["writers"]["nodes"][0]
    root = operation.selection_set.selections[0].name.value
    known = {
        "id": {"asset": revenue["id"], "job": job["id"], "system": system}.get(root),
        "sourceId": system if root == "systemLink" else api.id(ORDERS),
        "targetId": system if root == "systemLink" else revenue["id"],
        "jobId": job["id"],
        "runId": job["lastRun"]["runId"],
        "namespace": REVENUE["namespace"],
        "name": "NET_REVENUE" if root == "asset" else REVENUE["name"],
        "direction": "UPSTREAM",
        "since": "2026-01-01T00:00:00Z",
        **dict.fromkeys(["up", "down", "depth"], 2),
        **dict.fromkeys(["directOnly", "includeArchived"], True),
    }

    assert api.query(print_ast(OPERATIONS[name]), **known)[root]
