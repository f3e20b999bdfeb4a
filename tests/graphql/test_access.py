import pytest

from domain.access import Role
from persistence.tokens import create_token, revoke_token
from tests.support.client import ADMIN_TOKEN, bearer, serving
from tests.support.events import run

VIEWER = {"query": "{ viewer { name role permissions } }"}
DOORS = {"/graphql": VIEWER, "/api/v1/lineage": run(1), "/api/v1/lineage/batch": [run(1)]}


def code_at(api, path, headers):
    response = api.post(path, DOORS[path], headers=headers)
    return next((error["extensions"]["code"] for error in response.json().get("errors", [])), None)


@pytest.mark.parametrize("path", DOORS)
@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {ADMIN_TOKEN}", ADMIN_TOKEN])
def test_nothing_is_open_without_a_token(module_api, path, header):
    response = module_api.post(path, DOORS[path], headers={"Authorization": header})

    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert response.json()["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    ("role", "reads", "sends"),
    [("VIEWER", True, False), ("EDITOR", True, False), ("PRODUCER", False, True), ("ADMIN", True, True)],
)
def test_a_role_opens_only_its_own_doors(module_api, role, reads, sends):
    headers = bearer(module_api.with_database(lambda db: create_token(db, role, Role(role))))

    codes = [code_at(module_api, path, headers) for path in DOORS]
    assert codes == [None if allowed else "FORBIDDEN" for allowed in (reads, sends, sends)]

    module_api.with_database(lambda db: revoke_token(db, role))
    assert {code_at(module_api, path, headers) for path in DOORS} == {"UNAUTHENTICATED"}


def test_the_viewer_learns_its_permissions(module_api):
    token = module_api.with_database(lambda db: create_token(db, "planning", Role.EDITOR))

    assert module_api.post("/graphql", VIEWER, headers=bearer(token)).json()["data"]["viewer"] == {
        "name": "planning",
        "role": "EDITOR",
        "permissions": ["READ", "EDIT_VIRTUAL"],
    }


def test_only_the_page_and_the_health_paths_are_open(module_api):
    def status(path):
        return module_api.http.get(path, headers={"Authorization": ""}).status_code

    assert [status(path) for path in ("/", "/graphql", "/graphiql/main.js", "/healthz", "/readyz")] == [200] * 5
    assert status("/graphql?query={viewer{name}}") == 401


def test_only_the_listed_origins_may_call_from_a_browser(module_api):
    def allowed(api, origin):
        asked = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        return api.http.options("/graphql", headers=asked).headers.get("Access-Control-Allow-Origin") == origin

    assert not allowed(module_api, "https://app.example.com")
    with serving(module_api.database, cors_origins="https://app.example.com/, http://localhost:5173") as api:
        assert allowed(api, "https://app.example.com")
        assert allowed(api, "http://localhost:5173")
        assert not allowed(api, "https://other.example.com")
