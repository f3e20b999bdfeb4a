import json

from playwright.sync_api import expect

from tests.graphiql.explorer import Explorer


def sign_in(page, text):
    page.get_by_label("Token").fill(text)
    page.get_by_role("button", name="Sign in").click()


def test_the_form_says_what_is_wrong_and_takes_a_token_however_it_is_pasted(blank, demo):
    page = blank.page
    page.goto(f"{demo.url}/graphql#token=wrong")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown or revoked")
    for text, problem in {f"{demo.url}/graphql": "This link holds no token", "…": "This is not a token"}.items():
        sign_in(page, text)
        expect(page.get_by_role("alert")).to_have_text(problem)

    for text in (f" {demo.token} ", demo.link, f"Bearer {demo.token}", f"authorization: bearer {demo.token}"):
        sign_in(page, text)
        page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_stale_link_keeps_the_good_token_and_signing_out_holds_for_every_browser_tab(blank, demo):
    blank.page.goto(demo.link)
    blank.wait_until_ready()
    second = Explorer(blank.page.context.new_page())
    second.page.goto(f"{demo.url}/graphql#token=stale")

    expect(second.page.get_by_text("still signed in")).to_contain_text("unknown or revoked")
    second.wait_until_ready()
    assert second.page.url == f"{demo.url}/graphql"

    blank.page.get_by_role("button", name="Sign out").click()
    expect(second.page.get_by_label("Token")).to_be_visible()
    expect(second.editor).to_be_hidden()


def stored(page):
    return page.evaluate("({ ...localStorage, ...sessionStorage })")


def test_a_token_in_the_headers_editor_is_used_but_never_stored(blank, demo):
    page = blank.page
    page.goto(demo.link)
    blank.wait_until_ready()
    blank.write_in("Headers", json.dumps({"Authorization": "Bearer borrowed"}))
    for name in ("Favourite", "Recent"):
        blank.run(f"query {name} {{ viewer {{ name }} }}")
        expect(blank.json).to_contain_text("unknown or revoked")
    page.get_by_label("Show History").click()
    page.get_by_role("listitem").filter(has_text="Favourite").first.hover()
    page.get_by_role("listitem").filter(has_text="Favourite").first.get_by_label("Add favorite").click()
    blank.editor.locator(".monaco-editor").click()
    page.keyboard.press("ControlOrMeta+s")
    page.get_by_placeholder("Collection name").fill("Mine")
    page.get_by_role("dialog").get_by_role("button", name="Save", exact=True).click()

    places = {"queries": "Recent", "favorites": "Favourite", "collections": "Recent", "tabState": "Recent"}
    for place, name in places.items():
        page.wait_for_function("([key, name]) => localStorage[key]?.includes(name)", arg=[f"graphiql:{place}", name])
    assert "borrowed" not in str(stored(page))

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "borrowed" not in str(stored(page))
    assert demo.token not in str(stored(page))


def test_headers_that_the_browser_already_holds_are_dropped_and_their_queries_kept(blank, demo):
    headers = json.dumps({"Authorization": "Bearer borrowed"})
    held = {
        "graphiql:headers": headers,
        "graphiql:queries": json.dumps({"queries": [{"query": "{ remapping }", "headers": headers}]}),
        "graphiql:favorites": "not JSON, but borrowed",
    }
    blank.page.goto(f"{demo.url}/graphql")
    blank.page.evaluate("held => Object.assign(localStorage, held)", held)
    blank.page.reload()

    expect(blank.page.get_by_label("Token")).to_be_visible()
    assert "borrowed" not in str(stored(blank.page))
    assert "remapping" in stored(blank.page)["graphiql:queries"]
