"""A system that names its editors."""

from types import SimpleNamespace

import pytest

from tests.support.client import MUTATIONS, bearer, serving
from tests.support.events import run, schema, table
from tests.support.everything import everything
from tests.support.issuer import AUDIENCE, issuing
from tests.support.plans import plan_job, plan_system, plan_table

TEAM = [{"kind": "TOKEN", "name": "team"}]


def guarded_system(api, editors, name="Plan"):
    return api.edit("virtualSystemCreate", "system { id }", input={"name": name, "editors": editors})["system"]["id"]


def is_forbidden(api, name, **arguments):
    errors = api.mutate(name, **arguments)["userErrors"]
    assert all(each["code"] == "FORBIDDEN" and "editors of “Plan”" in each["message"] for each in errors), name
    return bool(errors)


@pytest.fixture
def plan(api):
    api.send(run(1, [table("a", **schema("x int"))], [table("b", **schema("x int"))]))
    real, system = api.id(table("a")), guarded_system(api, TEAM)
    inside, spare, gone = (plan_table(api, name, systemName="Plan") for name in ("inside", "spare", "gone"))
    outside, feeder = plan_table(api, "outside"), plan_table(api, "feeder")
    into, out_of = plan_job(api, feeder, inside, "x x IDENTITY"), plan_job(api, inside, outside)
    gone_job = plan_job(api, real, inside)
    api.edit("virtualAssetDelete", id=gone)
    api.edit("virtualJobDelete", id=gone_job)
    column = api.node(inside, "columns { id }")["columns"][0]["id"]
    return SimpleNamespace(**locals())


def changes_to(plan):
    """In an order in which each can be saved."""
    renaming = {"input": {"description": "Mine now."}}
    return [
        ("virtualAssetCreate", {"input": {"name": "new", "systemName": "PLAN"}}),
        ("virtualAssetCreate", {"input": {"name": "new", "linkTo": {"assetId": plan.inside, "direction": "UPSTREAM"}}}),
        ("virtualAssetUpdate", {"id": plan.inside, **renaming}),
        ("virtualAssetSetSystem", {"id": plan.outside, "systemId": plan.system}),
        ("virtualAssetSetSystem", {"id": plan.outside, "systemName": "plan"}),
        ("virtualJobCreate", {"input": {"sourceId": plan.real, "targetId": plan.inside}}),
        ("virtualJobUpdate", {"id": plan.into, **renaming}),
        *(
            ("annotationSet", {"entityId": each, "input": {"owners": ["me"]}})
            for each in (plan.system, plan.inside, plan.column, plan.into)
        ),
        ("virtualJobSetColumnRelations", {"id": plan.into, "relations": []}),
        ("virtualJobImportColumnRelations", {"id": plan.into, "csv": "Source,Target,Type\nx,x,SORT"}),
        ("virtualRestore", {"id": plan.gone}),
        ("virtualRestore", {"id": plan.gone_job}),
        ("virtualAssetReplace", {"id": plan.feeder, "realAssetId": plan.real}),
        ("virtualJobDelete", {"id": plan.into}),
        ("virtualAssetReplace", {"id": plan.spare, "realAssetId": plan.real}),
        ("virtualAssetSetSystem", {"id": plan.inside}),
        ("virtualAssetDelete", {"id": plan.inside}),
        ("virtualSystemUpdate", {"id": plan.system, **renaming}),
        ("virtualSystemSetEditors", {"id": plan.system, "editors": []}),
        ("virtualSystemDelete", {"id": plan.system}),
    ]


@pytest.mark.parametrize(("role", "name"), [("EDITOR", "team"), ("ADMIN", "another")])
def test_only_its_editors_and_admins_change_a_system_its_tables_and_the_jobs_into_them(api, plan, role, name):
    changes, before = changes_to(plan), everything(api)
    edits = {each for each in MUTATIONS if each.startswith(("virtual", "annotation"))}
    assert edits - {each for each, _ in changes} == {"virtualSystemCreate"}

    with api.acting_as("EDITOR", "Team"):
        assert [each for each, arguments in changes if not is_forbidden(api, each, **arguments)] == []
        assert is_forbidden(api, "virtualAssetDelete", id=plan.feeder)
    assert everything(api) == before
    with api.acting_as(role, name):
        assert [each for each, arguments in changes if is_forbidden(api, each, **arguments)] == []


def test_anyone_may_plan_to_read_from_it(api, plan):
    with api.acting_as("EDITOR"):
        plan_job(api, plan.inside, plan.real)
        plan_table(api, "reader", linkTo={"assetId": plan.inside, "direction": "DOWNSTREAM"})
        api.edit("virtualJobUpdate", id=plan.out_of, input={"name": "mine"})
        api.edit("virtualAssetUpdate", id=plan.feeder, input={"name": "mine"})
        assert plan.out_of in api.edit("virtualAssetDelete", "deletedIds", id=plan.outside)["deletedIds"]


def test_a_table_is_restored_without_the_jobs_that_only_others_may_restore(api, plan):
    api.edit("virtualAssetDelete", id=plan.feeder)

    with api.acting_as("EDITOR"):
        api.edit("virtualRestore", id=plan.feeder)
    assert api.node(plan.into) is None
    api.edit("virtualRestore", id=plan.into)


def test_a_replaced_table_is_restored_only_by_those_who_may_move_all_its_jobs_back(api, plan):
    before = api.links(origin="VIRTUAL")
    api.edit("virtualAssetReplace", id=plan.feeder, realAssetId=plan.real)

    with api.acting_as("EDITOR"):
        assert is_forbidden(api, "virtualRestore", id=plan.feeder)
    with api.acting_as("EDITOR", "team"):
        api.edit("virtualRestore", id=plan.feeder)
    assert api.links(origin="VIRTUAL") == before


def test_entities_say_what_the_viewer_may_do(api, plan):
    def actions():
        entities = ("system", "inside", "column", "into", "out_of", "feeder", "real")
        return {each: " ".join(api.node(getattr(plan, each), "viewerCan")["viewerCan"]) for each in entities}

    whole, of_table = "EDIT DELETE ANNOTATE", "EDIT DELETE ANNOTATE LINK_INTO"
    everyone = {"out_of": whole, "real": "ANNOTATE LINK_INTO"}
    with api.acting_as("EDITOR", "team"):
        own = {"system": whole, "inside": of_table, "column": "ANNOTATE", "into": whole, "feeder": of_table}
        assert actions() == everyone | own
    with api.acting_as("EDITOR"):
        assert actions() == everyone | dict.fromkeys(own, "") | {"feeder": "EDIT ANNOTATE LINK_INTO"}
        listed = api.query("{ assets { nodes { label editable } } }")["assets"]["nodes"]
        assert [each["label"] for each in listed if each["editable"]] == ["feeder", "outside"]
    with api.acting_as("VIEWER"):
        assert set(actions().values()) == {""}
    past = api.node(
        plan.real, 'downstream(view: {since: "2020-01-01T00:00:00Z"}) { links { jobs { nodes { id viewerCan } } } }'
    )
    jobs = [job for link in past["downstream"]["links"] for job in link["jobs"]["nodes"]]
    assert {"id": plan.gone_job, "viewerCan": ["RESTORE"]} in jobs


def test_a_system_is_claimed_handed_over_restored_and_opened(api):
    system = plan_system(api, "Plan")
    with api.acting_as("EDITOR", "first"):
        shown = api.edit(
            "virtualSystemSetEditors", "system { editable editors { kind name } }", id=system, editors=TEAM * 2
        )
        assert shown == {"system": {"editable": False, "editors": TEAM}}
    api.edit("virtualSystemDelete", id=system)
    api.reread()
    with api.acting_as("EDITOR"):
        assert is_forbidden(api, "virtualRestore", id=system)
    with api.acting_as("EDITOR", "team"):
        api.edit("virtualRestore", id=system)
        blank = [*TEAM, {"kind": "GROUP", "name": " "}]
        assert api.refusal("virtualSystemSetEditors", id=system, editors=blank) == ("INVALID", "editors.1.name")
        api.edit("virtualSystemSetEditors", id=system, editors=[])
    with api.acting_as("EDITOR"):
        api.edit("virtualSystemUpdate", id=system, input={"name": "Ours"})
    log = api.query("{ auditLog { nodes { after } } }")["auditLog"]["nodes"]
    assert [(each["after"] or {}).get("editors") for each in log] == [None, None, TEAM, None, TEAM, None]


def test_people_and_groups_are_told_apart_from_each_other_and_from_tokens(database):
    roles = "staff=VIEWER,data=EDITOR"
    with (
        issuing() as issuer,
        serving(database, oidc_issuer=issuer.url, oidc_audience=AUDIENCE, oidc_roles=roles) as api,
    ):
        named = {"PERSON": "Lead@example.com", "GROUP": "payments", "TOKEN": "deploy"}
        system = guarded_system(api, [{"kind": kind, "name": name} for kind, name in named.items()])

        def may_edit(**claims):
            api.http.headers.update(bearer(issuer.token(**{"roles": ["data"]} | claims)))
            return api.node(system, "editable")["editable"]

        with api.acting_as("EDITOR", "payments"):
            assert not api.node(system, "editable")["editable"]
        assert may_edit(email="lead@EXAMPLE.com")
        assert may_edit(roles=["data", "payments"])
        assert not may_edit(sub="payments")
        assert not may_edit(preferred_username="lead@example.com", email="lead@example.com", email_verified=False)
        assert not may_edit(sub="deploy", groups=["deploy", "lead@example.com"])
        assert not may_edit(roles=["staff"], groups=["payments"])
        assert may_edit(groups=["payments"])
        identities = api.query("{ viewer { identities { kind name } } }")["viewer"]["identities"]
        assert [" ".join(each.values()) for each in identities] == ["PERSON user-1", "GROUP payments", "GROUP data"]
