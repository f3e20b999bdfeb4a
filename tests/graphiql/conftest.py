import pytest
from playwright.sync_api import expect, sync_playwright

from tests.graphiql.explorer import Explorer
from tests.support.processes import server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Without a graphics card, Chromium would emulate one, at a much higher cost than drawing by itself.
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]
PATIENCE = 60_000
VIEWPORT = {"width": 1400, "height": 1000}

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def demo():
    with server("--demo") as running:
        yield running


@pytest.fixture(scope="package")
def api(demo):
    with demo.client() as client:
        yield client


# Playwright keeps an event loop running in this thread, which must be gone before other modules' tests start theirs.
@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET + NO_GPU)
        yield browser
        browser.close()


def new_explorer(browser):
    page = browser.new_context(viewport=VIEWPORT, permissions=["clipboard-read", "clipboard-write"]).new_page()
    page.set_default_timeout(PATIENCE)
    return Explorer(page)


@pytest.fixture
def blank(browser):
    """A browser that has never seen the page."""
    explorer = new_explorer(browser)
    yield explorer
    explorer.page.context.close()


@pytest.fixture(scope="module")
def shared_explorer(browser, demo):
    explorer = new_explorer(browser)
    explorer.page.goto(demo.link)
    explorer.wait_until_ready()
    return explorer


@pytest.fixture
def explorer(shared_explorer):
    """The page, signed in. It is slow to load, so a module's tests share one."""
    shared_explorer.page.set_viewport_size(VIEWPORT)
    shared_explorer.requests.clear()
    shared_explorer.complaints.clear()
    yield shared_explorer
    assert shared_explorer.complaints == []
