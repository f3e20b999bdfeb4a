"""What people come to a lineage catalog to do."""

from tests.support.client import names
from tests.support.events import dataset, run, schema, table
from tests.support.plans import inputs, plan_job, plan_system, plan_table

CANVAS = "nodes { side asset { name origin editable } } links { origin basis jobs { nodes { name origin producer } } }"


def test_planning_a_table_that_aggregates_a_real_one(api):
    api.send(run(1, [], [table("orders", **schema("id int, total numeric"))]))
    link_to = {"assetId": api.id(table("orders")), "direction": "DOWNSTREAM"}

    with api.acting_as("EDITOR", "planning"):
        made = api.edit("virtualAssetCreate", "asset { id } job { id }", input={"name": "metrics", "linkTo": link_to})
        job = made["job"]["id"]
        api.edit("virtualJobUpdate", id=job, input={"description": "Sums each day"})
        api.edit("virtualJobSetColumnRelations", id=job, relations=inputs("total revenue AGGREGATION"))
        canvas = api.asset(table("orders"), f"lineage {{ {CANVAS} }}")["lineage"]

    assert canvas["nodes"] == [
        {"side": "BASE", "asset": {"name": "shop.public.orders", "origin": "REAL", "editable": False}},
        {"side": "DOWNSTREAM", "asset": {"name": "metrics", "origin": "VIRTUAL", "editable": True}},
    ]
    drawn = {"name": "orders to metrics", "origin": "VIRTUAL", "producer": "planning"}
    assert canvas["links"] == [{"origin": "VIRTUAL", "basis": "MANUAL", "jobs": {"nodes": [drawn]}}]
    assert api.node(job, "description namespace version") == {
        "description": "Sums each day",
        "namespace": None,
        "version": 3,
    }
    traced = api.node(made["asset"]["id"], "columns { name upstream { relations { sourceColumn direct } } }")
    assert traced["columns"] == [
        {"name": "revenue", "upstream": {"relations": [{"sourceColumn": "total", "direct": True}]}}
    ]


def test_inspecting_the_real_job_between_two_tables(api):
    code = {"language": "python", "sourceCode": "b = a.dropna()"}
    api.send({**run(1, "a", "b", sourceCode=code, documentation={"description": "Cleans"}), "producer": "scheduler"})
    source, target = api.id(table("a")), api.id(table("b"))
    plan_job(api, source, target, name="manual fix")

    link = api.query(
        """query($source: ID!, $target: ID!) { link(sourceId: $source, targetId: $target) {
            origin jobCount jobs { nodes { origin editable producer description code { text } } }
        } }""",
        source=source,
        target=target,
    )["link"]

    assert (link["origin"], link["jobCount"]) == ("REAL", 2)
    assert [tuple(job.values()) for job in link["jobs"]["nodes"]] == [
        ("REAL", False, "scheduler", "Cleans", {"text": "b = a.dropna()"}),
        ("VIRTUAL", True, "admin", None, None),
    ]


def test_filtering_the_jobs_between_two_systems(api):
    x, y = dataset("mysql://dw", "dw.x"), dataset("mysql://dw", "dw.y")
    api.send(run(1, "a", [x], job="a to x"), run(1, "b", [x], job="b to x"), run(1, "b", [y], job="b to y"))
    plan_job(api, api.id(table("a")), api.id(y))
    source, target = (api.asset(each, "system { id }")["system"]["id"] for each in (table("a"), x))

    def jobs(**ends):
        query = """query($source: ID!, $target: ID!, $from: ID, $to: ID) {
            systemLink(sourceId: $source, targetId: $target) {
                jobs(sourceAssetId: $from, targetAssetId: $to) { nodes { name origin } }
            }
        }"""
        found = api.query(query, source=source, target=target, **ends)["systemLink"]["jobs"]["nodes"]
        return [f"{job['name']} {job['origin']}" for job in found]

    assert len(jobs()) == 4
    assert jobs(**{"from": api.id(table("a"))}) == ["a to x REAL", "a to y VIRTUAL"]
    assert jobs(to=api.id(y)) == ["a to y VIRTUAL", "b to y REAL"]
    assert jobs(**{"from": api.id(table("a")), "to": api.id(y)}) == ["a to y VIRTUAL"]


def test_grouping_planned_tables_in_the_target_system_of_a_migration(api):
    def system_map():
        graph = api.query("""{ systemMap {
            nodes { internalJobCount system { name assetCount } } links { origin source { name } target { name } }
        } }""")["systemMap"]
        nodes = {
            each["system"]["name"]: (each["system"]["assetCount"], each["internalJobCount"]) for each in graph["nodes"]
        }
        return nodes, [(link["source"]["name"], link["target"]["name"], link["origin"]) for link in graph["links"]]

    api.send(run(1, "", "orders"))
    system = plan_system(api, "Lakehouse")
    bronze, silver = plan_table(api, "bronze"), plan_table(api, "silver", systemName="lakehouse")
    plan_job(api, api.id(table("orders")), bronze)
    plan_job(api, bronze, silver)
    assert system_map() == ({"postgres://db:5432": (1, 0), "Lakehouse": (1, 0)}, [])

    api.edit("virtualAssetSetSystem", id=bronze, systemId=system)
    assert system_map() == (
        {"postgres://db:5432": (1, 0), "Lakehouse": (2, 1)},
        [("postgres://db:5432", "Lakehouse", "VIRTUAL")],
    )

    deleted = api.edit("virtualSystemDelete", "changedAssets { name system { id } }", id=system)
    assert deleted["changedAssets"] == [{"name": "bronze", "system": None}, {"name": "silver", "system": None}]
    assert system_map() == ({"postgres://db:5432": (1, 0)}, [])
    assert api.links() == ["bronze>silver", "orders>bronze"]
    assert names(api.query("{ assets(filter: {origin: VIRTUAL}) { nodes { name } } }")["assets"]) == [
        "bronze",
        "silver",
    ]
