"""Two replicas on one database: clients listen to one, and all changes are made on the other."""

import json

import pytest
from websockets import ConnectionClosed, InvalidStatus

from tests.support.events import TEST, columns, dataset_event, file, run, source, sql, symlinks, table
from tests.support.plans import plan_job, plan_system, plan_table
from tests.support.processes import catchment, server
from tests.support.sockets import CHANGED, opened, signed_in

ADMIN = "admin-of-the-replicas"
FRONTEND = "https://frontend.example"


@pytest.fixture(scope="module")
def replicas(module_database):
    options = {"CATCHMENT_ADMIN_TOKEN": ADMIN, "CATCHMENT_DATABASE": module_database}
    with server("--cors-origins", FRONTEND, **options) as one, server(**options) as other, other.client(ADMIN) as api:
        api.database = module_database
        yield one.url, api


def token(api, name, role):
    return catchment("token", "create", name, "--role", role, "--database", api.database).stdout.strip()


def test_events_and_edits_are_heard_and_what_changes_nothing_is_not(replicas):
    url, api = replicas
    api.send(run(1, "a", "b"), run(1, "c", "d", job="other"))
    a, b, c = (api.id(table(label)) for label in "abc")

    with signed_in(url, ADMIN) as socket:
        socket.listen(a, b, c)
        api.send(run(2, "a", "b"), run(2, "x", "y", job="elsewhere"), run(3, "c", "e", job="new"))
        assert socket.changed() == [c]

        api.send(run(4, "a", [table("b", **columns(y=source("a", "x")))]))
        assert socket.changed() == [a, b]
        job = plan_job(api, b, plan_table(api, "planned"))
        assert socket.changed() == [b]
        api.edit("virtualJobDelete", id=job)
        assert socket.changed() == [b]
        api.edit("annotationSet", entityId=a, input={"description": "Mind this."})
        assert socket.changed() == [a]


def test_fire_at_start_names_every_id_and_misses_no_change_after_it(replicas):
    url, api = replicas
    quiet, busy = plan_table(api, "quiet"), plan_table(api, "busy")

    with signed_in(url, ADMIN) as socket:
        socket.start("changes", CHANGED.replace("$ids)", "$ids, fireAtStart: true)"), ids=[quiet, busy])
        assert socket.changed() == [quiet, busy]
        api.edit("annotationSet", entityId=busy, input={"owners": ["finance"]})
        assert socket.changed() == [busy]


def test_an_id_is_followed_through_a_merge(replicas):
    url, api = replicas
    api.send(run(1, "older", job="first"), run(1, [file("newer")], job="second"))
    newer = api.id(file("newer"))

    with signed_in(url, ADMIN) as socket:
        socket.listen(newer)
        api.send(dataset_event(2, file("newer", **symlinks("older"))))
        assert socket.changed() == [newer]
        api.send(run(3, "older", "reader", job="third"))
        assert socket.changed() == [newer]


def test_a_system_changes_with_its_assets_and_by_itself(replicas):
    url, api = replicas
    api.send(run(1, [file("lake")], job="reader"))
    lake = api.asset(file("lake"), "system { id }")["system"]["id"]
    plan, planned = plan_system(api, "Watched"), plan_table(api, "moving")

    with signed_in(url, ADMIN) as socket:
        socket.listen(lake, plan)
        api.send(run(2, "far", "away", job="unrelated"), run(2, [file("lake")], "copy", job="copier"))
        assert socket.changed() == [lake]
        for mutation, arguments in [
            ("virtualSystemUpdate", {"id": plan, "input": {"name": "Renamed"}}),
            ("annotationSet", {"entityId": plan, "input": {"owners": ["finance"]}}),
            ("virtualAssetSetSystem", {"id": planned, "systemId": plan}),
            ("virtualAssetSetSystem", {"id": planned}),
        ]:
            api.edit(mutation, **arguments)
            assert socket.changed() == [plan], mutation


@pytest.mark.parametrize(
    ("subscription", "given"),
    [("lineageChanged", "Job:1"), ("lineageChanged", "1"), ("runChanged", "SystemOfRecord:1")],
)
def test_an_id_that_could_never_fire_is_refused(replicas, subscription, given):
    with signed_in(replicas[0], ADMIN) as socket:
        message = socket.ask(f'subscription {{ {subscription}(assetIds: ["{given}"]) {{ __typename }} }}')

    assert f"“{given}” is not the id of an Asset" in json.dumps(message, ensure_ascii=False)


def test_revoking_a_token_closes_its_sockets_and_ends_it_on_every_replica(replicas):
    url, api = replicas
    viewer = token(api, "leaver", "VIEWER")

    with signed_in(url, viewer) as socket:
        socket.listen("Asset:1")
        catchment("token", "revoke", "leaver", "--database", api.database)
        with pytest.raises(ConnectionClosed) as closed:
            socket.receive()

    assert closed.value.rcvd.code == 4403
    assert (
        api.post("/graphql", {"query": "{ __typename }"}, headers={"Authorization": f"Bearer {viewer}"}).status_code
        == 401
    )


def test_a_socket_needs_a_token_that_may_read(replicas):
    url, api = replicas
    for payload in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": 5},
        {"authorization": f"Bearer {token(api, 'p', 'PRODUCER')}"},
    ):
        with opened(url) as socket:
            socket.send("connection_init", payload=payload)
            with pytest.raises(ConnectionClosed) as closed:
                socket.receive()
        assert closed.value.rcvd.code == 4403


def test_operations_on_a_socket_have_the_same_guards_and_fresh_answers(replicas):
    url, api = replicas
    count, labels = "{ assets { totalCount } }", "{ assets(first: 1000) { nodes { label } } }"

    def code(message):
        errors = message["payload"] if message["type"] == "error" else message["payload"]["errors"]
        return errors[0]["extensions"]["code"]

    with signed_in(url, token(api, "viewer", "VIEWER")) as socket:
        before = socket.ask(count)["payload"]["data"]["assets"]["totalCount"]
        api.send(run(1, "fresh", job="fresh"))
        assert socket.ask(count)["payload"]["data"]["assets"]["totalCount"] == before + 1
        assert {"label": "fresh"} in socket.ask(labels)["payload"]["data"]["assets"]["nodes"]
        assert code(socket.ask('mutation { virtualSystemCreate(input: {name: "x"}) { system { id } } }')) == "FORBIDDEN"
        assert code(socket.ask("{ assets(first: 5000) { totalCount } }")) == "LIMIT_EXCEEDED"
        assert code(socket.ask(CHANGED, ids=["Asset:1"] * 50_001)) == "LIMIT_EXCEEDED"
        assert code(socket.ask("{ nothing }")) == "GRAPHQL_VALIDATION_FAILED"
        assert code(socket.ask(5)) == "BAD_USER_INPUT"
    assert api.error(CHANGED, ids=[])[0] == "BAD_USER_INPUT"


def test_only_allowed_origins_may_open_one(replicas):
    url, _ = replicas
    for origin in (url, FRONTEND):
        with signed_in(url, ADMIN, origin=origin):
            pass

    with pytest.raises(InvalidStatus), opened(url, origin="https://elsewhere.example"):
        pass


def test_runs_that_write_or_test_an_asset_are_heard_as_they_begin_and_end(replicas):
    url, api = replicas
    api.send(run(1, "source", "watched", job="writer"), run(1, "source", "noted", job="noter"))
    query = "subscription($ids: [ID!]!) { runChanged(assetIds: $ids) { runId state job { lastRun { state } } } }"
    statement = sql("insert into other select x from source; insert into noted select x from source")

    with signed_in(url, ADMIN) as socket:
        socket.start("runs", query, ids=[api.id(table("watched")), api.id(table("noted"))])
        assert socket.ask("{ __typename }")["type"] == "next"

        def heard(*events):
            api.send(*events)
            found = socket.receive()["payload"]["data"]["runChanged"]
            assert found["job"]["lastRun"]["state"] == found["state"]
            return found["runId"], found["state"]

        reading = run(2, "watched", "onward", job="reader")
        assert heard(reading, run(2, "source", "watched", "START", job="writer", run_id="w")) == ("w", "RUNNING")
        progress = run(3, "source", "watched", "RUNNING", job="writer", run_id="w")
        assert heard(progress, run(4, state="FAIL", job="writer", run_id="w")) == ("w", "FAILED")
        assert heard(run(5, "watched", job="tests", run_id="t", **TEST)) == ("t", "COMPLETED")
        assert heard(run(6, "source", "other", job="script", run_id="s", **statement)) == ("s", "COMPLETED")
