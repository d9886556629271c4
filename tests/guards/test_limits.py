"""Each limit, just under and just over, with little memory. `python -m benchmarks.limits` has the two large ones."""

import json
import sys

import pytest

from lorewright import limits
from tests.support.chats import chat_file, message
from tests.support.models.model_server import says

if sys.platform != "linux":
    pytest.skip("The memory cap needs Linux.", allow_module_level=True)

from tests.support.hosting.limits import capped_service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with capped_service(tmp_path_factory.mktemp("capped"), 768) as service:
        yield service


def nested(depth):
    return json.loads('{"a":' * depth + "0" + "}" * depth)


def test_a_message_of_1_mb(api):
    text = "é " * (limits.MESSAGE_BYTES // 3) + "!"
    assert len(text.encode()) == limits.MESSAGE_BYTES
    api.put_chat([message(0), message(1, mes=text)])
    assert api.run("memory")["result"] and api.exported()[2]["mes"] == text
    assert api.refused("PUT", "/chats/tale", chat_file([message(0, mes=text + "!")])) == "message_too_large"
    assert (api.last_error["status"], api.chat()["message_count"]) == (413, 2)


def test_json_200_deep(api):
    line, entry = message(0, extra=nested(limits.JSON_DEPTH - 1)), {"uid": 0, "x": nested(limits.JSON_DEPTH - 3)}
    api.put_chat([line], world_info="Deep")
    api.send("PUT", "/books/Deep", {"entries": {"0": entry}})
    assert api.exported()[1] == line and api.entries()[0]["x"] == entry["x"]
    for view in (
        "/chats/tale/messages",
        "/books/Deep/entries",
        "/books/Deep/entries/0/revisions",
        "/books/Deep/changes",
    ):
        assert api.get(view)
    assert (
        api.refused("PUT", "/chats/tale", chat_file([message(0, extra=nested(limits.JSON_DEPTH))])) == "json_too_deep"
    )
    assert (
        api.refused("PUT", "/books/Deep", {"entries": {"0": {"x": nested(limits.JSON_DEPTH - 2)}}}) == "json_too_deep"
    )
    assert api.refused("PATCH", "/settings", nested(limits.JSON_DEPTH)) == "bad_settings"
    assert api.refused("PATCH", "/settings", nested(limits.JSON_DEPTH + 1)) == "json_too_deep"


def test_a_reply_of_8_mb(api, model):
    def of_size(size):
        opening = '{"title": "Long", "keywords": ["ferry"], "content": "'
        return says((opening + "word " * (size // 5))[: size - 2] + '"}')

    api.use(model, check_prompt_size=False)
    api.put_chat(20)
    model.answers(of_size(limits.REPLY_BYTES), of_size(limits.REPLY_BYTES + 1))
    api.run("memory", start=0, end=9)
    assert len(api.entries()[0]["content"]) > limits.REPLY_BYTES - 1000
    assert api.wait(api.submit("memory", start=10, end=19), "failed")["error"]["code"] == "reply_too_large"


def test_a_regex_of_2_seconds(api):
    def trial(length):
        return {"script": {"name": "Runaway", "find": "/(a+)+$/"}, "text": "a" * length + "!"}

    assert api.post("/regex-scripts/try", trial(16))["text"].endswith("a!")
    assert api.refused("POST", "/regex-scripts/try", trial(60)) == "regex_timeout"


def test_a_name_of_300_characters(api):
    name = "夜" * limits.NAME_LENGTH
    assert api.put_chat(10, name)["id"] == api.run("memory", name)["chat"] == name
    assert api.refused("PUT", f"/chats/{name}!", chat_file([message(0)])) == "bad_request"


def test_a_file_that_outgrows_the_memory_is_refused_and_the_service_goes_on(api):
    assert api.refused("PUT", "/books/Hollow", b"[" + b"[0]," * 12_000_000 + b"0]") == "out_of_memory"
    assert api.put_chat(3)["message_count"] == 3
