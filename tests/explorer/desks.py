"""Reviewers at the desk, in Chromium."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect

FEBRUARY = "2024-02"
expect.set_options(timeout=30_000)


class Reviewer:
    """One person's browser. `faults` gathers scripts' errors and requests to other machines."""

    def __init__(self, browser, address, office, name, width=1366):
        self.page = page = browser.new_page(viewport={"width": width, "height": 800})
        self.address, self.office, self.name = address, office, name
        self.faults = []
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on("request", self._note_request)

    def _note_request(self, request):
        if not request.url.startswith((self.address, "data:", "blob:")):
            self.faults.append(request.url)

    def open(self, period=FEBRUARY, **view):
        query = urlencode({"survey": self.office.survey.name, "period": period} | view)
        self.page.goto(f"{self.address}/?{query}")
        self.page.fill("#reviewer", self.name)
        self.page.locator("#reviewer").blur()
        expect(self.page.locator("#page")).not_to_have_text(re.compile(r"^\s*(Checking.*)?\s*$"))
        return self

    @property
    def view(self):
        return dict(parse_qsl(urlsplit(self.page.url).query))

    @property
    def queue(self):
        return self.page.eval_on_selector_all(
            "#queue [data-unit]", "rows => rows.map(row => row.dataset.unit)"
        )

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def is_on(self, unit):
        expect(self.page.locator("#unit")).to_have_attribute("data-unit", unit)
        assert self.view["unit"] == unit

    def field(self, column):
        return self.page.get_by_label(f"The right value of {column}")

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def follow(self, link):
        self.page.get_by_role("link", name=link).first.click()

    def decide(self, button, note="called them", **typed):
        for column, text in typed.items():
            self.field(column).fill(str(text))
        self.page.fill("#note", note)
        self.press(button)

    def type(self, *texts):
        """Type each text, and press Enter after it."""
        for text in texts:
            self.page.keyboard.type(text)
            self.page.keyboard.press("Enter")
