"""Each text is stored once, and a long chat arrives in parts."""

import http.client
import json

import pytest
from sqlalchemy import func, select

from lorewright import limits
from lorewright.chats import chats
from lorewright.db import uploads
from lorewright.db.tables import MessageText, UploadPart
from lorewright.llm.tokens import estimate_tokens
from tests.support.chats import chat_file, edit, hide, message, story
from tests.support.furnished import fenced_service, neighbour_of

SWIPED = [
    line if line["is_user"] else line | {"swipes": [f"Never said {n}.", line["mes"]], "swipe_info": [{}, {}], "z": 1}
    for n, line in enumerate(story(10))
]


@pytest.fixture
def own(tmp_path, model, database_url):
    with fenced_service(tmp_path, model, database_url) as api:
        yield api


def stored(api, column):
    with api.engine.database.reading() as session:
        return list(session.scalars(select(column)))


def flags(api, chat="tale", **change):
    delta = {"base_revision": api.chat(chat)["revision"], "changes": [{"op": "flags", **change}]}
    return api.post(f"/chats/{chat}/sync", delta)


def test_branches_and_copies_share_texts_whatever_is_hidden_in_them(own):
    own.put_chat(SWIPED)
    own.post("/chats/tale/branches", {"id": "branch", "at": 7})
    own.put_chat(hide(SWIPED, {1, 2}), "copy")
    flags(own, "branch", start=0, end=5, hidden=True)
    assert len(stored(own, MessageText.id)) == 10
    assert own.exported()[1:] == SWIPED
    assert own.exported("branch")[1:] == hide(SWIPED[:8], range(6))
    assert own.exported("copy")[1:] == hide(SWIPED, {1, 2})


def test_a_text_goes_with_the_last_message_that_holds_it(own):
    def texts():
        return sorted(body["mes"][:6] for body in stored(own, MessageText.body))

    own.put_chat(SWIPED[:4])
    own.post("/chats/tale/branches", {"id": "branch", "at": 1})
    own.put_chat(edit(SWIPED[:3], 0, "Edited"))
    assert texts() == ["Edited", "Line 0", "Line 1", "Line 2"]
    own.send("DELETE", "/chats/tale")
    assert (texts(), own.exported("branch")[1:]) == (["Line 0", "Line 1"], SWIPED[:2])
    own.send("DELETE", "/chats/branch")
    assert texts() == []


def test_workspaces_share_no_text(own):
    own.put_chat(3)
    neighbour_of(own, "other").put_chat(3)
    assert len(stored(own, MessageText.id)) == 6


def test_an_export_keeps_the_order_of_fields_and_a_job_loads_no_swipes(own):
    own.put_chat(lines := hide(SWIPED, {2}))
    assert [list(line) for line in own.exported()[1:]] == [list(line) for line in lines]
    with own.engine.read(1) as tx:
        chat = chats.get(tx, "tale")
        messages = chats.messages(tx, chat)
        assert "Never said" not in json.dumps([each.data for each in messages])
        assert [each.position for each in messages if each.hidden] == [2]
        outlines = {each.position: (estimate_tokens(each.text), each.is_story, each.readable) for each in messages}
        assert chats.outlines(tx, chat) == outlines


def test_flags_hide_and_unhide_like_the_whole_messages(api):
    api.put_chat(SWIPED)
    flags(api, start=2, end=6, hidden=True)
    after = flags(api, start=5, end=6, hidden=False, unhidden=True)
    lines = hide(SWIPED, {2, 3, 4})
    lines[5:7] = [line | {"lorewright_unhidden": True} for line in lines[5:7]]
    assert api.exported()[1:] == lines
    assert api.put_chat(lines)["revision"] == after["revision"]
    delta = {"base_revision": after["revision"], "changes": [{"op": "flags", "start": 8, "end": 10, "hidden": True}]}
    assert api.refused("POST", "/chats/tale/sync", delta) == "resync_needed"


def send_parts(api, raw, size, upload="u1"):
    parts = [raw[start : start + size] for start in range(0, len(raw), size)]
    for number, part in reversed(list(enumerate(parts))):
        api.send("PUT", f"/uploads/{upload}/{number}", part)
    return {"upload": upload, "parts": len(parts)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_in_parts_is_read_like_a_whole_one(own, encoding):
    lines = [message(n, mes=f"Line {n}. Ünïcødé 🌊") for n in range(6)]
    header = {"chat_metadata": {"STMemoryBooks": {"highestMemoryProcessed": 4}}}
    raw = "\r\n".join(json.dumps(each, ensure_ascii=False) for each in [header, *lines]).encode(encoding)
    assert own.send("PUT", "/chats/tale", **send_parts(own, raw, 301))["highest_processed"] == 4
    own.post("/import", name="copy.jsonl", **send_parts(own, raw, 301))
    assert own.exported()[1:] == own.exported("copy")[1:] == lines
    assert stored(own, UploadPart.number) == []


def test_an_upload_needs_all_its_parts_from_its_own_workspace(own):
    sent = send_parts(own, chat_file(story(4)), 400)
    assert own.refused("PUT", "/chats/tale", **sent | {"parts": sent["parts"] + 1}) == "upload_incomplete"
    assert neighbour_of(own, "other").refused("PUT", "/chats/tale", **sent) == "upload_incomplete"
    assert own.send("PUT", "/chats/tale", **sent)["message_count"] == 4


def test_unfinished_uploads_are_limited_and_expire(own, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    for _ in range(2):
        own.send("PUT", "/uploads/first/0", b"x" * 60)
    assert own.refused("PUT", "/uploads/second/0", b"x" * 60) == "file_too_large"
    [sent_at] = stored(own, UploadPart.sent_at)
    for seconds, left in ((3599, 1), (3601, 0)):
        with own.engine.database.writing() as session:
            uploads.prune(session, sent_at + seconds)
        assert stored(own, func.count(UploadPart.number)) == [left]


def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(api, embedded, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.MB)
    connection = http.client.HTTPConnection("127.0.0.1", embedded.port)
    headers = {"authorization": f"Bearer {api.token}", "connection": "close"}
    connection.request("PUT", "/v1/chats/huge", b" " * 30 * limits.MB, headers)
    assert json.load(connection.getresponse())["error"]["code"] == "request_too_large"
