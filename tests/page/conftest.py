import pytest
from playwright.sync_api import expect

from tests.page.visiting import chromium
from tests.support.needs import need

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Playwright keeps an event loop running in this thread, so it must not outlast the module."""
    with chromium(need("chromium"), tmp_path_factory.mktemp("browser")) as made:
        yield made


@pytest.fixture
def visit(browser, lab):
    """Opens a machine's page. The test fails on any script error, breach of policy or foreign request."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
        )
        context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))

        def open_page(machine):
            page = context.new_page()
            page.goto(machine.call("Open")["url"])
            expect(page.locator("#link")).to_have_text("Live")
            return page

        yield open_page
    assert not faults
