"""Addresses that are put into one data source, and taken out again."""

import asyncio

import pytest

from domain.access import Caller, Role
from domain.limits import Limits
from domain.naming.mappings import DataSource, SourceAddress
from persistence.backlog import has_backlog
from persistence.database import open_database
from persistence.derive.remapping import ROWS_AT_ONCE
from persistence.editing.edit import Edit
from persistence.editing.mappings import save_mapped
from tests.support.client import names, serving
from tests.support.events import dataset, run
from tests.support.mappings import built_in, data_source, rule, source_input, technology
from tests.support.plans import plan_job, plan_table

BY_NAME, BY_NUMBER = (
    dataset("postgres://localhost", "shop.public.x"),
    dataset("postgres://127.0.0.1:5432", "shop.public.x"),
)
SYSTEMS = "{ systems { nodes { name assetCount } } }"


def test_two_addresses_join_their_lineage_and_part_again(api):
    api.send(run(1, "first", [BY_NAME], job="in"), run(1, [BY_NUMBER], "last", job="out"))
    held = [api.asset(each, "id system { id }") for each in (BY_NAME, BY_NUMBER)]
    job = plan_job(api, held[1]["id"], plan_table(api, "planned"))
    for entity in (held[1], held[1]["system"]):
        api.edit("annotationSet", entityId=entity["id"], input={"description": "Noted"})
    described = "id description system { id description }"
    apart = api.query(SYSTEMS), [api.node(each["id"], described) for each in held]

    source = data_source(api, "Shop", "localhost", "127.0.0.1:5432")

    upstream = api.asset(
        dataset("postgres://db", "shop.public.last"), "upstream(depth: 5) { nodes { asset { label } } }"
    )
    assert [node["asset"]["label"] for node in upstream["upstream"]["nodes"]] == ["last", "x", "first"]
    assert names(api.query(SYSTEMS)["systems"]) == ["postgres://db:5432", "Shop"]
    one, other = (api.node(each["id"], described) for each in held)
    assert one == other
    assert (one["description"], one["system"]["description"]) == ("Noted", "Noted")
    assert [api.node(each["system"]["id"], "name assetCount") for each in held] == [
        {"name": "Shop", "assetCount": 1}
    ] * 2
    assert names(api.node(job, "inputs { nodes { id } }")["inputs"], "id") == [one["id"]]

    api.edit("dataSourceDelete", id=source)

    assert (api.query(SYSTEMS), [api.node(each["id"], described) for each in held]) == apart
    assert names(api.node(job, "inputs { nodes { id } }")["inputs"], "id") == [held[1]["id"]]


@pytest.mark.parametrize(
    ("hosts", "one", "other", "joined"),
    [
        (["b1", "b2:9092", "b3"], "kafka://b1:9092,b2:9092", "kafka://B3", True),
        (["kafka://b1:9092, b2:9093"], "kafka://b1", "kafka://b2:9093", True),
        (["[::1]", "localhost"], "mysql://[::1]:3306", "mysql://localhost", True),
        (["db", "shop_database"], "postgres://db", "shop_database", True),
        (["s3://old", "s3://new"], "s3://old", "s3a://new", True),
        (["s3://old", "s3://new"], "s3://old", "gs://new", False),
        (["db:5432", "replica:5432"], "postgres://db", "postgres://replica:5433", False),
        (["localhost"], "mysql://localhost", "kafka://localhost", False),
        (["account.example.com"], "abfss://raw@account.example.com", "abfss://clean@account.example.com", False),
    ],
)
def test_which_namespaces_a_data_source_joins(api, hosts, one, other, joined):
    api.send(run(1, [dataset(one, "shop.orders"), dataset(other, "shop.orders")]))

    data_source(api, "One", *hosts)

    assert (api.id(dataset(one, "shop.orders")) == api.id(dataset(other, "shop.orders"))) == joined


def test_a_rule_that_gathers_all_buckets_keeps_them_apart(api):
    api.send(run(1, [dataset("s3://raw", "orders")], [dataset("s3://clean", "orders")]))

    rule(api, "s3://", built_in(api, "Amazon S3"), dataSourceId=data_source(api, "Lake"))

    (lake,) = api.query("{ systems { nodes { name browse { nodes { name } } } } }")["systems"]["nodes"]
    assert (lake["name"], names(lake["browse"])) == ("Lake", ["clean", "raw"])


def test_a_technology_that_ignores_case_joins_spellings(api):
    api.send(run(1, [dataset("custom", "A.B")], [dataset("custom", "a.b")]))
    custom = technology(api, "Custom", "Schema Table", caseSensitive=False)

    rule(api, "custom", custom, "EXACT")
    assert api.links() == ["B>B"]

    api.edit("technologyUpdate", id=custom, input={"caseSensitive": True})
    assert api.links() == ["B>b"]


def test_a_large_change_goes_on_in_batches_and_after_a_crash(database):
    count = ROWS_AT_ONCE + 50
    tables = [[dataset(f"mysql://{host}", f"shop.t{number}") for number in range(count)] for host in "ab"]
    total = "{ remapping assets { totalCount } }"
    with serving(database) as api:
        api.send(run(1, tables[0], "report"), run(1, "source", tables[1], job="load"))

    async def change_and_stop():
        async def change(db):
            given = {"name": "Shop", "addresses": [SourceAddress("a", None), SourceAddress("b", None)]}
            await save_mapped(
                await Edit.begin(db, Caller("admin", Role.ADMIN), "dataSourceCreate", Limits()), DataSource, None, given
            )

        async with open_database(database) as opened:
            await opened.write(change)
            async with opened.reading() as snapshot:
                return await has_backlog(snapshot)

    assert asyncio.run(change_and_stop())

    with serving(database) as api:
        api.send(run(2, [tables[1][-1]], "meanwhile", job="other"))
        assert api.asset(tables[0][-1])
        api.settle()
        assert api.query(total) == {"remapping": False, "assets": {"totalCount": count + 3}}
        assert api.asset(tables[0][-1], "readers { totalCount } writers { totalCount }") == {
            "readers": {"totalCount": 2},
            "writers": {"totalCount": 1},
        }
        source = api.query("{ dataSources { id } }")["dataSources"][0]["id"]
        api.edit("dataSourceUpdate", id=source, input=source_input("Shop", "a"))
        api.settle()
        assert api.query(total)["assets"]["totalCount"] == 2 * count + 3
