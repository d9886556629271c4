import pytest

from tests.browser.support.chromium import chromium, new_page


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
