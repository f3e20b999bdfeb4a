"""The demo, asked what GraphiQL's tabs and the docs ask."""

import re
from pathlib import Path

import pytest

from tests.support.client import names
from tests.support.events import dataset, run, table
from tests.support.finding import hits

ROOT = Path(__file__).parents[2]
EXAMPLES = {path.stem: path.read_text() for path in (ROOT / "api/graphiql/examples").iterdir()}
DOCUMENTED = {
    f"{path.name}-{number}": query
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for number, query in enumerate(re.findall(r"```graphql\n(.*?)```", path.read_text(), re.DOTALL))
}
SUBSCRIPTIONS = [DOCUMENTED.pop(name) for name, query in list(DOCUMENTED.items()) if query.startswith("subscription")]


@pytest.mark.parametrize("name", EXAMPLES | DOCUMENTED)
def test_an_example_finds_something(demo, name):
    source, target = (
        demo.id(dataset("snowflake://shop-analytics", f"DW.{each}")) for each in ("RAW.ORDERS", "CORE.FCT_ORDERS")
    )

    data = demo.query((EXAMPLES | DOCUMENTED)[name], source=source, target=target)

    assert all(data.values())
    if name in ("columns", "jobs"):
        # These list whatever there is, and not all of that has lineage.
        assert re.search(r"'(links|relations)': \[{", str(data))
        return
    assert not re.search(r"'(assets|jobs|lineage|upstream|downstream)': {'\w+': \[\]|'totalCount': 0", str(data))
    assert not re.search(
        r"'(steps|upstreamFailures|addedLinks|assertions)': \[\]|'column': None|'code': '[A-Z_]+'", str(data)
    )


def test_the_documented_subscription_hears_a_run(api):
    (query,) = SUBSCRIPTIONS
    api.send(run(1, "a", "b"))

    with api.http.websocket_connect("/graphql", ["graphql-transport-ws"]) as socket:
        socket.send_json({"type": "connection_init"})
        socket.receive_json()
        for name, text in (("runs", query), ("begun", "{ __typename }")):
            payload = {"query": text, "variables": {"target": api.id(table("b"))}}
            socket.send_json({"type": "subscribe", "id": name, "payload": payload})
        assert [socket.receive_json()["type"] for _ in range(2)] == ["next", "complete"]
        api.send(run(2, "a", "b", "FAIL"))

        assert socket.receive_json()["payload"]["data"]["runChanged"]["state"] == "FAILED"


def test_the_demo_is_a_small_estate_with_a_past(demo):
    data = demo.query("""{
        assets(filter: {includeArchived: true, origin: REAL}) { nodes { kind archivedAt } }
        systems(origin: REAL) { totalCount }
        jobs(filter: {lastRunState: FAILED}) { nodes { name } }
        all: jobs { nodes { warnings } }
    }""")

    assert len(data["assets"]["nodes"]) == 32
    assert set(names(data["assets"], "kind")) == {"TABLE", "VIEW", "FILE", "TOPIC", "DASHBOARD"}
    assert sum(map(bool, names(data["assets"], "archivedAt"))) == 1
    assert data["systems"]["totalCount"] == 8
    assert names(data["jobs"]) == ["load_warehouse", "load_warehouse.exchange_rates", "shop.fct_orders.test"]
    assert not any(names(data["all"], "warnings"))


def test_the_demo_s_migration_is_partly_carried_out(demo):
    jobs = demo.query(EXAMPLES["plans"])["jobs"]["nodes"]

    assert [job["planCheck"] for job in jobs if job["planCheck"]["implementedBy"]] == [
        {
            "implementedBy": [{"name": "load_warehouse.refunds"}],
            "missing": [{"sourceColumn": "refund_id", "targetColumn": "REFUND_ID", "type": "FILTER"}],
        }
    ]


def test_the_demo_has_something_to_find(demo):
    texts = ("fct orders", "daily revenue", "email", "pii", "team:streaming", "ordrs")

    assert [hits(demo, text)[0] for text in texts] == [
        *("FCT_ORDERS", "DAILY_REVENUE", "CUSTOMERS.EMAIL"),
        *("customers.email", "web.page_views", "orders"),
    ]
