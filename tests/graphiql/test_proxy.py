import pytest
from playwright.sync_api import expect

from tests.graphiql.conftest import new_explorer
from tests.graphiql.proxy import DROP, proxy_to


@pytest.fixture(scope="module")
def proxy(demo):
    with proxy_to(demo.url) as running:
        yield running


@pytest.fixture(scope="module")
def behind(browser, demo, proxy):
    explorer = new_explorer(browser)
    # As over plain HTTP, other than from localhost.
    explorer.page.add_init_script("delete Crypto.prototype.randomUUID")
    explorer.page.goto(demo.link.replace(demo.url, proxy.url))
    explorer.wait_until_ready()
    yield explorer
    explorer.page.context.close()


def create(explorer, name):
    explorer.run(f'mutation {{ virtualAssetCreate(input: {{name: "{name}"}}) {{ asset {{ name }} }} }}')


def saved(api, name):
    return api.query(f'{{ assets(filter: {{search: "{name}"}}) {{ totalCount }} }}')["assets"]["totalCount"]


def test_a_mutation_that_the_browser_sends_again_is_saved_once_and_each_run_has_its_own_key(behind, proxy, api):
    proxy.fault, proxy.keys = DROP, []
    create(behind, "resent")
    expect(behind.json).to_contain_text('"name": "resent"')
    assert saved(api, "resent") == 1

    with behind.page.expect_response("**/graphql"):
        behind.run()
    first, resent, second = proxy.keys
    assert first == resent != second


def test_a_key_of_the_user_s_own_is_kept(behind, proxy):
    behind.new_tab()
    behind.write_in("Headers", '{"idempotency-key": "mine"}')
    create(behind, "keyed")

    expect(behind.json).to_contain_text('"name": "keyed"')
    assert proxy.keys[-1] == "mine"


@pytest.mark.parametrize("status", [502, 504])
def test_a_proxy_s_error_page_says_that_the_mutation_may_have_been_saved(behind, proxy, status):
    behind.new_tab()
    proxy.fault = status
    create(behind, f"unheard{status}")

    expect(behind.json).to_contain_text(f"with the status {status}. The mutation may have been saved")
    expect(behind.json).not_to_contain_text("<html>")
    expect(behind.status).to_have_text("Connection error")
