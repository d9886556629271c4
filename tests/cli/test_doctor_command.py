import json
import sqlite3
import sys
from contextlib import closing

import pytest

from benchmarks.chaos.disk import Disk
from tests.support.chats import chat_file, story
from tests.support.hosting.programs import free_port
from tests.support.models.dialects import BY_NAME
from tests.support.models.provider_line import MEMORY


def codes(installation):
    done = installation.run("doctor", "--json")
    return done.returncode, {check["name"]: check["code"] for check in json.loads(done.stdout)["checks"]}


def test_the_profile_that_a_catch_up_made_is_checked_without_a_service(installation, model):
    gemini = BY_NAME["gemini"]
    model.answers(gemini.says(MEMORY), gemini.bad_key("none"))
    (installation.folder / "tale.jsonl").write_bytes(chat_file(story(4)))
    options = "--provider", "gemini", "--base-url", gemini.profile_at(model)["base_url"], "--model", "scripted"
    assert installation.run("catchup", "tale.jsonl", "--out", "book.json", *options).returncode == 0
    assert "They crossed" in (installation.folder / "book.json").read_text("utf-8")

    done = installation.run("doctor")
    assert done.returncode == 1
    for words in ("[not_running]", "[auth_failed]", "Fix: Enter a valid “API key”", "2 models: other, scripted."):
        assert words in done.stdout


def test_servers_that_are_down_are_named_and_their_passwords_are_not(installation):
    installation.settings |= {
        "database_url": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/tales",
        "broker_url": f"redis://:hunter2@127.0.0.1:{free_port()}/0",
    }
    done = installation.run("doctor")
    assert done.returncode == 1
    assert "[database_unavailable]" in done.stdout and "[broker_unreachable]" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_a_missing_worker_and_a_newer_schema_are_found_and_nothing_is_changed(installation, redis):
    installation.data_dir.mkdir()
    with closing(sqlite3.connect(installation.data_dir / "lorewright.db")) as database:
        database.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9')")
        installation.settings["broker_url"] = redis.url
        exit_code, found = codes(installation)
        assert (exit_code, found["workers"], found["migrations"]) == (1, "worker_missing", "database_too_new")
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == [("alembic_version",)]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a tmpfs")
def test_a_disk_with_little_room_is_found(installation):
    with closing(Disk(installation.data_dir, 20)) as disk:
        if not disk.mounted:
            pytest.skip("it needs the right to mount a tmpfs")
        exit_code, found = codes(installation)
        assert (exit_code, found["disk"]) == (1, "disk_low")
