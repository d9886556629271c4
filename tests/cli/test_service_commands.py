import re
import socket

import pytest

from tests.support.api import Api
from tests.support.waiting import wait_until


def test_up_prints_its_addresses_and_a_pairing_link_whose_token_is_kept(installation):
    installation.settings["token"] = None
    process = installation.up(flower=True)
    link = wait_until(lambda: re.search(rf"{installation.url}/#token=(\S+)", installation.log))
    assert installation.flower_url in installation.log
    assert "already running" in installation.run("up", "--port", 0, "--no-flower").stderr

    process.terminate()
    process.wait(60)
    installation.up()
    assert Api(installation.url, link[1]).items("/chats") == []
    assert "Traceback" not in installation.log


@pytest.mark.parametrize("option", ["--port", "--flower-port"])
def test_a_taken_port_is_named_before_anything_is_created(installation, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = installation.run("up", "--port", 0, option, port)
    assert (done.returncode, installation.data_dir.exists()) == (1, False)
    assert f"Port {port} is already in use" in done.stderr and option in done.stderr


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        ("worker", {}, "LOREWRIGHT_BROKER_URL is not set"),
        ("migrate", {"lease_seconds": "soon"}, "LOREWRIGHT_LEASE_SECONDS"),
        ("migrate", {"database_url": "nonsense"}, "LOREWRIGHT_DATABASE_URL"),
        ("migrate", {"database_url": "sqlite:///no/such/folder.db"}, "unable to open"),
    ],
)
def test_a_bad_setting_is_named(installation, command, settings, words):
    installation.settings |= settings
    done = installation.run(command)
    assert done.returncode == 1
    assert words in done.stderr


@pytest.mark.slow
def test_a_token_opens_its_workspace_until_it_is_revoked(embedded):
    token = embedded.run("token", "create", "--workspace", "Ann").stdout.strip()
    ann = Api(embedded.url, token)
    ann.put_chat(3, "hers")
    assert embedded.owner().refused("GET", "/chats/hers") == "chat_not_found"
    listed = embedded.run("token", "list", "--workspace", "Ann").stdout
    assert "Ann" in listed and token not in listed

    assert embedded.run("token", "revoke", token).returncode == 0
    assert ann.refused("GET", "/chats") == "unauthorized"
