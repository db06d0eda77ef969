"""A Chromium page for tests of the pages that svmopt writes.

Use it with `from browser import tab  # noqa: F401`, then `tab.open(path)`.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest


@dataclass
class Tab:
    """A Playwright page, with everything that went wrong in it and every address that it asked for."""

    page: object
    errors: list = field(default_factory=list)
    network_requests: list = field(default_factory=list)

    def __post_init__(self):
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("requestfailed", lambda request: self.errors.append(f"could not load {request.url}"))
        self.page.on("request", self._note_request)

    def open(self, path):
        self.page.goto(Path(path).resolve().as_uri())
        return self.page

    def _note_message(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(("file:", "data:", "blob:", "about:")):
            self.network_requests.append(request.url)


@pytest.fixture
def tab():
    """An offline tab, so a request is recorded and goes nowhere. Skips where Chromium is not on PATH."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        context = browser.new_context(viewport={"width": 1200, "height": 900}, offline=True)
        context.set_default_timeout(120_000)
        yield Tab(context.new_page())
        browser.close()
