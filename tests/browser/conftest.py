from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.browsers import Screen, launched
from tests.support.machines import until

expect.set_options(timeout=60_000)

_OWN = ("http://127.0.0.1:", "blob:http://127.0.0.1:")
_REPORT_BREACHES = """addEventListener("securitypolicyviolation", (event) => {
  throw new Error(`The page breached its ${event.violatedDirective} with ${event.blockedURI}`);
})"""


@pytest.fixture(scope="package")
def homes(tmp_path_factory):
    return cache(tmp_path_factory.mktemp)


@pytest.fixture(scope="package")
def browsers(homes):
    """Each starts at its first use. Playwright keeps an event loop running in this thread, so it must not
    outlast this folder's tests."""
    with sync_playwright() as playwright, ExitStack() as running:
        yield cache(lambda engine: running.enter_context(launched(playwright, engine, homes(engine))))


@pytest.fixture
def screen(request):
    return Screen(*getattr(request, "param", "chromium-desk").split("-"))


@pytest.fixture
def browser(browsers, screen):
    return browsers(screen.engine)


@pytest.fixture
def downloaded(homes, screen):
    """The file of that name that a button downloads. Playwright misses the event in Firefox."""

    def download(button, name):
        if screen.engine == "firefox":
            button.click()
            folder = homes(screen.engine)
            return until(lambda: (folder / name).exists() and (folder / name).read_bytes(), "the download")
        with button.page.expect_download() as started:
            button.click()
        assert started.value.suggested_filename == name
        return started.value.path().read_bytes()

    return download


@pytest.fixture
def visit(browser, screen, lab):
    """Opens a machine's page. The test fails on any script error, breach of policy or foreign request."""
    faults = []
    with browser.new_context(viewport=screen.viewport, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        context.add_init_script(_REPORT_BREACHES)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda r: r.url.startswith(_OWN) or faults.append(r.url))

        def open_page(machine):
            page = context.new_page()
            page.goto(machine.call("Open")["url"])
            expect(page.locator("#link")).to_have_text("Live")
            return page

        yield open_page
    assert not faults
