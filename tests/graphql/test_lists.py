import pytest

from tests.support.client import names
from tests.support.events import STREAMING, columns, dataset_event, file, lifecycle, run, source, symlinks, table, time

LABELS = ["Zebra", "apple", "Äpfel", "orders", "orders_old", "late_orders", "x" * 300 + "1", "x" * 300 + "2"]


@pytest.fixture(scope="module")
def api(module_api):
    for minute, label in enumerate(LABELS):
        target = table(label, **columns(x=source("hub", "x", "IDENTITY", "JOIN")))
        module_api.send(run(minute, "hub", [target], job=f"load_{label}"), run(minute, "hub", job="check"))
    module_api.send(
        dataset_event(1, file("orders/part.csv")),
        dataset_event(1, file("warehouse/orders_v1", **symlinks("sales"))),
        dataset_event(1, table("dropped_orders", **lifecycle("DROP"))),
        run(9, "orders", "", "START", job="orders", **STREAMING),
    )
    return module_api


def assets(api, **wanted):
    query = "query($filter: AssetFilter) { assets(filter: $filter) { totalCount nodes { label } } }"
    found = api.query(query, filter=wanted)["assets"]
    assert found["totalCount"] == len(found["nodes"])
    return names(found, "label")


def test_search_puts_the_best_match_first(api):
    assert assets(api, search=" ORDERS ") == ["orders", "orders_old", "late_orders", "part.csv", "sales"]
    assert assets(api, search="shop.public.orders") == ["orders", "orders_old"]
    assert assets(api, search="äPF") == ["Äpfel"]
    assert assets(api, search="s_o") == ["orders_old"]
    assert assets(api, search="'; --\x00") == []


def test_assets_are_filtered(api):
    bucket = api.asset(file("orders/part.csv"), "system { id }")["system"]["id"]

    assert assets(api, kind="FILE") == assets(api, systemId=bucket) == ["part.csv"]
    assert assets(api, search="dropped") == assets(api, origin="VIRTUAL") == assets(api, systemId="none") == []
    assert assets(api, search="dropped", includeArchived=True) == ["dropped_orders"]
    assert set(assets(api)) - set(assets(api, unreadSince=time(8))) == {"orders"}


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({"search": "ORDERS"}, ["orders", "load_orders", "load_orders_old", "load_late_orders"]),
        ({"processingType": "STREAMING", "namespace": "jobs", "origin": "REAL"}, ["orders"]),
        ({"lastRunState": "RUNNING"}, ["orders"]),
        ({"namespace": "other"}, []),
    ],
)
def test_jobs_are_filtered(api, wanted, found):
    jobs = api.query("query($filter: JobFilter) { jobs(filter: $filter) { nodes { name } } }", filter=wanted)["jobs"]

    assert names(jobs) == found


def test_runs_come_newest_first(api):
    job = api.job("check", "lastRun { runId } runs(first: 2) { totalCount nodes { runId } }")

    assert job == {
        "lastRun": {"runId": "check-7"},
        "runs": {"totalCount": 8, "nodes": [{"runId": "check-7"}, {"runId": "check-6"}]},
    }


HUB = 'assetByName(namespace: "postgres://db:5432", name: "shop.public.hub")'


@pytest.mark.parametrize(
    ("owner", "field", "item"),
    [
        (None, "assets(", "id"),
        (None, 'assets(filter: {search: "e"},', "id"),
        (None, 'jobs(filter: {search: "load"},', "id"),
        (None, "systems(", "id"),
        (HUB, "links(direction: DOWNSTREAM,", "id"),
        (HUB, "readers(", "id"),
        (HUB, "columnRelations(direction: DOWNSTREAM,", "targetAsset { id } type"),
        ('jobByName(namespace: "jobs", name: "check")', "runs(", "id"),
    ],
)
def test_pages_add_up_to_the_list(api, owner, field, item):
    def page(first, after=None):
        selection = f"""list: {field} first: {first}, after: $after) {{
            totalCount edges {{ cursor node {{ {item} }} }} pageInfo {{ hasNextPage hasPreviousPage endCursor }}
        }}"""
        data = api.query(
            f"query($after: String) {{ {f'owner: {owner} {{ {selection} }}' if owner else selection} }}", after=after
        )
        return data.get("owner", data)["list"]

    whole, pages = page(100), [page(1)]
    while pages[-1]["pageInfo"]["hasNextPage"]:
        pages.append(page(3, pages[-1]["pageInfo"]["endCursor"]))

    assert len(pages) > 1
    assert [edge for each in pages for edge in each["edges"]] == whole["edges"]
    assert {each["totalCount"] for each in pages} == {len(whole["edges"])}
    assert [each["pageInfo"]["hasPreviousPage"] for each in pages[:2]] == [False, True]


def test_a_nested_list_gives_each_owner_its_own_page(api):
    selection = "links(direction: DOWNSTREAM, first: 2) { totalCount nodes { id } pageInfo { hasNextPage endCursor } }"
    together = api.query(f"{{ assets {{ nodes {{ namespace name {selection} }} }} }}")["assets"]["nodes"]

    assert [each["links"] for each in together] == [api.asset(each, selection)["links"] for each in together]
    assert {each["links"]["totalCount"] for each in together} == {0, len(LABELS)}


def test_a_cursor_that_is_not_of_this_list_is_refused(api):
    of_runs = api.job("check", "runs { pageInfo { endCursor } }")["runs"]["pageInfo"]["endCursor"]

    for cursor in (of_runs, "nonsense", "é"):
        code, message = api.error("query($after: String) { assets(after: $after) { nodes { id } } }", after=cursor)
        assert (code, message.split(":")[0]) == ("BAD_USER_INPUT", "after")
