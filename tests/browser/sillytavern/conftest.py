"""One SillyTavern for the whole run, and one page for each file: both are slow to start."""

from contextlib import closing

import pytest

from tests.browser.support.chromium import DESKTOP, PATIENCE_MS
from tests.browser.support.extension import in_session, pass_over_the_offer
from tests.browser.support.tavern import Tab, Tavern
from tests.support.hosting.service import ForkingInstallation


@pytest.fixture(scope="session")
def tavern(tmp_path_factory):
    """With the character Maren, and without the extension."""
    with closing(Tavern(tmp_path_factory.mktemp("tavern"))) as server:
        server.start().add_character()
        yield server


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A file's own, for one that stops it."""
    with closing(ForkingInstallation(tmp_path_factory.mktemp("service"))) as installation:
        installation.up()
        yield installation
        assert "Traceback" not in installation.log, installation.log


@pytest.fixture(scope="module")
def new_tab(browser, tavern):
    """Opens pages of one browser profile, on a SillyTavern that holds nothing of an earlier file's."""
    tavern.reset()
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield lambda: Tab(context.new_page(), tavern).load()


@pytest.fixture(scope="module")
def files_tab(tavern, new_tab):
    """The page behind `tab`. A file overrides this to prepare what a page must find when it loads."""
    tavern.link_extension()
    return new_tab()


@pytest.fixture
def tab(files_tab, tavern, request):
    """A page with the extension running: not paired, with nothing open, and whatever the test before it did."""
    tavern.model.reset()
    failures = request.session.testsfailed
    yield files_tab
    errors, files_tab.errors = files_tab.errors, []
    if request.session.testsfailed > failures:  # it may have stopped anywhere, even in the middle of a reply
        files_tab.page.goto("about:blank")
        tavern.reset_settings()
        files_tab.load()
    in_session(files_tab, "session.unpair()")
    files_tab.tidy()
    assert not errors


@pytest.fixture
def paired_tab(api, tab):
    """Paired with this test's workspace without the clicks. A page that is loaded later is paired too."""
    in_session(tab, "session.pair(arg)", f"{api.url}/#token={api.token}")
    pass_over_the_offer(tab)
    tab.save_settings()
    return tab
