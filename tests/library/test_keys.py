"""Providers' keys are encrypted at rest, and are never shown, exported or backed up."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import text

from cli.storage import open_database
from lorewright.config import Config
from lorewright.db.database import Database
from lorewright.db.keyring import SECRET_FILE
from lorewright.db.workspaces import DEFAULT_ID
from lorewright.library import profiles
from lorewright.llm import body_secrets
from lorewright.llm.profile import Profile
from tests.compatibility.old_databases import copy_at_first_schema
from tests.compatibility.record import RELEASES
from tests.support.hosting.stepping import stepping
from tests.support.models.embedding_server import EmbeddingServer
from tests.support.models.model_server import fails
from tests.support.waiting import wait_until

KEY, HEADER, IN_BODY, FOR_EMBEDDINGS = (f"planted-{what}" for what in ("key", "header", "body", "embeddings"))
BODY = {"top_k": 5, "route": {"via": "eu", "apiKey": IN_BODY}}
SHOWN_BODY = {"top_k": 5, "route": {"via": "eu", "apiKey": "[key]"}}
SECRETS = {"api_key": KEY, "extra_headers": {"x-gate": HEADER}}


def files_with_a_key(folder):
    return [file.name for file in folder.iterdir() if b"planted-" in file.read_bytes()]


def files_that_others_can_read(folder):
    return [file.name for file in folder.iterdir() if file.stat().st_mode & 0o077 and sys.platform != "win32"]


def keys_sent(call):
    return call.headers.get("authorization"), call.headers.get("x-gate"), call.body["route"].get("apiKey")


ALL_SENT = f"Bearer {KEY}", HEADER, IN_BODY


def test_a_key_is_in_no_data_file_and_every_data_file_is_private(installation, model):
    installation.up()
    api = installation.owner()
    api.use(model, **SECRETS, extra_body=BODY)
    api.send("PUT", "/embeddings", {"provider": "off", "api_key": FOR_EMBEDDINGS})
    api.put_chat(10)
    model.script = lambda call: fails(401, f"Unknown keys {IN_BODY} and {KEY}.")
    api.wait(api.submit("memory"), "failed")
    assert keys_sent(model.calls[-1]) == ALL_SENT
    assert installation.run("backup").returncode == 0

    names = {file.name for file in installation.data_dir.iterdir()}
    assert {"lorewright.db", "lorewright.db-wal", "service.json", SECRET_FILE} <= names
    assert files_with_a_key(installation.data_dir) == files_that_others_can_read(installation.data_dir) == []
    assert "planted-" not in installation.log


def test_the_keys_of_the_first_release_are_encrypted_by_the_upgrade_and_still_work(installation, model):
    folder = installation.data_dir
    folder.mkdir()
    (folder / "service.json").write_text("{}")
    shutil.copyfile(RELEASES / "0.1.0" / "lorewright.db", folder / "lorewright.db")
    with closing(EmbeddingServer()) as embedder:
        with closing(sqlite3.connect(folder / "lorewright.db")) as old, old:
            data = json.loads(old.execute("SELECT data FROM profiles").fetchone()[0])
            data |= {"base_url": model.url, "extra_body": BODY}
            old.execute("UPDATE profiles SET data = ?, secrets = ?", (json.dumps(data), json.dumps(SECRETS)))
            choice = {"provider": "ollama", "model": "any", "base_url": embedder.url, "keep_loaded": False}
            old.execute("INSERT INTO embedding_choices VALUES (1, ?, ?)", (json.dumps(choice), FOR_EMBEDDINGS))
        before = shutil.copyfile(folder / "lorewright.db", installation.folder / "before.db")

        installation.up()
        wait_until(lambda: "Lorewright is running" in installation.log)
        assert files_with_a_key(folder) == files_that_others_can_read(folder) == []
        api = installation.owner()
        assert api.get("/profiles/main")["extra_body"] == SHOWN_BODY
        api.put_chat(10, "new")
        api.run("memory", "new")
        assert keys_sent(model.calls[-1]) == ALL_SENT
        api.get("/chats/new/search", q="ferry")
        wait_until(lambda: embedder.keys)
        assert set(embedder.keys) == {f"Bearer {FOR_EMBEDDINGS}"}

        with closing(sqlite3.connect(folder / "lorewright.before-upgrade-from-0001.db")) as copy:
            assert copy.execute("SELECT name, secrets FROM profiles").fetchall() == [("main", None)]
            assert copy.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]

        assert installation.run("restore", before).returncode == 0
        assert files_with_a_key(folder) == files_that_others_can_read(folder) == []
        api.put_chat(10, "newer")
        api.run("memory", "newer")
        assert keys_sent(model.calls[-1]) == ALL_SENT


def test_plain_keys_are_encrypted_in_either_database(database_url, tmp_path):
    copy_at_first_schema(RELEASES / "0.1.0" / "markup.db", database_url, tmp_path)
    with closing(Database(database_url)) as database, database.writing() as session:
        session.execute(text("UPDATE profiles SET secrets = :secrets"), {"secrets": json.dumps(SECRETS)})
    with open_database(host(tmp_path, "a", database_url=database_url)) as database, database.read(DEFAULT_ID) as tx:
        assert profiles.get(tx, "main").secrets == SECRETS
        assert "planted-" not in profiles.row(tx, "main").secrets


def host(tmp_path, name, **settings):
    """The settings of a host that has a data folder of its own."""
    usual = {"database_url": f"sqlite:///{tmp_path / 'shared.db'}", "token": None, "secret_key": None}
    return Config(data_dir=tmp_path / name, **usual | settings)


def save_key_on(config):
    with open_database(config) as database, database.write(DEFAULT_ID) as tx:
        profiles.put(tx, "main", Profile(base_url="http://127.0.0.1:1", model="any", api_key=KEY))


def key_on(config):
    with open_database(config) as database, database.read(DEFAULT_ID) as tx:
        return profiles.get(tx, "main").key


def test_hosts_that_share_only_the_token_share_keys_and_the_token_can_change(tmp_path):
    save_key_on(host(tmp_path, "a", token="first"))
    assert key_on(host(tmp_path, "stranger", token="another")) == ""
    assert key_on(host(tmp_path, "a")) == KEY  # a command that is run without the token
    assert key_on(host(tmp_path, "b", token="first")) == KEY
    assert key_on(host(tmp_path, "b", token="second")) == KEY
    assert key_on(host(tmp_path, "stranger", token="first")) == ""
    assert key_on(host(tmp_path, "a", token="second")) == KEY


def test_a_secret_from_the_environment_replaces_the_others(tmp_path):
    save_key_on(host(tmp_path, "a", token="first"))
    assert key_on(host(tmp_path, "a", token="first", secret_key="chosen")) == KEY
    assert key_on(host(tmp_path, "a", token="first")) == ""
    assert key_on(host(tmp_path, "b", secret_key="chosen")) == KEY
    assert not (tmp_path / "b" / SECRET_FILE).exists()


def test_a_lost_secret_is_named_and_loses_nothing_else(tmp_path, model):
    with stepping(tmp_path) as api:
        api.use(model, api_key=KEY)
        api.put_chat(20)
        secret = api.engine.config.data_file(SECRET_FILE)
        hidden = secret.rename(tmp_path / "elsewhere")
        blocked = api.wait(api.submit("memory", start=0, end=9), "blocked")
        assert (blocked["error"]["code"], model.calls) == ("key_unreadable", [])
        assert api.post("/profiles/main/test")["problem"]["code"] == "key_unreadable"

        api.use(model, temperature=1)
        hidden.replace(secret)
        api.wait(api.act(blocked, "retry"))
        assert model.calls[-1].headers["authorization"] == f"Bearer {KEY}"

        secret.unlink()
        api.use(model, api_key="another")
        api.run("memory", start=10, end=19)
        assert model.calls[-1].headers["authorization"] == "Bearer another"


def test_a_key_in_the_extra_body_is_hidden_and_kept_until_the_address_changes(api, model):
    assert api.use(model, extra_body=BODY)["extra_body"] == SHOWN_BODY
    assert "planted-" not in api.request("GET", "/profiles").text + json.dumps(api.get("/export/profiles"))
    api.put_chat(20)
    api.use(model, extra_body=SHOWN_BODY | {"top_k": 7})
    api.run("memory", start=0, end=9)
    assert (model.calls[-1].body["top_k"], model.calls[-1].body["route"]) == (7, BODY["route"])

    moved = api.use(model, extra_body=SHOWN_BODY, base_url=f"{model.url}/elsewhere")
    api.run("memory", start=10, end=19)
    assert moved["extra_body"]["route"] == model.calls[-1].body["route"] == {"via": "eu"}


@pytest.mark.parametrize(
    "body",
    [
        *({name: "abc"} for name in ("api_key", "apikey", "X-API-Key", "accessToken", "client_secret", "password")),
        {"auth": {"user": "abc"}},
        {"custom_include_headers": "X-Gate: abc"},
        {"gate": ["sk-or-v1-abcdef"]},
        {"gate": "AIzaSyA1b2C3d4E5f6G7h8I9j0"},
        {"gate": "123e4567-e89b-12d3-a456-426614174000"},
        {"api_base": "https://ann:abc@models.test/v1"},
    ],
)
def test_a_key_is_recognised_by_its_name_or_its_shape(body):
    assert len(body_secrets.keys_in(body)) == 1
    assert body_secrets.unmasked(body_secrets.masked(body), body) == body != body_secrets.masked(body)


def test_ordinary_request_fields_are_no_keys():
    body = {
        "chat_template_kwargs": {"enable_thinking": False},
        "thinking": {"type": "disabled", "budget_tokens": 100},
        "models": ["meta-llama/llama-3.1-70b-instruct", "TheDrummer/Cydonia-24B-v4.1-GGUF"],
        "provider": {"order": ["deepinfra"], "sort": "price"},
        "banned_tokens": ["shiver"],
        "stop": ["</s>", "task-specific words"],
        "eos_token": "</s>",
        "prompt_cache_key": "tale",
        "keep_alive": "5m",
        "monkey": "Odo",
        "author": "Ann",
        "max_tokens": None,
    }
    assert body_secrets.masked(body) == body_secrets.unmasked(body, None) == body
