import re

import pytest
from playwright.sync_api import expect

from tests.support.events import dataset, run, under

FACTS = dataset("snowflake://shop-analytics", "DW.CORE.FCT_ORDERS")


def expect_to_fit_the_editor(explorer):
    # The editor draws only the lines in sight.
    explorer.page.set_viewport_size({"width": 1280, "height": 2800})
    expect(explorer.editor.locator(".view-line").last).to_have_text("")
    for line in explorer.editor.locator(".view-line > span").filter(has_text=re.compile(r"\S")).all():
        expect(line).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(
    ("text", "title", "drawn"),
    [
        ("fct orders", "FCT_ORDERS", "DAILY_REVENUE"),
        ("net_revenue", "NET_REVENUE", "NET_EUR"),
        ("exchange rates", "load_warehouse.exchange_rates", "EXCHANGE_RATES"),
        ("shop-lake", "s3://shop-lake", "shop-analytics"),
    ],
)
def test_a_hit_of_each_type_leads_to_its_lineage(explorer, text, title, drawn):
    explorer.hit(text, title).get_by_text(title, exact=True).click()

    expect(explorer.box(drawn).first).to_be_attached()
    expect_to_fit_the_editor(explorer)


@pytest.mark.parametrize("name", ["Search", "Columns", "Systems", "Jobs", "Plans"])
def test_an_example_runs_and_fits_the_editor(explorer, name):
    explorer.search.get_by_label("Examples").get_by_role("button", name=name).click()

    expect(explorer.editor).to_contain_text(f"query {name}")
    expect(explorer.json).to_contain_text('"data": {')
    expect_to_fit_the_editor(explorer)


def test_a_job_with_no_datasets_leads_to_its_parent(explorer, api):
    api.send(run(0, "ore", "ingot", job="smelt", run_id="smelting"))
    api.send(run(1, job="smelt.sql.1", run_facets=under("smelting", "smelt")))
    api.settle()
    explorer.hit("smelt sql", "smelt.sql.1").get_by_text("smelt.sql.1", exact=True).click()

    expect(explorer.picture).to_contain_text("This job has no datasets of its own")
    explorer.picture.get_by_role("button", name="smelt", exact=True).click()
    explorer.expect_boxes("ore", "ingot")


def test_a_hit_and_a_box_give_their_id_and_share_a_tab_until_it_is_edited(explorer, api):
    def copied(place):
        place.get_by_role("button", name="Copy id").click()
        expect(place).to_contain_text("Copied")
        return explorer.page.evaluate("navigator.clipboard.readText()")

    hit = explorer.hit("fct orders", "FCT_ORDERS")
    assert copied(hit) == api.id(FACTS)
    hit.get_by_text("FCT_ORDERS", exact=True).click()
    expect(explorer.editor).to_contain_text(api.id(FACTS))

    explorer.click_box("STG_ORDERS")
    staged = copied(explorer.details)
    assert api.node(staged, "... on Asset { label }") == {"label": "STG_ORDERS"}
    explorer.details.get_by_role("button", name="Start from here").click()
    expect(explorer.box("Base")).to_contain_text("STG_ORDERS")
    expect(explorer.tab("AssetLineage")).to_have_count(1)

    opened = explorer.sent("AssetLineage")[-1].post_data_json["query"]
    explorer.write(opened.replace(staged, "Asset:0"))
    hit.get_by_text("FCT_ORDERS", exact=True).click()
    expect(explorer.tab("AssetLineage")).to_have_count(2)


def test_a_search_with_no_hits_does_not_call_the_database_empty(explorer):
    explorer.search.get_by_role("searchbox").fill("zzzzzz")

    expect(explorer.search).to_contain_text("Nothing matches")
