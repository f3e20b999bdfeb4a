"""GraphQL over HTTP. tests/clients has the specification's own audits, and real clients."""

import json
from hashlib import sha256

import pytest

from tests.support.client import serving
from tests.support.events import run
from tests.support.plans import plan_table

GRAPHQL_RESPONSE = "application/graphql-response+json"
VIEWER = "{ viewer { name } }"
ADMIN = {"data": {"viewer": {"name": "admin"}}}
CREATE = 'mutation { virtualAssetCreate(input: {name: "a"}) { asset { name } } }'
COUNT = "{ assets { totalCount } }"


def code(answer):
    return answer["errors"][0]["extensions"]["code"]


def persisted(text, **changes):
    return {"persistedQuery": {"version": 1, "sha256Hash": sha256(text.encode()).hexdigest()} | changes}


def get(api, **parameters):
    encoded = {name: value if isinstance(value, str) else json.dumps(value) for name, value in parameters.items()}
    return api.http.get("/graphql", params=encoded)


def test_a_query_comes_by_get_and_is_not_to_be_cached(api):
    asset = plan_table(api, "café & co")
    query = "query A { __typename } query B($id: ID!) { asset(id: $id) { name } }"

    response = get(api, query=query, operationName="B", variables={"id": asset})

    assert response.json() == {"data": {"asset": {"name": "café & co"}}}
    assert response.headers["cache-control"] == "no-store"
    assert get(api, query=VIEWER, variables="{").json()["errors"][0]["message"].startswith("variables must be JSON")


def test_a_mutation_does_not_come_by_get_even_as_a_hash(api):
    responses = get(api, query=CREATE, extensions=persisted(CREATE)), get(api, extensions=persisted(CREATE))

    assert [(each.status_code, each.headers["allow"]) for each in responses] == [(405, "POST")] * 2
    assert api.query(COUNT) == {"assets": {"totalCount": 0}}


@pytest.mark.parametrize(
    ("accept", "has_statuses"),
    [
        (f"{GRAPHQL_RESPONSE},application/json;q=0.9", True),
        (f"application/json, {GRAPHQL_RESPONSE}; charset=utf-8", True),
        (f"{GRAPHQL_RESPONSE}; q=0.5, application/json", False),
        (f"{GRAPHQL_RESPONSE};q=0", False),
        ("*/*", False),
    ],
)
def test_the_status_follows_the_media_type(module_api, accept, has_statuses):
    def answered(query, **variables):
        response = module_api.post("/graphql", {"query": query, "variables": variables}, headers={"Accept": accept})
        assert response.headers["content-type"].startswith(GRAPHQL_RESPONSE if has_statuses else "application/json")
        assert response.status_code == 200 or "data" not in response.json()
        return response.status_code

    failed = 400 if has_statuses else 200
    assert answered("{ nothing }") == answered("query($id: ID!) { node(id: $id) { id } }", id=[]) == failed
    assert answered(VIEWER) == answered("{ assets(first: 1001) { totalCount } }") == 200
    with module_api.acting_as("PRODUCER"):
        assert answered(VIEWER) == (403 if has_statuses else 200)


def test_a_persisted_query_is_known_once_its_text_has_come(api):
    unknown = api.post("/graphql", {"extensions": persisted(VIEWER)}, headers={"Accept": GRAPHQL_RESPONSE})
    assert (unknown.status_code, unknown.json()["errors"][0]["message"]) == (200, "PersistedQueryNotFound")

    assert code(api.post("/graphql", {"query": COUNT, "extensions": persisted(VIEWER)}).json()) == "BAD_USER_INPUT"
    assert code(get(api, query=VIEWER, extensions=persisted(VIEWER, version=2)).json()) == "BAD_USER_INPUT"
    assert code(get(api, extensions=persisted(VIEWER)).json()) == "PERSISTED_QUERY_NOT_FOUND"
    assert api.post("/graphql", {"query": VIEWER, "extensions": persisted(VIEWER)}).json() == ADMIN
    assert get(api, extensions=persisted(VIEWER)).json() == ADMIN


def test_a_batch_runs_in_order_and_each_operation_fails_alone(api):
    response = api.post("/graphql", [{"query": COUNT}, {"query": CREATE}, {"query": "{"}, {"query": COUNT}])

    before, _, broken, after = response.json()
    assert [each["data"]["assets"]["totalCount"] for each in (before, after)] == [0, 1]
    assert (response.status_code, code(broken)) == (200, "GRAPHQL_PARSE_FAILED")
    assert api.post("/graphql", [{"query": CREATE}, 7]).status_code == 400
    assert api.query(COUNT) == after["data"]


def test_a_batch_may_spend_no_more_than_one_operation(database):
    with serving(database, max_query_objects=30, max_batch_operations=20) as api:
        answers = api.post(
            "/graphql", [{"query": "{ a: viewer { name } b: viewer { name } }"}] * 19 + [{"query": CREATE}]
        )
        assert ["errors" in each for each in answers.json()] == [False] * 15 + [True] * 5
        assert code(answers.json()[-1]) == "LIMIT_EXCEEDED"
        assert api.query(COUNT) == {"assets": {"totalCount": 0}}

        refused = [api.post("/graphql", [{"query": VIEWER}] * count) for count in (0, 21)]
        assert [(each.status_code, code(each.json())) for each in refused] == [
            (400, "BAD_USER_INPUT"),
            (400, "LIMIT_EXCEEDED"),
        ]


def test_a_large_answer_is_compressed_for_those_who_ask(module_api):
    def encoding(query, accepted):
        response = module_api.post("/graphql", {"query": query}, headers={"Accept-Encoding": accepted})
        assert response.json()["data"]
        return response.headers.get("content-encoding")

    large = "{ __schema { types { name description } } }"
    assert [encoding(large, "gzip"), encoding(large, "identity"), encoding(VIEWER, "gzip")] == ["gzip", None, None]


def test_a_last_slash_is_redirected_wherever_a_proxy_has_put_the_server(module_api):
    response = module_api.http.get("/graphql/?query=a", follow_redirects=False)

    assert (response.status_code, response.headers["location"]) == (307, "../graphql?query=a")


@pytest.mark.parametrize(("path", "body"), [("/", run(1)), ("/graphql", run(1)), ("/graphql", [run(1)])])
def test_a_producer_with_the_wrong_path_is_told_the_right_one(module_api, path, body):
    with module_api.acting_as("PRODUCER"):
        response = module_api.post(path, body, follow_redirects=False)

    assert response.status_code == 400
    assert "/api/v1/lineage" in response.json()["errors"][0]["message"]


@pytest.mark.parametrize(("declared", "status"), [("application/x-www-form-urlencoded", 200), ("text/plain", 415)])
def test_curl_needs_no_content_type_but_fetch_does(module_api, declared, status):
    assert module_api.post("/graphql", {"query": VIEWER}, headers={"Content-Type": declared}).status_code == status
