"""GraphiQL as a user works it."""

from playwright.sync_api import expect

PASTE = """text => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


class Explorer:
    def __init__(self, page):
        self.page = page
        self.editor = page.get_by_label("Operation Editor")
        self.json = page.get_by_label("Result Window")
        self.picture = page.get_by_role("region", name="Picture")
        self.notes = self.picture.get_by_role("status")
        self.details = self.picture.get_by_label("Details", exact=True)
        self.titles = self.picture.locator(".box strong")
        self.status = page.locator(".graphiql-status-bar-conn")
        self.activity = page.get_by_label("Under way")
        self.search = page.get_by_role("complementary", name="Search")
        self.hits = self.search.get_by_role("listitem")
        self.requests, self.sockets, self.complaints = [], [], []
        page.context.on("request", lambda request: self.requests.append(request))
        page.on("websocket", lambda socket: self.sockets.append(socket))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        # Chromium reports each breach of the content security policy as an error.
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))

    def wait_until_ready(self):
        expect(self.editor).to_contain_text("query")
        expect(self.status).to_have_text("Connected")

    def tab(self, title):
        return self.page.locator(".graphiql-tabs").get_by_role("button", name=title, exact=True)

    def new_tab(self):
        self.page.get_by_label("New tab").click()

    def hit(self, text, title):
        """Searches, and gives the first hit of that title."""
        self.search.get_by_role("searchbox").fill(text)
        self.page.keyboard.press("Enter")
        return self.hits.filter(has=self.page.get_by_text(title, exact=True)).first

    def write(self, query):
        self.editor.locator(".monaco-editor").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.evaluate(PASTE, query)

    def write_in(self, tool, text):
        """Fills the Variables or the Headers editor."""
        if (opener := self.page.get_by_label("Show editor tools")).is_visible():
            opener.click()
        self.page.get_by_text(tool, exact=True).last.click()
        editor = self.page.locator(f'[data-uri$="{tool.lower()}.json"]')
        editor.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.evaluate(PASTE, text)

    def sent(self, text):
        """The requests whose body holds that text."""
        return [each for each in self.requests if text in (each.post_data or "")]

    def run(self, query=None):
        if query:
            self.write(query)
        self.page.get_by_role("button", name="Run operation").click()

    def draw(self, query, notes):
        """Runs it in a picture of its own, so that nothing is left of the one before."""
        self.run("{ viewer { role } }")
        expect(self.json).to_contain_text("ADMIN")
        self.run(query)
        expect(self.notes).to_contain_text(notes)

    def box(self, title):
        return self.picture.locator(".box").filter(has=self.page.get_by_text(title, exact=True))

    def click_box(self, title):
        self.box(title).locator(".box-text").click()

    def arrow(self, source, target):
        return self.picture.get_by_label(f"{source} to {target}", exact=True)

    def click_arrow(self, source, target):
        self.arrow(source, target).locator(".arrow-badge").click()

    def expand(self, title, direction):
        self.box(title).get_by_role("button", name=f"Expand {direction}").click()

    def expect_boxes(self, *titles):
        expect(self.titles).to_have_count(len(titles))
        assert sorted(self.titles.all_text_contents()) == sorted(titles)


def colour(element, of):
    return element.evaluate(
        """(element, of) => {
          const pen = new OffscreenCanvas(1, 1).getContext("2d");
          pen.fillStyle = getComputedStyle(element)[of];
          pen.fillRect(0, 0, 1, 1);
          return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }""",
        of,
    )
