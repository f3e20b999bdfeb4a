import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.events import run, table


def watch(explorer, name, asset_id):
    """Subscribes in a new tab, and waits until the server listens."""
    explorer.new_tab()
    field = f"lineageChanged(assetIds: [{json.dumps(asset_id)}], fireAtStart: true) {{ assetIds }}"
    explorer.run(f"subscription {name} {{ {field} }}")
    expect(explorer.activity).to_have_text(f"{name} is listening: 1 event")
    return explorer.sockets[-1]


@pytest.fixture(scope="module")
def watched(api):
    api.send(run(0, "", "watched", job="makes_watched"))
    return api.id(table("watched"))


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("{ nonesuch }", "GRAPHQL_VALIDATION_FAILED"),
        ("{ assets(first: 99999) { totalCount } }", "LIMIT_EXCEEDED"),
        ("subscription { nonesuch }", "GRAPHQL_VALIDATION_FAILED"),
    ],
)
def test_an_error_that_the_server_gives_is_no_connection_error(explorer, query, code):
    explorer.run(query)

    expect(explorer.json).to_contain_text(code)
    expect(explorer.status).to_have_text("Connected")
    # Chromium logs each 4xx status.
    explorer.complaints[:] = [each for each in explorer.complaints if "status of 4" not in each]


def test_a_proxy_s_error_page_is_a_connection_error(explorer):
    with explorer.page.route("**/graphql", lambda route: route.fulfill(body="Down for repairs")):
        explorer.run("{ viewer { name } }")
        expect(explorer.json).to_contain_text("Down for repairs")
    expect(explorer.status).to_have_text("Connection error")


def test_a_subscription_with_no_event_yet_says_that_it_listens_until_it_is_stopped(explorer, watched):
    explorer.run(f"subscription {{ runChanged(assetIds: [{json.dumps(watched)}]) {{ state }} }}")

    expect(explorer.json).to_contain_text("Listening")
    expect(explorer.status).to_have_text("Connected")
    with explorer.sockets[-1].expect_event("close"):
        explorer.page.get_by_label("Stop operation").click()
    expect(explorer.activity).to_be_hidden()


def test_a_subscription_goes_on_in_a_tab_that_is_left_and_ends_with_it(explorer, api, demo, watched):
    socket = watch(explorer, "Watch", watched)
    assert socket.url == f"{demo.url.replace('http', 'ws')}/graphql"

    explorer.tab("Jobs").click()
    explorer.run("{ viewer { role } }")
    expect(explorer.json).to_contain_text("ADMIN")
    api.send(run(1, "watched", "reader", job="reads_watched"))
    expect(explorer.activity).to_have_text(re.compile(r"Watch is listening: \d events"))
    expect(explorer.json).to_contain_text("ADMIN")

    explorer.activity.get_by_role("button", name="Watch").click()
    expect(explorer.json).to_contain_text(watched)
    expect(explorer.page.get_by_label("Stop operation")).to_be_visible()
    assert explorer.sockets[-1] is socket

    with socket.expect_event("close"):
        explorer.page.locator(".graphiql-tab-active").get_by_label("Close Tab").click()
    expect(explorer.activity).to_be_hidden()


def test_a_mutation_s_answer_waits_in_its_tab_and_it_runs_once(explorer):
    held = []
    explorer.new_tab()
    with explorer.page.route("**/graphql", lambda route: held.append(route)):
        explorer.run('mutation Save { virtualAssetCreate(input: {name: "patient"}) { asset { name } } }')
        explorer.tab("Systems").click()
        expect(explorer.activity).to_have_text("Save is running")
        while not held:
            explorer.page.evaluate("0")
        held[0].continue_()
    expect(explorer.activity).to_have_text("Save has an answer")
    expect(explorer.json).not_to_contain_text("patient")

    explorer.tab("Save").click()
    expect(explorer.json).to_contain_text('"name": "patient"')
    expect(explorer.activity).to_be_hidden()
    assert len([each for each in explorer.requests if "mutation" in (each.post_data or "")]) == 1


def test_the_run_key_runs_once_wherever_the_focus_is(explorer):
    for number, place in enumerate([explorer.editor.locator(".monaco-editor"), explorer.status]):
        explorer.write(f"{{ key{number}: viewer {{ role }} }}")
        place.click()
        explorer.page.keyboard.press("ControlOrMeta+Enter")

        expect(explorer.json).to_contain_text(f"key{number}")
        assert len([each for each in explorer.requests if f"key{number}" in (each.post_data or "")]) == 1
