import csv
import io

import pytest

from tests.support.client import names, serving
from tests.support.events import columns, dataset, run, schema, source, table
from tests.support.finding import owned

ENTRY = "asset { label } depth allColumns columns { name } via { source { label } }"


def impact(api, selection, arguments=""):
    return api.asset(table("a"), f"impact{arguments} {{ {selection} }}")["impact"]


def entries(api, arguments=""):
    return [
        (each["asset"]["label"], each["depth"], each["via"]["source"]["label"], each["allColumns"], [*map(str, own)])
        for each in impact(api, f"entries {{ nodes {{ {ENTRY} }} }}", arguments)["entries"]["nodes"]
        for own in [[column["name"] for column in each["columns"]]]
    ]


@pytest.fixture(scope="module")
def estate(module_api):
    b = table("b", **schema("P int, q int"), **columns(p=source("a", "x"), q=source("a", "y")), **owned("bees"))
    c = table("c", **columns(r=source("b", "p"), s=source("a", "y")))
    module_api.send(
        run(1, [table("a", **schema("x int, y int"))], [b]),
        run(1, "a b", [c], job="second"),
        run(1, "c", [dataset("x://@sum", '=cmd|"calc"!A1;+1')], job="third"),
    )
    for name, owner in (("P", "-pia"), ("q", "quinn")):
        column = module_api.asset(b, f'column(name: "{name}") {{ id }}')["column"]["id"]
        module_api.edit("annotationSet", entityId=column, input={"owners": [owner]})
    return module_api


def test_each_asset_has_its_depth_its_columns_and_its_link(estate):
    last = '=cmd|"calc"!A1;+1'

    assert entries(estate) == [
        ("b", 1, "a", True, ["P", "q"]),
        ("c", 1, "a", True, ["r", "s"]),
        (last, 2, "c", True, []),
    ]
    assert entries(estate, '(columns: ["x"])') == [
        ("b", 1, "a", False, ["P"]),
        ("c", 2, "b", False, ["r"]),
        (last, 3, "c", True, []),
    ]


def test_the_owners_of_affected_columns_are_told(estate):
    assert impact(estate, "owners", '(columns: ["x"])')["owners"] == ["-pia", "bees"]
    assert impact(estate, "owners")["owners"] == ["-pia", "bees", "quinn"]


def test_no_cell_of_the_csv_is_a_formula(estate):
    header, *rows = csv.reader(io.StringIO(impact(estate, "csv", '(columns: ["x"])')["csv"]))

    assert header == ["Asset", "Namespace", "System", "Kind", "Depth", "Reached from", "Columns", "Owners"]
    assert rows[0] == ["shop.public.b", *["postgres://db:5432"] * 2, "TABLE", "1", "shop.public.a", "P", "bees, -pia"]
    assert (rows[2][0], rows[2][6]) == ("'=cmd|\"calc\"!A1;'+1", "*")


def test_a_large_impact_is_walked_once_for_all_its_pages(database):
    with serving(database, max_page_size=4, max_csv_rows=5, max_query_objects=70) as api:
        api.send(*(run(1, "a", " ".join(f"t{job}{number:02}" for number in range(50)), job=job) for job in "xy"))
        query = """query($id: ID!, $after: String) { asset(id: $id) { impact { truncated ...page } } }
            fragment page on Impact {
                entries(first: 4, after: $after) { totalCount edges { cursor node { asset { label } } } } }"""
        base, found, after, walks = api.id(table("a")), [], None, 0
        while True:
            with api.statements() as statements:
                page = api.query(query, id=base, after=after)["asset"]["impact"]["entries"]
            walks += any("FROM flow" in each for each in statements)
            if not page["edges"]:
                break
            found, after = (
                [*found, *(each["node"]["asset"]["label"] for each in page["edges"])],
                page["edges"][-1]["cursor"],
            )

        assert (len(set(found)), len(found), page["totalCount"], walks) == (100, 100, 100, 1)
        assert impact(api, "csv(first: 5, offset: 98)")["csv"].count("\n") == 3
        assert (
            "CATCHMENT_MAX_CSV_ROWS" in api.error("query($id: ID!) { asset(id: $id) { impact { csv } } }", id=base)[1]
        )

        api.send(run(2, "a", "new", job="later"))
        assert names(impact(api, "assets(first: 1) { nodes { label } }")["assets"], "label") == ["new"]
