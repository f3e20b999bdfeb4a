import httpx
from playwright.sync_api import expect

from tests.graphiql.explorer import colour


def test_the_printed_link_runs_and_draws_a_lineage_query_with_no_internet(blank, demo):
    blank.page.goto(demo.link)
    blank.wait_until_ready()
    blank.page.keyboard.press("ControlOrMeta+Enter")

    expect(blank.json).to_contain_text('"id": "Asset:')
    expect(blank.json).to_be_in_viewport()
    expect(blank.box("Base")).to_be_in_viewport(ratio=0.99)
    assert blank.page.url == f"{demo.url}/graphql"
    assert [each.url for each in blank.requests if not each.url.startswith((demo.url, "data:"))] == []

    # Only GraphQL's worker knows that a field is wrong.
    blank.write("{ nonesuch }")
    expect(blank.editor.locator(".squiggly-error").first).to_be_attached()
    assert blank.complaints == []
    assert blank.sockets == []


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


def test_every_tab_can_be_reached_in_a_small_window(explorer):
    explorer.page.set_viewport_size({"width": 1024, "height": 720})
    expect(explorer.tab("Jobs")).to_be_in_viewport(ratio=0.99)

    for _ in range(4):
        explorer.new_tab()
    last = explorer.tab("<untitled>").last
    expect(last).to_be_in_viewport(ratio=0.9)
    expect(explorer.tab("Search")).not_to_be_in_viewport()

    last.hover()
    explorer.page.mouse.wheel(0, -2000)
    expect(explorer.tab("Search")).to_be_in_viewport(ratio=0.99)


def test_the_editor_s_sideways_scroll_stays_behind_with_its_tab(explorer):
    for name in ("First", "Second"):
        explorer.new_tab()
        explorer.write(f"query {name} {{ {'remapping ' * 30}}}")
    start = explorer.editor.get_by_text("query", exact=True)
    expect(start).not_to_be_in_viewport()

    explorer.tab("First").click()
    expect(explorer.editor).to_contain_text("First")
    expect(start).to_be_in_viewport(ratio=0.99)


def test_the_query_builder_s_values_can_be_read_in_both_themes(explorer):
    explorer.write('{ search(text: "rides") { totalCount } }')
    explorer.page.get_by_label("Show Query Builder").click()
    value = explorer.page.get_by_role("complementary", name="Query Builder").get_by_label("text", exact=True)
    expect(value).to_have_value("rides")

    for theme, sign in (("dark", 1), ("light", -1)):
        explorer.page.emulate_media(color_scheme=theme)
        expect(value).to_have_css("color-scheme", theme)
        paper, ink = (sum(colour(value, part)) / 3 for part in ("backgroundColor", "color"))
        assert sign * (ink - paper) > 150


def test_the_licences_of_the_bundled_packages_come_along(demo):
    licences = httpx.get(f"{demo.url}/graphiql/licences.txt", trust_env=False).text

    for package in ("graphiql", "monaco-editor", "@xyflow/react", "@dagrejs/dagre", "@dagrejs/graphlib", "graphql-ws"):
        assert f"\n{package} " in f"\n{licences}"
