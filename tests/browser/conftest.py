import pytest

from tests.browser.support.chromium import chromium, new_page
from tests.browser.support.dashboard import Dashboard


@pytest.fixture(scope="session")
def embedded(embedded_process):
    """A browser talks to the real command."""
    return embedded_process


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A fresh page, on which any uncaught error fails the test."""
    with new_page(browser) as fresh:
        errors = []
        fresh.on("pageerror", lambda error: errors.append(error.stack))
        yield fresh
    assert not errors


@pytest.fixture
def dashboard(page, api, model):
    """Not signed in yet. Anything that its Content-Security-Policy refuses fails the test."""
    api.use(model, max_concurrency=1)
    refused = []
    page.on("console", lambda line: "Content Security Policy" in line.text and refused.append(line.text))
    yield Dashboard(page, api)
    assert not refused
