"""Real browsers: Chromium and Firefox, at a desk and on a phone, and an accessibility checker."""

import shlex
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

from tests.support.machines import PATH
from tests.support.needs import lacking, need

_SIZES = {"desk": {"width": 1440, "height": 900}, "phone": {"width": 360, "height": 740}}
_AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
# Neither browser can look up a name, so it reaches only the addresses that a test gives it.
_CHROMIUM = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-first-run",
    *(f"--disable-{what}" for what in ("background-networking", "component-update", "sync", "quic", "gpu")),
]
_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "ui.prefersReducedMotion": 1,
}
_VIOLATIONS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}"""


class Screen(NamedTuple):
    engine: str
    width: str

    @property
    def is_phone(self):
        return self.width == "phone"

    @property
    def viewport(self):
        return _SIZES[self.width]


def screens(*names):
    """Runs a test once on each screen, such as `firefox-phone`."""
    return pytest.mark.parametrize("screen", names, indirect=True)


paired = screens("chromium-desk", "firefox-phone")
crossed = screens("firefox-desk", "chromium-phone")
everywhere = screens("chromium-desk", "chromium-phone", "firefox-desk", "firefox-phone")


@contextmanager
def launched(playwright, engine, home, prefix=()):
    """The system's own browser. Playwright drives an unpatched Firefox through WebDriver BiDi."""
    environment = {"HOME": str(home), "PATH": PATH, "LANG": "C.UTF-8"}
    if engine == "chromium":
        options = {"executable_path": need("chromium"), "args": _CHROMIUM}
    else:
        options = {
            "executable_path": need("firefox-esr"),
            "channel": "moz-firefox",
            "firefox_user_prefs": _FIREFOX,
        }
    if prefix:
        (wrapper := home / "browser").write_text(
            f'#!/bin/sh\nexec {shlex.join([*prefix, options["executable_path"]])} "$@"\n'
        )
        wrapper.chmod(0o755)
        options["executable_path"] = wrapper
    with playwright[engine].launch(env=environment, downloads_path=home, **options) as browser:
        yield browser


@contextmanager
def chromium(home, prefix=()):
    with sync_playwright() as playwright, launched(playwright, "chromium", home, prefix) as browser:
        yield browser


@cache
def _axe():
    return _AXE.read_text() if _AXE.exists() else lacking("axe-core is not installed: see docs/testing.md")


def paint(page, scheme):
    """Firefox cannot be told to prefer a scheme. The page's `light-dark()` colours follow this."""
    page.evaluate("(scheme) => (document.documentElement.style.colorScheme = scheme)", scheme)


def barriers(page):
    """What axe-core finds serious in the page as it stands, in light and in dark."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {_axe()} }}")
    found = []
    for scheme in ("dark", "light"):
        paint(page, scheme)
        found += [f"{scheme}: {each}" for each in page.evaluate(_VIOLATIONS)]
    return found


def overflow(page):
    """By how many pixels the page would scroll sideways."""
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
