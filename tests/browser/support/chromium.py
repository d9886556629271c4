"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.hosting.programs import program

PATIENCE_MS = 60_000
DESKTOP = {"width": 1280, "height": 860}
PHONE = {"width": 390, "height": 844}


@contextmanager
def chromium():
    # The shell has no windows of its own to draw, which saves a second for each page.
    executable = shutil.which("chromium-headless-shell") or program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    flags = ["--disable-gpu"]  # without one, it would be emulated
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable, args=flags) as browser:
        yield browser


@contextmanager
def new_page(browser, **options):
    """A page with cookies and storage of its own. `options` are those of Playwright's `new_context`."""
    with browser.new_context(**{"viewport": DESKTOP, "reduced_motion": "reduce"} | options) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


def overflows(page):
    """Whether the page would have to be scrolled sideways."""
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
