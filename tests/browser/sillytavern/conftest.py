"""One SillyTavern for the whole run, and one page for each file: both are slow to start."""

from contextlib import closing

import pytest

from tests.browser.support.chromium import DESKTOP, PATIENCE_MS
from tests.browser.support.extension import in_session
from tests.browser.support.tavern import Tab, Tavern


@pytest.fixture(scope="session")
def tavern(tmp_path_factory):
    """With the character Maren, and without the extension."""
    with closing(Tavern(tmp_path_factory.mktemp("tavern"))) as server:
        server.start().add_character()
        yield server


@pytest.fixture(scope="module")
def new_tab(browser, tavern):
    """Opens pages of one browser profile, on settings that no earlier file has touched."""
    tavern.reset_settings()
    tavern.model.reset()
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield lambda: Tab(context.new_page(), tavern).load()


@pytest.fixture(scope="module")
def tab(tavern, new_tab):
    """A page with the extension running, not yet paired."""
    tavern.link_extension()
    opened = new_tab()
    yield opened
    assert not opened.errors


@pytest.fixture
def paired_tab(tab, api):
    """The file's page, paired with this test's workspace without the clicks."""
    tab.tavern.model.reset()
    in_session(tab, "session.pair(arg)", f"{api.url}/#token={api.token}")
    return tab
