import pytest
from playwright.sync_api import expect

from tests.support.events import dataset

FACTS = dataset("snowflake://shop-analytics", "DW.CORE.FCT_ORDERS")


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

    explorer.write(f'query AssetLineage {{ asset(id: "{staged}") {{ owners }} }}')
    hit.get_by_text("FCT_ORDERS", exact=True).click()
    expect(explorer.tab("AssetLineage")).to_have_count(2)


def test_a_search_with_no_hits_does_not_call_the_database_empty(explorer):
    explorer.search.get_by_role("searchbox").fill("zzzzzz")

    expect(explorer.search).to_contain_text("Nothing matches")
