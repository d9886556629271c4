"""SillyTavern with user accounts after `lorewright setup`: the plugin runs the service and pairs each account."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import closing, contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, new_page
from tests.browser.support.extension import eventually, saved_ranges, settings
from tests.browser.support.tavern import StockTavern, Tab
from tests.support.chats import chat_file, story
from tests.support.hosting.programs import accepts
from tests.support.hosting.service import ForkingInstallation
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(400)

PLUGIN = "/api/plugins/lorewright"
PASSWORD = "sesame"
SCRIPT = "public/scripts/extensions/third-party/lorewright/web/sillytavern/index.js"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Only the data directory and the port. SillyTavern starts the process."""
    with closing(ForkingInstallation(tmp_path_factory.mktemp("память и") / "more")) as installation:
        yield installation


@pytest.fixture(scope="module")
def tavern(tmp_path_factory, service):
    with closing(StockTavern(tmp_path_factory.mktemp("accounts") / "Silly Tävern 酒場")) as server:
        assert service.run("setup", server.folder, "--yes", "--port", service.port).returncode == 0
        (server.folder / SCRIPT).write_text("throw new Error('an earlier version');")
        server.start(enableUserAccounts=True)
        server.post("/api/users/login", handle="default-user")
        server.add_character()
        yield server


@contextmanager
def new_account(tavern, handle):
    tavern.post("/api/users/create", handle=handle, name=handle, password=PASSWORD)
    with httpx.Client(base_url=tavern.url, timeout=60, trust_env=False) as http:
        http.headers["x-csrf-token"] = http.get("/csrf-token").json()["token"]
        http.post("/api/users/login", json={"handle": handle, "password": PASSWORD}).raise_for_status()
        yield http


def chats_of(http):
    return [chat["id"] for chat in http.get(f"{PLUGIN}/v1/chats").raise_for_status().json()["items"]]


def instance(tavern):
    """Which run of the service the plugin reaches, if any."""
    return tavern.http.get(f"{PLUGIN}/healthz").json().get("instance")


def supervised_process(tavern):
    listing = subprocess.run(["ps", "-A", "-ww", "-o", "ppid=,pid=,args="], capture_output=True, text=True).stdout
    (pid,) = re.findall(rf"(?m)^\s*{tavern.process.pid}\s+(\d+) .* supervised ", listing)
    return int(pid)


def test_each_account_has_its_own_workspace_and_no_token_lies_in_sillytavern(tavern, service):
    with new_account(tavern, "ada") as ada:
        for http, name in ((tavern.http, "owners"), (ada, "adas")):
            sent = {"content": chat_file(story(2)), "headers": {"content-type": "application/octet-stream"}}
            http.put(f"{PLUGIN}/v1/chats/{name}", **sent).raise_for_status()
        assert (chats_of(tavern.http), chats_of(ada)) == (["owners"], ["adas"])
        tokens = [http.post(f"{PLUGIN}/dashboard").json()["token"] for http in (tavern.http, ada)]
        assert ada.get(f"{PLUGIN}/v1/chats", headers={"x-csrf-token": "stale"}).status_code == 403
    assert httpx.get(f"{tavern.url}{PLUGIN}/v1/chats", trust_env=False).status_code == 403
    owner = service.owner()
    with owner.http:
        assert owner.chat("owners")["message_count"] == 2
        assert (
            owner.request("GET", "/chats/owners", headers={"authorization": f"Bearer {tokens[1]}"}).status_code == 404
        )

    secrets = [secret.encode() for secret in (*tokens, owner.token)]
    files = (file for file in tavern.folder.rglob("*") if file.is_file())
    assert not [file for file in files if any(map(file.read_bytes().__contains__, secrets))]

    tavern.post("/api/users/delete", handle="ada", purge=True)
    with new_account(tavern, "ada") as namesake:
        assert chats_of(namesake) == []


def test_a_phone_pairs_by_itself_and_gets_memories_though_its_account_has_a_password(browser, tavern):
    with new_account(tavern, "bea") as bea, new_page(browser, viewport=PHONE) as page:
        home = tavern.user_folder.with_name("bea")
        for name in ("settings.json", "characters/Maren.png"):
            shutil.copy(tavern.user_folder / name, home / name)
        shutil.copytree((tavern.folder / SCRIPT).parents[2], home / "extensions" / "also-installed-by-url")
        page.context.add_cookies([{"name": k, "value": v, "url": tavern.url} for k, v in bea.cookies.items()])
        asked = set()
        page.on("request", lambda request: request.url.startswith("http") and asked.add(httpx.URL(request.url).port))
        owners, tavern.http = tavern.http, bea
        try:
            tab = Tab(page, tavern).load()
            with settings(tab) as block:
                expect(block.locator(".lw-connection")).to_contain_text("Connected")
                block.get_by_role("button", name="Unpair").click()
                page.locator(".lw-dialog").get_by_role("button", name="Unpair").click()
                block.get_by_role("button", name="Connect", exact=True).click()
                expect(block.locator(".lw-connection")).to_contain_text("Connected")
            tavern.write_chat("phoned", story(4))
            tab.open_chat("phoned")
            (chat,) = wait_until(lambda: tab.evaluate("true") and chats_of(bea))
            wait_until(lambda: bea.get(f"{PLUGIN}/v1/chats/{chat}").json()["message_count"] == 4)
            tab.run("/lw-catchup interval=10")
            eventually(lambda: saved_ranges(tavern, "phoned"), [(0, 3)])
            tab.save_settings()
        finally:
            tavern.http = owners
        assert (
            json.loads((home / "settings.json").read_bytes())["extension_settings"]["lorewright"]["pairing"]["token"]
            == ""
        )
        assert asked == {tavern.port}
        assert not tab.errors


@pytest.mark.skipif(os.name == "nt", reason="It finds the process with ps")
def test_it_is_restarted_shares_a_running_one_and_ends_with_sillytavern(tavern, service):
    first = wait_until(lambda: instance(tavern))
    os.kill(supervised_process(tavern), signal.SIGKILL)
    wait_until(lambda: instance(tavern) not in (first, None), what=lambda: tavern.log)
    tavern.process.terminate()
    tavern.process.wait()
    assert not accepts(service.port)

    by_hand = service.up()
    tavern.start()
    assert instance(tavern) == httpx.get(f"{service.url}/healthz", trust_env=False).json()["instance"]
    shared = instance(tavern)
    by_hand.terminate()
    wait_until(lambda: instance(tavern) not in (shared, None), what=lambda: tavern.log)
    assert tavern.http.get(f"{PLUGIN}/v1/settings").is_success

    tavern.process.kill()
    wait_until(lambda: not accepts(service.port))
    assert "Traceback" not in tavern.log
