"""The relay plugin, installed in a SillyTavern that also asks for basic authentication."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import new_page
from tests.browser.support.extension import begin, eventually, in_session, pair, saved_ranges, submit
from tests.browser.support.tavern import PACKAGE, Tab, Tavern
from tests.support.api import Api, segment
from tests.support.chats import chat_file, story
from tests.support.hosting.programs import free_port
from tests.support.hosting.service import ROOT, ForkingInstallation

pytestmark = pytest.mark.timeout(400)

RELAY = "/api/plugins/lorewright"
DOOR = {"username": "door", "password": "sesame"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(ForkingInstallation(tmp_path_factory.mktemp("relayed"))) as installation:
        installation.up()
        yield installation


@pytest.fixture(scope="module")
def tavern(tmp_path_factory, service):
    config = {"enableServerPlugins": True, "lorewright": {"url": service.url}}
    with closing(Tavern(tmp_path_factory.mktemp("relay"), basic_auth=DOOR, **config)) as server:
        shutil.copytree(ROOT / "web" / "plugin", PACKAGE / "plugins" / "lorewright", dirs_exist_ok=True)
        server.start().add_character()
        yield server


@pytest.fixture
def api(service):
    client = service.new_workspace()
    with client.http:
        yield client


def relayed(tavern, token, method, path, headers=None, **request):
    return tavern.http.request(
        method, RELAY + path, headers={"x-lorewright-token": token, **(headers or {})}, **request
    )


def test_files_names_queries_and_etags_pass_unchanged(tavern, api):
    name = "50% of a/b? ☂"
    assert relayed(tavern, api.token, "PUT", f"/v1/chats/{segment(name)}", content=chat_file(story(3))).is_success
    assert api.chat(name)["message_count"] == 3
    exported = relayed(tavern, api.token, "GET", f"/v1/chats/{segment(name)}/export")
    assert exported.content == api.request("GET", f"/chats/{segment(name)}/export").content

    request = {"kind": "memory", "chat": name}
    once = [relayed(tavern, api.token, "POST", "/v1/jobs", {"idempotency-key": "k"}, json=request) for _ in range(2)]
    assert once[0].json()["id"] == once[1].json()["id"]
    api.wait_until_idle()
    assert relayed(tavern, api.token, "GET", "/v1/jobs?state=failed").json()["items"] == []
    etag = relayed(tavern, api.token, "GET", "/v1/jobs").headers["etag"]
    assert relayed(tavern, api.token, "GET", "/v1/jobs", {"if-none-match": etag}).status_code == 304


def test_it_opens_nothing_but_the_api_and_only_to_a_token(tavern, api):
    assert relayed(tavern, "", "GET", "/healthz").json()["status"] == "ok"
    refused = relayed(tavern, "wrong", "GET", "/v1/jobs")
    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "unauthorized")
    for path in ("/docs", "/v1/%2e%2e/docs"):
        assert relayed(tavern, api.token, "GET", path).status_code == 404


def test_a_page_that_cannot_reach_the_service_works_through_it(browser, tavern, api):
    tavern.link_extension()
    api.use(tavern.model)
    as_on_a_phone = Api(f"http://127.0.0.1:{free_port()}", api.token)
    with new_page(browser, http_credentials=DOOR) as page, as_on_a_phone.http:
        tab = Tab(page, tavern).load()
        pair(tab, as_on_a_phone)
        assert in_session(tab, "session.route.relayed")
        begin(tab, "relayed", 4)
        submit(tab, "memory")
        eventually(lambda: saved_ranges(tavern, "relayed"), [(0, 3)])
        expect(tab.message(3).locator(".lw-divider")).to_be_visible()
        assert not tab.errors


def test_a_stopped_service_is_named(tavern, service, api):
    service.close()
    try:
        answer = relayed(tavern, api.token, "GET", "/v1/jobs")
        assert (answer.status_code, answer.json()["error"]["code"]) == (502, "unreachable")
        assert service.url in answer.json()["error"]["message"]
    finally:
        service.up()
