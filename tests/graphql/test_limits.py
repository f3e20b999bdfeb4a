import asyncio
import gzip

import pytest
from sqlalchemy import func, select, text, true
from strawberry.dataloader import DataLoader

from persistence.tables import names
from tests.support.client import serving
from tests.support.events import run
from tests.support.postgres import fetch

BASE = 'assetByName(namespace: "postgres://db:5432", name: "shop.public.t0")'
CLIQUE = " ".join(f"t{number}" for number in range(30))
NESTED_WALKS = f"{{ {BASE} {{ {'upstream { nodes { asset { ' * 5} id {'} } } ' * 5} }} }}"


@pytest.fixture(scope="module")
def api(module_api):
    module_api.send(run(1, CLIQUE, CLIQUE))
    return module_api


@pytest.mark.parametrize(
    ("query", "setting"),
    [
        (f"{{ {BASE} {{ upstream(depth: 51) {{ truncated }} }} }}", "MAX_WALK_DEPTH"),
        (f"{{ {BASE} {{ system {{ lineage(downstreamDepth: 51) {{ truncated }} }} }} }}", "MAX_WALK_DEPTH"),
        ("{ systemMap(maxNodes: 50001) { truncated } }", "MAX_NODES"),
        ("{ assets(first: 1001) { totalCount } }", "MAX_PAGE_SIZE"),
        ('{ job(id: "x") { ' + "parent { " * 21 + "id" + " }" * 23, "MAX_QUERY_DEPTH"),
        ("{ a " * 1500 + "}" * 1500, "MAX_QUERY_DEPTH"),
        ("{ " + " ".join(f"a{number}: __typename" for number in range(101)) + " }", "MAX_QUERY_ALIASES"),
        ("{ " + "__typename " * 5001 + "}", "MAX_QUERY_TOKENS"),
        (f'{{ assets(filter: {{search: "{"x" * 8001}"}}) {{ totalCount }} }}', "MAX_NAME_LENGTH"),
    ],
    ids=lambda value: value[:40],
)
def test_a_limit_is_named_when_it_is_passed(api, query, setting):
    code, message = api.error(query)

    assert code == "LIMIT_EXCEEDED"
    assert f"CATCHMENT_{setting}" in message


def test_the_limits_themselves_are_allowed(api):
    walk = "upstream(depth: 50, maxNodes: 50000) { nodes { depth } }"

    data = api.query(f"{{ {BASE} {{ {walk} }} assets(first: 1000) {{ totalCount }} }}")

    assert len(data["assetByName"]["upstream"]["nodes"]) == data["assets"]["totalCount"] == 30


@pytest.mark.parametrize(
    "query",
    [
        NESTED_WALKS,
        "{ assets { nodes { upstream { links { id } } } } }",
        "{ assets { nodes { links(direction: UPSTREAM) { pageInfo { hasNextPage } } } } }",
    ],
)
def test_the_number_of_objects_is_limited(api, query):
    with serving(api.database, max_query_objects=500) as limited:
        answer = limited.ask(query)
        assert limited.query("{ assets { totalCount } }") == {"assets": {"totalCount": 30}}

    assert answer["data"] is None
    assert ["CATCHMENT_MAX_QUERY_OBJECTS" in error["message"] for error in answer["errors"]] == [True]


def test_an_operation_that_is_stopped_leaves_no_load_waiting(api, monkeypatch):
    waiting, load = [], DataLoader.load
    monkeypatch.setattr(DataLoader, "load", lambda *given: waiting.append(load(*given)) or waiting[-1])

    for most in (200, 4_000, 5_000):
        with serving(api.database, max_query_objects=most) as limited:
            assert limited.error(NESTED_WALKS)[0] == "LIMIT_EXCEEDED"

    assert {each.done() for each in waiting} == {True}


def test_the_deadline_stops_an_operation(api):
    with serving(api.database, max_query_seconds=0.2, max_query_objects=10**12) as limited:
        code, message = limited.error(NESTED_WALKS)

    assert (code, "CATCHMENT_MAX_QUERY_SECONDS" in message) == ("LIMIT_EXCEEDED", True)


def test_the_deadline_stops_a_statement(api):
    endless = names
    for _ in range(8):
        endless = endless.join(names.alias(), true())

    async def read():
        async with api.http.app.state.database.reading(0.3) as snapshot:
            await asyncio.sleep(0.2)
            await snapshot.rows(select(func.count()).select_from(endless))

    with pytest.raises(TimeoutError):
        api.http.portal.call(read)
    if "://" in api.database:
        counting = "datname = current_database() AND state = 'active' AND query LIKE 'SELECT count%'"
        assert fetch(api.database, f"SELECT pid FROM pg_stat_activity WHERE {counting}") == []
    assert api.query("{ assets { totalCount } }") == {"assets": {"totalCount": 30}}


def test_the_size_of_a_request_is_limited(api):
    body = b'{"query": "{ __typename }"' + b" " * 2**24 + b"}"

    for response in (
        api.http.post("/graphql", content=body),
        api.http.post("/graphql", content=gzip.compress(body), headers={"Content-Encoding": "gzip"}),
    ):
        assert (response.status_code, "CATCHMENT_MAX_QUERY_BYTES" in response.text) == (413, True)


@pytest.mark.parametrize(
    ("query", "variables", "code"),
    [
        ("{ assets {", {}, "GRAPHQL_PARSE_FAILED"),
        ("", {}, "GRAPHQL_PARSE_FAILED"),
        ("{ nothing }", {}, "GRAPHQL_VALIDATION_FAILED"),
        ("mutation { nothing }", {}, "GRAPHQL_VALIDATION_FAILED"),
        ('{ systemMap(view: {asOf: "yesterday"}) { truncated } }', {}, "GRAPHQL_VALIDATION_FAILED"),
        ("query($view: View) { systemMap(view: $view) { truncated } }", {"view": {"asOf": 5}}, "BAD_USER_INPUT"),
        ("query($first: Int!) { assets(first: $first) { totalCount } }", {"first": "\ud800"}, "BAD_USER_INPUT"),
        ("query($id: ID!) { asset(id: $id) { id } }", {}, "BAD_USER_INPUT"),
        ("query A { __typename } query B { __typename }", {}, "BAD_USER_INPUT"),
        ("{ assets(first: -1) { totalCount } }", {}, "BAD_USER_INPUT"),
        ("query($first: Int = 1) { assets(first: $first) { totalCount } }", {"first": None}, "BAD_USER_INPUT"),
        ("{ systemMap(maxNodes: 0) { truncated } }", {}, "BAD_USER_INPUT"),
    ],
    ids=ascii,
)
def test_a_caller_s_mistake_has_its_code(api, query, variables, code):
    assert api.error(query, **variables)[0] == code


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{}", b'{"query": 1}', b'{"query": "{a}", "variables": []}', b"\xff", b"[" * 9999],
    ids=lambda body: ascii(body[:20]),
)
def test_a_body_that_is_no_operation_is_refused(api, body):
    response = api.http.post("/graphql", content=body)

    assert (response.status_code, response.json()["errors"][0]["extensions"]["code"]) == (400, "BAD_USER_INPUT")


def test_an_internal_error_is_logged_and_not_shown(database, caplog):
    with serving(database) as api:
        api.with_database(lambda db: db.execute(text("DROP TABLE system_link")))

        code, message = api.error("{ systemMap { truncated } }")

    assert (code, message) == ("INTERNAL_SERVER_ERROR", "Internal error. The server's log has the cause.")
    assert "system_link" in caplog.text
