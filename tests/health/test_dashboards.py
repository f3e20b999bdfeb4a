"""Dashboards and models, dbt's exposures, and the tags of dbt's models."""

from itertools import permutations

from tests.support.client import names
from tests.support.events import TEST, dataset, dataset_event, file, run, sent_by, symlinks, table, time
from tests.support.finding import tagged
from tests.support.plans import plan_job, plan_table
from tests.support.processes import catchment


def exposed(label, *exposures, kind="dashboard", project="shop"):
    stated = [{"unique_id": f"exposure.{project}.{name}", "name": name, "type": kind} for name in exposures]
    return table(label, **({"dbt_exposures": {"exposures": stated}} if stated else {}))


def built(minute, inputs, outputs, state="COMPLETE", project="shop", facets=None, **options):
    run_facets = {"dbt_run": {"project_name": project}, **(facets or {})}
    return run(minute, inputs, outputs, state, run_facets=run_facets, **sent_by("DBT", "MODEL") | options)


def unread(api):
    return names(
        api.query(f'{{ assets(filter: {{unreadSince: "{time(99)}"}}) {{ nodes {{ label }} }} }}')["assets"], "label"
    )


def test_an_exposure_is_a_dashboard_downstream_that_reads_for_as_long_as_it_is_listed(api):
    api.send(
        built(1, [exposed("raw", "churn", kind="ml")], [exposed("a", "board")]),
        built(1, [exposed("raw", "churn", kind="ml")], [exposed("b", "board")], job="other"),
    )
    assert api.links() == ["a>board", "b>board", "raw>a", "raw>b", "raw>churn"]
    assert names(api.asset(table("a"), "readers { nodes { name } }")["readers"]) == ["shop.public.exposure.shop.board"]
    assert api.asset(table("a"), "impact { assets { nodes { name kind } } }")["impact"]["assets"]["nodes"] == [
        {"name": "board", "kind": "DASHBOARD"}
    ]
    assert api.asset(dataset("dbt://shop", "churn"), "kind") == {"kind": "MODEL"}
    assert unread(api) == []

    api.send(built(2, "raw", "a"))
    assert api.links() == ["b>board", "raw>a", "raw>b"]
    assert "a>board" in api.links(asOf=time(1))
    assert unread(api) == ["a", "raw"]


def test_only_a_completed_build_of_the_same_project_ends_an_exposure(api):
    api.send(
        built(1, "", [exposed("a", "board")]),
        built(2, "", "a", "START"),
        built(3, "", "a", "FAIL"),
        built(4, "a", "", job="tests", **TEST),
        built(5, "a", "theirs", project="finance", job="theirs"),
        run(6, "", "a", job="by hand"),
    )

    assert api.links(seenSince=time(1)) == ["a>board", "a>theirs"]


def test_exposures_in_any_order(api):
    for number, order in enumerate(permutations(range(3))):
        listed = [(f"old{number}",), (f"old{number}", f"new{number}"), (f"new{number}",)]
        api.send(*(built(minute, "", [exposed(f"t{number}", *listed[minute])], job=f"j{number}") for minute in order))

    for minute, shown in ((0, ["old"]), (1, ["new", "old"]), (2, ["new"])):
        assert api.links(asOf=time(minute)) == [f"t{number}>{each}{number}" for number in range(6) for each in shown]


def test_an_exposure_outlasts_a_merge_a_prune_and_a_rebuild(api):
    api.send(run(0, [file("a")], job="older"))
    api.send_batch([built(minute, "", [exposed("a", *["board"] * (minute > 1))]) for minute in range(6)])
    api.send(dataset_event(9, file("a", **symlinks("a"))))
    assert catchment("prune", "--runs", "--older-than", 0, "--database", api.database).returncode == 0

    for _ in range(2):
        assert (api.links(), api.links(asOf=time(2)), api.links(asOf=time(1))) == (["a>board"], ["a>board"], [])
        api.reread()


def test_kinds_of_reported_and_virtual_assets(api):
    api.send(run(1, "a b", [dataset("mlflow://host", "ranker", datasetType={"datasetType": "MODEL"})]))
    board = plan_table(api, "Sales", kind="DASHBOARD")
    job = plan_job(api, api.id(table("a")), board)

    def of_kind(kind):
        return names(api.query(f"{{ assets(filter: {{kind: {kind}}}) {{ nodes {{ name }} }} }}")["assets"])

    assert (of_kind("MODEL"), of_kind("DASHBOARD"), unread(api)) == (["ranker"], ["Sales"], ["ranker", "b"])

    api.edit("virtualAssetUpdate", id=board, input={"kind": "MODEL"})
    api.edit("virtualAssetUpdate", id=board, input={"name": "Scores"})
    api.reread()
    assert of_kind("MODEL") == ["ranker", "Scores"]
    assert api.refusal("virtualJobUpdate", id=job, input={"kind": "MODEL"}) == ("INVALID", "input.kind")


def test_a_model_s_tags_reach_its_table_and_leave_with_the_next_run(api):
    def tags():
        found = api.asset(table("b"), "tags { key value }")["tags"]
        return [(each["key"], each["value"]) for each in found]

    stated = [("finance", "true", "DBT"), ("tier", "1", "DBT_META"), ("version", "1.5", "OPENLINEAGE_CLIENT")]
    facets = {"tags": {"tags": [dict(zip(("key", "value", "source"), each, strict=True)) for each in stated]}}
    api.send(dataset_event(0, table("b", **tagged("gold"))), built(1, "a", "b", facets=facets))
    assert tags() == [("finance", "true"), ("tier", "1"), ("gold", "true")]
    assert names(api.query('{ assets(filter: {tag: {key: "finance"}}) { nodes { label } } }')["assets"], "label") == [
        "b"
    ]

    api.send(built(2, "a", "b"))
    assert tags() == [("gold", "true")]


def test_a_virtual_model_reads_its_tables(api):
    api.send(run(1, "a", "b"))
    plan_job(api, api.id(table("b")), plan_table(api, "ranker", kind="MODEL"))

    assert unread(api) == ["a"]
