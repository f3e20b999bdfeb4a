import json
import re
from contextlib import contextmanager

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


def saving(name):
    return f'mutation {name} {{ virtualAssetCreate(input: {{name: "{name.lower()}"}}) {{ asset {{ name }} }} }}'


@contextmanager
def held_back(explorer, query):
    """Runs it in a new tab, and holds its request until the block ends."""
    held = []
    explorer.new_tab()
    with explorer.page.route("**/graphql", lambda route: held.append(route)):
        explorer.run(query)
        while not held:
            explorer.page.evaluate("0")
        yield
        held[0].continue_()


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


@pytest.mark.parametrize("query", ["{ viewer { name } }", "subscription { runChanged(assetIds: []) { state } }"])
def test_a_header_that_cannot_be_sent_is_named_and_is_no_connection_error(explorer, query):
    explorer.new_tab()
    explorer.write_in("Headers", '{"Authorization": "Bearer …"}')
    explorer.run(query)

    expect(explorer.json).to_contain_text("Request not sent. The header 'Authorization' holds a character")
    expect(explorer.status).to_have_text("Connected")
    explorer.new_tab()


def test_a_subscription_with_no_event_yet_says_that_it_listens_until_it_is_stopped(explorer, watched):
    explorer.run(f"subscription {{ runChanged(assetIds: [{json.dumps(watched)}]) {{ state }} }}")

    expect(explorer.json).to_contain_text("Listening")
    expect(explorer.status).to_have_text("Connected")
    with explorer.sockets[-1].expect_event("close"):
        explorer.page.get_by_label("Stop operation").click()
    expect(explorer.json).to_contain_text("Stopped")
    expect(explorer.json).not_to_contain_text("Listening")
    expect(explorer.activity).to_be_hidden()


def test_a_stopped_subscription_keeps_its_latest_event(explorer, watched):
    watch(explorer, "Halted", watched)
    explorer.page.get_by_label("Stop operation").click()

    expect(explorer.json).to_contain_text("Stopped")
    expect(explorer.json).to_contain_text(watched)


def test_the_run_key_stops_a_mutation_under_way_and_says_that_it_may_have_been_saved(explorer):
    with held_back(explorer, saving("Hasty")):
        explorer.editor.locator(".monaco-editor").click()
        explorer.page.keyboard.press("ControlOrMeta+Enter")
        expect(explorer.json).to_contain_text("Stopped. The mutation may have been saved")

    expect(explorer.page.get_by_label("Run operation")).to_be_visible()
    assert len(explorer.sent("Hasty")) == 1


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


@pytest.mark.parametrize("tool", ["Variables", "Headers"])
def test_a_mutation_runs_once_and_its_answer_waits_in_its_tab_whatever_is_typed_meanwhile(explorer, tool):
    name = f"Save{tool}"
    with held_back(explorer, saving(name)):
        explorer.write_in(tool, "half typed")
        explorer.tab("Systems").click()
        expect(explorer.activity).to_have_text(f"{name} is running")
    expect(explorer.activity).to_have_text(f"{name} has an answer")
    expect(explorer.json).not_to_contain_text(name.lower())

    explorer.tab(name).click()
    expect(explorer.json).to_contain_text(f'"name": "{name.lower()}"')
    expect(explorer.activity).to_be_hidden()
    assert len(explorer.sent("mutation")) == 1

    explorer.run()
    expect(explorer.json).to_contain_text("Request not sent")
    explorer.new_tab()


def test_what_is_under_way_shows_beside_a_full_picture(explorer):
    with held_back(explorer, "query Slow { viewer { name } }"):
        explorer.tab("Systems").click()
    explorer.run()
    explorer.picture.get_by_text("Full", exact=True).click()

    expect(explorer.activity).to_be_visible()
    expect(explorer.activity).to_be_in_viewport(ratio=0.99)
    explorer.picture.get_by_text("Split", exact=True).click()
    explorer.tab("Slow").click()


def test_the_run_key_saves_nothing_from_outside_the_editors(explorer):
    explorer.new_tab()
    explorer.write(saving("Unmeant"))
    for place in (explorer.search.get_by_role("searchbox"), explorer.status):
        place.click()
        explorer.page.keyboard.press("ControlOrMeta+Enter")

    explorer.run("{ viewer { role } }")
    expect(explorer.json).to_contain_text("ADMIN")
    assert explorer.sent("Unmeant") == []


def test_the_run_key_runs_a_query_once_wherever_the_focus_is(explorer):
    for number, place in enumerate([explorer.editor.locator(".monaco-editor"), explorer.status]):
        explorer.write(f"{{ key{number}: viewer {{ role }} }}")
        place.click()
        explorer.page.keyboard.press("ControlOrMeta+Enter")

        expect(explorer.json).to_contain_text(f"key{number}")
        assert len(explorer.sent(f"key{number}")) == 1
