"""Who sent an event, what a token may send, and how far ahead an event may be dated."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from domain.access import Role, Scope
from persistence.tokens import create_token
from tests.support.client import bearer
from tests.support.events import (
    STREAMING,
    dataset,
    dataset_event,
    declaration,
    declared,
    lifecycle,
    named,
    run,
    schema,
    sql,
    symlinks,
    table,
    under,
)
from tests.support.processes import catchment

THEIRS = table("theirs")
OURS = dataset("postgresql://OURS", "shop.public.ours")
SCOPES = {
    "jobs": Scope(jobs=("team-*",)),
    "datasets": Scope(datasets=("postgres://ours*",)),
    "both": Scope(("other", "team-*"), ("s3://ours", "postgresql://ours")),
}


def ours(event):
    return event | {"job": event["job"] | {"namespace": "team-a"}}


def with_facets(of, facets):
    return of | {"facets": facets}


@pytest.fixture(scope="module")
def send(module_api):
    module_api.send(run(0, "a", [THEIRS], "START", job="their job", run_id="their run"))
    tokens = {
        name: module_api.with_database(lambda db, name=name: create_token(db, name, Role.PRODUCER, SCOPES[name]))
        for name in SCOPES
    }
    return lambda token, event, path="": module_api.post(f"/api/v1/lineage{path}", event, headers=bearer(tokens[token]))


DROPPED = with_facets(THEIRS, lifecycle("DROP"))
INVENTORY = {"catchment_inventory": {"datasets": [named(THEIRS)], "complete": True}}
SCOPE = {"catchment_scope": named(THEIRS) | {"name": "shop"}}
ROOT = {"run": {"runId": "our root"}, "job": {"namespace": "team-a", "name": "root"}}
CLAIMED = {"parent": ROOT | {"run": {"runId": "their run"}, "root": ROOT}}
REFUSED = {
    "retiring their job": ("jobs", declaration(1, job="their job", **declared()), "namespace 'jobs'"),
    "ending their run": ("jobs", ours(run(1, state="FAIL", run_id="THEIR RUN")), "A runId in the event"),
    "giving their run a parent": ("jobs", ours(run(1, run_facets=CLAIMED)), "A runId in the event"),
    "any dataset event": ("jobs", dataset_event(1, OURS), "has no dataset namespace"),
    "dropping in a run": ("jobs", ours(run(1, outputs=[DROPPED])), "drops"),
    "renaming in a run": ("jobs", ours(run(1, outputs=[with_facets(OURS, lifecycle("RENAME", THEIRS))])), "renames"),
    "an inventory": ("jobs", ours(declaration(1, **INVENTORY)), "lists"),
    "listing their job": (
        "both",
        ours(
            declaration(
                1,
                catchment_inventory={
                    "datasets": [],
                    "jobs": [{"namespace": "jobs", "name": "their job"}],
                    "complete": True,
                },
            )
        ),
        "A job of the event's inventory",
    ),
    "a scope": ("both", ours(declaration(1, **SCOPE)), "covers 'postgres://db:5432'"),
    "any job event": ("datasets", ours(run(1, outputs=[OURS])), "has no job namespace"),
    "archiving their table": ("datasets", dataset_event(1, DROPPED), "describes 'shop.public.theirs'"),
    "a look-alike": ("datasets", dataset_event(1, THEIRS | {"namespace": "postgres://ours@db"}), "describes"),
    "a list with their host": ("datasets", dataset_event(1, OURS | {"namespace": "postgres://ours,z"}), "describes"),
    "a symlink to theirs": ("datasets", dataset_event(1, with_facets(OURS, symlinks(THEIRS))), "symlink"),
    "writing theirs": ("both", ours(run(1, outputs=[OURS, THEIRS])), "s3://ours, postgresql://ours"),
    "declaring theirs": ("both", ours(declaration(1, **declared(theirs="a"))), "writes"),
}


@pytest.mark.parametrize(("token", "event", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_is_beyond_a_token_s_namespaces_is_forbidden(module_api, send, token, event, cause):
    for answer in (send(token, event), send(token, [event], "/batch")):
        assert (answer.status_code, cause in answer.json()["errors"][0]["message"]) == (403, True), answer.text
    assert module_api.asset(THEIRS, "archivedAt writers { nodes { name lastRun { state } } }") == {
        "archivedAt": None,
        "writers": {"nodes": [{"name": "their job", "lastRun": {"state": "RUNNING"}}]},
    }


def test_a_token_sends_what_is_its_own_and_a_batch_keeps_that(module_api, send):
    assert send("jobs", ours(run(1, "x", "y", job="plain"))).status_code == 200
    assert send("datasets", dataset_event(1, with_facets(OURS, schema("x int")))).status_code == 200

    answer = send("both", [dataset_event(2, DROPPED), ours(run(2, "x", [OURS], job="batch"))], "/batch").json()

    assert [each["index"] for each in answer["failed_events"]] == [0]
    assert {"x>y", "x>ours"} <= set(module_api.links())


def test_it_reads_any_dataset_under_any_parent_and_describes_neither(module_api, send):
    described = {"documentation": {"description": "Ours now"}}
    parent = {"run": {"runId": "their run"}, "job": {"namespace": "jobs", "name": "their job", "facets": described}}
    read = with_facets(THEIRS, described | symlinks(OURS))

    answer = send("both", ours(run(3, [read], [OURS], job="reader", run_facets={"parent": parent})))

    assert answer.json()["warnings"] == ["Skipped inputs[0].facets: that dataset is outside the token's namespaces"]
    assert module_api.run("reader-3", "parent { runId }") == {"parent": {"runId": "their run"}}
    assert module_api.asset(THEIRS, "description aliases { name }") == {"description": None, "aliases": []}
    assert module_api.job("their job", "description") == {"description": None}
    assert "theirs>ours" in module_api.links()


def test_what_it_reads_joins_no_other_teams_clusters(module_api, send):
    topics = [dataset(f"kafka://{broker}", "topic") for broker in "ab"]
    module_api.send(*(dataset_event(1, topic) for topic in topics))

    assert send("both", ours(run(4, [dataset("kafka://a,b", "topic")], [OURS], job="lister"))).status_code == 200

    assert module_api.id(topics[0]) != module_api.id(topics[1])
    assert "topic>ours" in module_api.links()


def test_another_team_s_parent_exists_only_once_that_team_reports_it(module_api, send):
    linked = "parent { runId } job { parent { name } }"

    assert send("jobs", ours(run(5, job="child", run_facets=under("dag-run", "their dag")))).status_code == 200
    assert module_api.job("their dag", "id") is None
    assert module_api.run("child-5", linked) == {"parent": None, "job": {"parent": None}}

    module_api.send(run(4, job="their dag", run_id="dag-run"))
    assert module_api.run("child-5", linked) == {
        "parent": {"runId": "dag-run"},
        "job": {"parent": {"name": "their dag"}},
    }


def test_its_sql_writes_no_dataset_of_another_s(module_api, send):
    query = sql("insert into ours select 1 as x; create table theirs as select 1 as planted from a")

    assert send("both", ours(run(4, [THEIRS, table("a")], [OURS], job="script", **query))).status_code == 200

    for _ in ("as sent", "as read again"):
        assert module_api.asset(THEIRS, "columns { name } writers { totalCount }") == {
            "columns": [],
            "writers": {"totalCount": 1},
        }
        (warning,) = module_api.query('{ jobByName(namespace: "team-a", name: "script") { warnings } }')["jobByName"][
            "warnings"
        ]
        assert "shop.public.theirs" in warning
        module_api.reread()


def test_it_archives_and_links_nothing_of_another_s_by_a_detour(module_api, send):
    module_api.send(run(21, "", "written", job="their write", run_facets=under("their run", "their job")))
    crawl = {"run": {"runId": "crawl"}, "job": {"namespace": "team-a", "name": "crawl", "facets": SCOPE}}
    detours = [
        run(20, "", [THEIRS], job="dropper", **sql("drop table theirs")),
        run(20, job="carrier", run_facets={"parent": crawl}),
        declaration(22, job="crawl", catchment_inventory={"datasets": [], "complete": True}),
        run(20, "ours", "", "START", "stream", run_facets=under("their run", "their job"), **STREAMING),
    ]

    assert [send("jobs", ours(event)).status_code for event in detours] == [200] * 4

    assert module_api.asset(THEIRS, "archivedAt") == {"archivedAt": None}
    assert module_api.asset(table("written"), "links(direction: UPSTREAM) { totalCount }") == {
        "links": {"totalCount": 0}
    }


def test_the_command_makes_and_lists_such_a_token(api):
    held = [
        "--job-namespace",
        "a-*",
        "--job-namespace",
        "b",
        "--dataset-namespace",
        "s3://*",
        "--database",
        api.database,
    ]
    token = catchment("token", "create", "team", "--role", "PRODUCER", *held).stdout.strip()

    assert api.post("/api/v1/lineage", run(1), headers=bearer(token)).status_code == 403
    assert catchment("token", "list", "--database", api.database).stdout.split()[-3:] == ["a-*", "b", "s3://*"]
    assert "PRODUCER" in catchment("token", "create", "boss", "--role", "ADMIN", *held).stderr


def test_a_run_shows_who_sent_its_events(api, tmp_path):
    child = run(1, job="child", run_facets={"parent": {"run": {"runId": "silent"}, "job": named("parent")}})
    (tmp_path / "events.json").write_text(json.dumps(child))
    with api.acting_as("PRODUCER", "airflow"):
        api.send(child)
        api.send_batch([run(2, job="other")])
    assert catchment("import", tmp_path / "events.json", "--database", api.database).returncode == 0

    for _ in ("as sent", "as read again"):
        senders = [api.run(run_id, "senders")["senders"] for run_id in ("child-1", "other-2", "silent")]
        assert senders == [["airflow", "catchment-import"], ["airflow"], []]
        api.reread()


def test_an_event_may_be_ahead_by_a_day_and_no_more(api, tmp_path):
    def ahead(hours):
        return run(hours, "a", f"b{hours}") | {"eventTime": (datetime.now(UTC) + timedelta(hours=hours)).isoformat()}

    far, days = ahead(25), [str(datetime.now(UTC).date())]
    (tmp_path / "events.json").write_text(json.dumps(far))
    answer = api.post("/api/v1/lineage", far)
    days.append(str(datetime.now(UTC).date()))

    message = answer.json()["errors"][0]["message"]
    assert (answer.status_code, far["eventTime"] in message) == (400, True)
    assert message.partition("clock, which says ")[2][:10] in days
    assert api.post("/api/v1/lineage/batch", [far, ahead(23)]).json()["summary"]["failed"] == 1
    assert "more than a day ahead" in catchment("import", tmp_path / "events.json", "--database", api.database).stderr
    assert api.links() == ["a>b23"]
