import json

import httpx
from playwright.sync_api import expect


def test_the_printed_link_runs_and_draws_a_lineage_query_with_no_internet(blank, demo):
    blank.page.goto(demo.link)
    blank.wait_until_ready()
    blank.run()

    expect(blank.json).to_contain_text("DW.MARTS.DAILY_REVENUE")
    expect(blank.json).to_be_in_viewport()
    expect(blank.box("DAILY_REVENUE")).to_be_in_viewport(ratio=0.99)
    assert blank.page.url == f"{demo.url}/graphql"
    assert [each.url for each in blank.requests if not each.url.startswith((demo.url, "data:"))] == []

    # Only GraphQL's worker knows that a field is wrong.
    blank.write("{ nonesuch }")
    expect(blank.editor.locator(".squiggly-error").first).to_be_attached()
    assert blank.complaints == []
    assert blank.sockets == []


def test_without_the_link_it_asks_for_a_token(blank, demo):
    blank.page.goto(f"{demo.url}/graphql#token=wrong")
    expect(blank.page.get_by_role("alert")).to_have_text("The token is unknown or revoked")

    blank.page.get_by_label("Token").fill(demo.token)
    blank.page.get_by_role("button", name="Sign in").click()
    blank.wait_until_ready()
    assert [each for each in blank.complaints if "401" not in each] == []


def test_the_page_and_its_workers_have_a_strict_policy(demo):
    for path in ("graphql", "graphiql/index.html", "graphiql/layout.worker.js"):
        header = httpx.get(f"{demo.url}/{path}", trust_env=False).headers["Content-Security-Policy"]
        policy = dict(each.split(" ", 1) for each in header.split("; "))

        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert policy["script-src"] == policy["worker-src"] == policy["connect-src"] == "'self'"
        assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "'unsafe-inline'", "data:"}


def test_the_policy_stops_inline_scripts_and_lets_the_pages_own_websocket_through(blank, demo):
    blank.page.goto(f"{demo.url}/graphql")
    breaches = blank.page.evaluate("""async () => {
      const breaches = [];
      addEventListener("securitypolicyviolation", (event) => breaches.push(event.effectiveDirective));
      const socket = new WebSocket(`ws://${location.host}/graphql`, "graphql-transport-ws");
      await new Promise((resolve) => (socket.onopen = socket.onerror = resolve));
      const breached = new Promise((resolve) => addEventListener("securitypolicyviolation", resolve));
      document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
      await breached;
      return breaches;
    }""")

    assert breaches == ["script-src-elem"]
    assert blank.page.evaluate("window.ran") is None


def test_a_subscription_hears_a_change_under_the_policy(blank, demo):
    with demo.client() as api:
        asset_id = api.edit("virtualAssetCreate", "asset { id }", input={"name": "watched"})["asset"]["id"]
        blank.page.goto(demo.link)
        blank.wait_until_ready()
        unchanged = api.query('{ assets(filter: {search: "DW.RAW.ORDERS"}) { nodes { id } } }')["assets"]["nodes"][0]
        watched = json.dumps([asset_id, unchanged["id"]])

        blank.run(f"subscription {{ lineageChanged(assetIds: {watched}, fireAtStart: true) {{ assetIds }} }}")
        expect(blank.json).to_contain_text(json.dumps(unchanged["id"]))
        api.edit("virtualAssetDelete", id=asset_id)

    expect(blank.json).not_to_contain_text(json.dumps(unchanged["id"]))
    expect(blank.json).to_contain_text(json.dumps(asset_id))
    assert blank.sockets == [f"{demo.url.replace('http', 'ws')}/graphql"]
    assert blank.complaints == []


def test_the_licences_of_the_bundled_packages_come_along(demo):
    licences = httpx.get(f"{demo.url}/graphiql/licences.txt", trust_env=False).text

    for package in ("graphiql", "monaco-editor", "@xyflow/react", "@dagrejs/dagre", "@dagrejs/graphlib", "graphql-ws"):
        assert f"\n{package} " in f"\n{licences}"
