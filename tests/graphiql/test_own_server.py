"""The page on a server that is not the demo, from its first start to its end."""

import re

from playwright.sync_api import expect

from tests.support.events import columns, dataset, dataset_event, run, source, table
from tests.support.processes import catchment, server


def test_an_empty_database_says_what_to_do_and_then_each_example_draws_a_link(blank, tmp_path):
    with server(cwd=tmp_path) as running, running.client() as api:
        blank.page.goto(running.link)
        steps = blank.search.get_by_label("First steps")
        expect(steps.get_by_text(running.url, exact=True)).to_be_visible()

        copy = dataset("mysql://other:3306", "db.copy", **columns(total=source("rides", "total")))
        # The first hit has no lineage.
        api.send(dataset_event(0, table("a")), run(0, "rides", [copy]))
        api.settle()
        steps.get_by_role("button", name="Look again").click()
        expect(blank.hits.first).to_contain_text("shop.public.a")

        tabs = blank.page.locator(".graphiql-tab-button")
        expect(tabs).to_have_count(4)
        for tab in tabs.all():
            tab.click()
            expect(blank.picture).to_be_hidden()
            blank.run()
            expect(blank.notes).to_have_text(re.compile(r"^2 \w+, 1 link$"))
    assert blank.complaints == []


def test_a_subscription_says_why_it_has_ended(blank, tmp_path):
    database = tmp_path / "catchment.db"
    subscription = "subscription Watch { runChanged(assetIds: []) { state } }"
    with server("--database", database) as running:
        blank.page.goto(running.link)
        blank.wait_until_ready()
        blank.run(subscription)
        expect(blank.json).to_contain_text("Listening")
        blank.tab("Jobs").click()

        catchment("token", "revoke", "admin", "--database", database)
        expect(blank.activity).to_have_text("Watch has stopped listening")
        blank.tab("Watch").click()
        expect(blank.json).to_contain_text("the token is revoked")

        token = catchment("token", "create", "next", "--role", "VIEWER", "--database", database).stdout.strip()
        with blank.page.expect_event("load"):
            blank.page.goto(f"{running.url}/graphql#token={token}")
        expect(blank.status).to_have_text("Connected")
        blank.run(subscription)
        expect(blank.json).to_contain_text("Listening")

    expect(blank.json).to_contain_text("The connection was lost")
    expect(blank.status).to_have_text("Connection error")
    blank.run()
    expect(blank.json).to_contain_text("No websocket could be opened")
    blank.run("{ viewer { name } }")
    expect(blank.json).to_contain_text("No answer came")
