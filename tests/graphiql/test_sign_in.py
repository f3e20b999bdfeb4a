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
