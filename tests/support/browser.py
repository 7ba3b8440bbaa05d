"""The dashboard in the system's Chromium. A console error or a request to anywhere else fails the test."""

import json
import shutil
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest

from tests.support.client import unavailable
from tests.support.home import ScratchHome

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Served:
    """A running `ctxtoll serve`, known by the address that it printed."""

    def __init__(self, address, process=None):
        self.address, self.process = address, process
        self.origin, self.key = address.split("/#key=")
        self.port = int(self.origin.rpartition(":")[2])

    def request(self, path, method="GET", data=None, **headers):
        """The status and the body. It sends the key, unless given another `Authorization`."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"} | headers
        request = urllib.request.Request(self.origin + path, data, headers, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def json(self, path, method="GET"):
        status, body = self.request(f"/api/{path}", method)
        assert status == 200, body
        return json.loads(body)


@contextmanager
def dashboard(home, *arguments, env=None):
    with home.start("serve", "--port", 0, *arguments, env=env, encoding="utf-8") as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield Served(line.split()[-1], process)
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


@contextmanager
def chromium(home):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, env=home.env)
        yield browser
        browser.close()


def show(page, view):
    """Go to a view as a link would, and wait until all of it is drawn. Returns its text."""
    page.evaluate("view => { document.querySelector('main').ariaBusy = true; location.hash = '/' + view }", view)
    return drawn(page)


def drawn(page):
    page.wait_for_function(
        "() => document.querySelector('main').ariaBusy && !document.querySelector('[aria-busy=true]')"
    )
    return page.inner_text("main")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """For one module only: while Playwright runs, no other test could start an event loop."""
    if not CHROMIUM:
        unavailable("Chromium is not installed, so the dashboard cannot be opened. On Debian: apt-get install chromium")
    with chromium(ScratchHome(tmp_path_factory.mktemp("browser"))) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a server's printed address, or another. Messages in `page.faults` fail the test unless it clears them."""
    pages = []

    def open_page(served, address=None, **options):
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options).new_page()
        page.faults = faults = []
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        own = f"{served.origin}/", f"blob:{served.origin}/"
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        pages.append(page)
        page.goto(address or served.address)
        drawn(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert [fault for page in pages for fault in page.faults] == []
