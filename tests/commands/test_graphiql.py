import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 60_000


@pytest.fixture(scope="module")
def demo():
    with server("--demo") as running:
        yield running


@pytest.fixture
def page(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()


def run_the_open_query(page):
    expect(page.get_by_label("Operation Editor")).to_contain_text("assetByName", timeout=PATIENCE)
    page.get_by_role("button", name="Run operation").click()
    expect(page.get_by_label("Result Window")).to_contain_text("DW.CORE.FCT_ORDERS", timeout=PATIENCE)


def test_the_printed_link_runs_a_lineage_query_with_no_internet(page, demo):
    requests, errors = [], []
    page.context.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    page.goto(demo.link)
    run_the_open_query(page)

    assert page.url == f"{demo.url}/graphql"
    assert [url for url in requests if not url.startswith((demo.url, "data:", "blob:"))] == []
    assert errors == []


def test_without_the_link_it_asks_for_a_token(page, demo):
    page.goto(f"{demo.url}/graphql#token=wrong")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown or revoked", timeout=PATIENCE)

    page.get_by_label("Token").fill(demo.token)
    page.get_by_role("button", name="Sign in").click()
    run_the_open_query(page)
