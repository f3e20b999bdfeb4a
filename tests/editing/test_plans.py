"""From plan to reality."""

from tests.support.client import names
from tests.support.events import columns, run, schema, source, table
from tests.support.plans import moment, plan_job, plan_table, rows

ORDERS = table("orders", **schema("id int, total int, status text, tax int"))
CHECK = """planCheck {
    implementedBy { name } missing { sourceColumn type } unplanned { sourceColumn type }
}"""


def check(api, job):
    found = api.node(job, CHECK)["planCheck"]
    return [[" ".join(map(str, each.values())) for each in part] for part in found.values()]


def test_a_plan_is_checked_column_by_column(api):
    api.send(run(1, "", [ORDERS, table("daily", **schema("id int, sum int, net int"))], job="setup"))
    planned = ("id id IDENTITY", "total sum AGGREGATION", "status sum FILTER", "tax net IDENTITY")
    job = plan_job(api, api.id(ORDERS), api.id(table("daily")), *planned)
    assert check(api, job) == [[], ["id IDENTITY", "total AGGREGATION", "status FILTER", "tax IDENTITY"], []]

    built = columns(
        source("orders", "status", "FILTER"),
        id=[source("orders", "id"), source("other", "id", "IDENTITY")],
        sum=source("orders", "total", "AGGREGATION"),
        net=source("orders", "tax", "TRANSFORMATION"),
    )
    api.send(run(2, "orders other", [table("daily", **built)], job="build"))

    assert check(api, job) == [["build"], ["tax IDENTITY"], ["tax TRANSFORMATION"]]
    assert api.job("build", "planCheck { missing { type } }") == {"planCheck": None}


def test_a_planned_table_is_replaced_once_its_columns_fit(api):
    api.send(run(1, "", [ORDERS, table("daily", **schema("SUM int"))]))
    planned, report = plan_table(api, "planned"), plan_table(api, "report")
    load = plan_job(api, api.id(ORDERS), planned, "total sum AGGREGATION", "id count AGGREGATION", name="load")
    publish = plan_job(api, planned, report, "sum shown IDENTITY", "day shown FILTER", name="publish")
    asked = {"id": planned, "realAssetId": api.id(table("daily"))}

    errors = api.mutate("virtualAssetReplace", **asked)["userErrors"]
    assert [(error["code"], error["message"].split(". ")[0]) for error in errors] == [
        ("UNKNOWN_COLUMN", "In the job “load”: “shop.public.daily” has no column “count”"),
        ("UNKNOWN_COLUMN", "In the job “publish”: “shop.public.daily” has no column “day”"),
    ]
    assert api.links() == ["orders>planned", "planned>report"]

    api.send(run(2, "", [table("daily", **schema("SUM int, count int, day date"))]))
    before = moment()
    replaced = api.edit("virtualAssetReplace", "asset { writers { nodes { name } } } deletedIds", **asked)

    assert names(replaced["asset"]["writers"]) == ["job", "load"]
    assert replaced["deletedIds"][0] == planned
    assert {api.node(each) is None for each in replaced["deletedIds"]} == {True}
    assert api.links() == ["daily>report", "orders>daily"]
    assert rows(api, load)[0] == ("total", "SUM", "AGGREGATION", None)
    assert rows(api, publish)[0] == ("SUM", "shown", "IDENTITY", None)
    assert api.links(asOf=before) == ["planned>report"]


def test_only_a_real_table_can_replace_a_plan(api):
    asked = {"id": plan_table(api, "planned")}

    assert api.refusal("virtualAssetReplace", **asked, realAssetId=plan_table(api, "other")) == (
        "INVALID",
        "realAssetId",
    )
    assert api.refusal("virtualAssetReplace", **asked, realAssetId="Asset:9") == ("NOT_FOUND", "realAssetId")
