"""Version 0.1.0 hashed messages as they were saved. Its chats open with nothing stale, and no call is made.

That version wrote `markup.db`. Its chat has reasoning, status panels, macros and attachments, with memories, a tracker,
facts, both kinds of summary, hiding and automation. The last four of `markup-messages.json` were deleted before.
"""

import copy
import json
import sqlite3
from contextlib import closing

import pytest

from tests.compatibility.old_databases import copy_at_first_schema
from tests.compatibility.record import RELEASES
from tests.support.api import Api
from tests.support.chats import edit
from tests.support.extraction import held
from tests.support.furnished import fenced_service
from tests.support.hosting.service import OWNER_TOKEN
from tests.support.narration import summary
from tests.support.trackers import trackers

OLD_DATABASE = RELEASES / "0.1.0" / "markup.db"
MESSAGES = json.loads((RELEASES / "0.1.0" / "markup-messages.json").read_bytes())
AS_THE_EXTENSION_SENDS = copy.deepcopy(MESSAGES)
AS_THE_EXTENSION_SENDS[7]["extra"]["files"][0]["text"] = "The tide tables for the spring."
FACTS = ["Maren owns the ferry.", "Ivo owes the toll."]
MEMORY_OF_DELETED_MESSAGES = 3


@pytest.fixture
def upgraded(tmp_path, model, database_url):
    copy_at_first_schema(OLD_DATABASE, database_url, tmp_path)
    with fenced_service(tmp_path, model, database_url) as api:
        api.use(model)
        yield api


def assert_all_is_current(api):
    assert (api.stale(), api.gaps(), held(api)) == ([MEMORY_OF_DELETED_MESSAGES], [], FACTS)
    assert [api.get("/chats/tale/hiding")[way] for way in ("hide", "unhide")] == [[], []]
    assert (summary(api)["stale"], summary(api)["through"]) == (False, 29)
    assert [fold["stale"] for fold in api.items("/chats/tale/folds")] == [False]
    assert [(name, entry["disable"]) for name, entry in trackers(api).items()] == [("Cargo", False)]


def test_nothing_turns_stale_and_no_call_is_made(upgraded, model):
    assert (upgraded.stale(), held(upgraded)) == ([MEMORY_OF_DELETED_MESSAGES], FACTS)
    for lines in (
        AS_THE_EXTENSION_SENDS[:30],
        edit(AS_THE_EXTENSION_SENDS[:30], 4, MESSAGES[4]["mes"].replace("Line 4.", "*Line 4!*")),
    ):
        upgraded.put_chat(lines)
        upgraded.work()
        assert_all_is_current(upgraded)
    assert model.calls == []


def test_its_messages_are_read_as_story_text(upgraded):
    found = {word: upgraded.items("/chats/tale/search", q=word) for word in ("poison", "drizzle", "Georgia", "forged")}
    assert [word for word, hits in found.items() if hits] == ["forged"]


def test_a_message_that_it_deleted_is_recognised_when_it_returns(upgraded, model):
    upgraded.put_chat(MESSAGES)
    upgraded.work()
    assert (upgraded.stale(), upgraded.ranges()[-1], held(upgraded)) == ([], (30, 33), [*FACTS, "The heron has flown."])
    assert model.calls == []


def test_its_backup_is_restored_the_same_way(installation):
    assert installation.run("restore", str(OLD_DATABASE)).returncode == 0
    installation.up()
    (api := Api(installation.url, OWNER_TOKEN)).put_chat(AS_THE_EXTENSION_SENDS[:30])
    assert_all_is_current(api)


def test_its_messages_export_whole_and_are_known_when_they_are_sent_again(upgraded):
    with closing(sqlite3.connect(f"file:{OLD_DATABASE}?immutable=1", uri=True)) as old:
        rows = old.execute("SELECT data FROM messages WHERE position IS NOT NULL ORDER BY position")
        lines = [json.loads(data) for (data,) in rows]
    before = upgraded.chat()["revision"]
    with_unread_file = lines[7] | {"is_system": False}  # no memory can stand in for it, so it is unhidden
    assert upgraded.exported()[1:] == [*lines[:7], with_unread_file, *lines[8:]]
    assert upgraded.put_chat(lines)["revision"] == before
