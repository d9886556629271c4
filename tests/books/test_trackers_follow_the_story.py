"""A tracker follows deletions, swipes, edits and branches, and an edit from an outdated editor loses nothing."""

import re

import pytest

from lorewright.books.comparison import merge_text
from tests.support.chats import edit, message, story
from tests.support.models.model_server import fails, says
from tests.support.narration import tagged
from tests.support.summaries import approve
from tests.support.trackers import define, ranges_read

DEATH = "Line 25. NOTE Ivo is dead."
TALE = edit(edit(story(30), 3, "Line 3. NOTE Ivo owes a coin."), 25, DEATH)
FIRST = "Ivo owes a coin.\nRead to 9."
SECOND = f"{FIRST}\nRead to 19."
THIRD = f"{SECOND}\nIvo is dead.\nRead to 29."


def keeps_notes(call):
    notes = re.findall(r"NOTE (.*)", tagged(call, "scene"))
    return says("\n".join(filter(None, [tagged(call, "tracker"), *notes, f"Read to {call.lines[-1]}."])))


@pytest.fixture(params=["Saga"])
def book(request, api, model):
    """The book of a tracker that has read `TALE` in three runs."""
    api.use(model)
    model.script = keeps_notes
    for name in ("Saga", "Campaign"):
        api.send("PUT", f"/books/{name}", {"entries": {}})
    define(api, book=None if request.param == "Saga" else request.param)
    for count in (10, 20, 30):
        sync(api, TALE[:count])
        track(api)
    return request.param


in_either_book = pytest.mark.parametrize("book", ["Saga", "Campaign"], indirect=True)


def sync(api, messages, chat="tale"):
    api.put_chat(messages, chat, force=True, world_info="Saga")


def track(api, chat="tale"):
    return api.run("side_prompt", chat, prompt="cargo")


def listed(api, chat="tale"):
    return next(item for item in api.items(f"/chats/{chat}/trackers") if item["prompt"] == "cargo")


def path(api, chat="tale"):
    return "/books/{book}/entries/{uid}".format(**listed(api, chat))


def state(api, chat="tale"):
    """The tracker's text, its checkpoint, and whether it is stale."""
    entry = api.get(path(api, chat))
    return entry["entry"]["content"], listed(api, chat)["checkpoint"], entry["stale"] is not None


def type_in(api, **fields):
    api.send("PATCH", path(api), {"entry": fields})


def regenerate(api, chat="tale"):
    found = listed(api, chat)
    job = api.wait(api.submit("regeneration", chat, uid=found["uid"], book=found["book"]), "needs_review")
    approve(api, job)


@in_either_book
def test_deleting_messages_takes_it_back_and_their_return_brings_it_forward(api, model, book):
    for count, expected in ((24, (SECOND, 19)), (15, (FIRST, 9)), (20, (SECOND, 19)), (30, (THIRD, 29))):
        sync(api, TALE[:count])
        assert state(api) == (*expected, False)
        type_in(api, key=[str(count)])
    sync(api, TALE[:29])
    sync(api, TALE)
    assert (api.get(path(api))["entry"]["key"], len(model.calls)) == (["30"], 3)

    sync(api, TALE[:24])
    track(api)
    assert ranges_read(model)[-1] == (20, 23)
    assert state(api) == (f"{SECOND}\nRead to 23.", 23, False)


def test_with_no_revision_left_it_leaves_the_prompt(api, book):
    sync(api, TALE[:3])
    assert (api.get(path(api))["in_use"], listed(api)["checkpoint"]) == (False, None)
    sync(api, TALE)
    assert (api.get(path(api))["in_use"], state(api)) == (True, (THIRD, 29, False))

    sync(api, TALE[:3])
    job = track(api)
    assert (api.get(path(api))["in_use"], state(api)) == (True, ("Read to 2.", 2, False))
    api.act(job, "undo")
    assert not api.get(path(api))["in_use"]


def test_a_rewind_in_the_middle_of_a_backlog_leaves_no_message_unread(api, model, book):
    longer = [*TALE, *story(210, 30)]
    sync(api, longer)
    model.script = lambda call: fails(401) if call.first == 230 else keeps_notes(call)
    job = api.wait(api.submit("side_prompt", prompt="cargo"), "failed")
    sync(api, longer[:220] + longer[230:])
    model.script = keeps_notes
    api.act(job, "retry")
    api.wait(job)
    assert ranges_read(model)[-1] == (30, 239)


def test_a_rewind_can_be_undone(api, book):
    sync(api, TALE[:24])
    rewound, before, *_ = api.items(f"{path(api)}/revisions")
    assert rewound["action"] == "rewound"
    api.post(f"{path(api)}/restore", {"revision": before["revision"]})
    sync(api, edit(TALE[:24], 1))
    assert state(api) == (THIRD, 23, True)


def test_typed_text_is_kept_and_marked(api, book):
    type_in(api, content=f"{THIRD}\nMine.")
    sync(api, [*TALE, *story(5, 30)])
    track(api)
    sync(api, TALE[:20])
    assert state(api) == (f"{THIRD}\nMine.", 19, True)
    sync(api, [*TALE[:20], *story(2, 50)])
    track(api)
    assert state(api) == (f"{THIRD}\nMine.\nRead to 51.", 21, True)


def test_a_draft_that_the_user_edited_counts_as_typed(api, book):
    sync(api, [*TALE, message(30)])
    job = api.wait(api.submit("side_prompt", prompt="cargo", review=True), "needs_review")
    approve(api, job, content=f"{THIRD}\nMine.")
    sync(api, TALE)
    assert state(api) == (f"{THIRD}\nMine.", 29, True)


def test_a_locked_tracker_is_only_marked(api, book):
    api.send("PATCH", path(api), {"locked": True})
    sync(api, TALE[:24])
    assert state(api) == (THIRD, 23, True)


def test_a_swipe_takes_it_back_and_starts_no_call(api, model, book):
    define(api, interval=1)
    reply = message(30, mes="Line 30. NOTE The ferry sinks.")
    sync(api, [*TALE, reply])
    api.wait_until_idle()
    sync(api, [*TALE, reply | {"mes": "Line 30. All is calm.", "swipes": [reply["mes"], "Line 30. All is calm."]}])
    api.wait_until_idle()
    assert state(api) == (THIRD, 29, False)
    sync(api, [*TALE, reply])
    api.wait_until_idle()
    assert (state(api), len(model.calls)) == ((f"{THIRD}\nThe ferry sinks.\nRead to 30.", 30, False), 4)


@pytest.mark.parametrize(
    "changed", [edit(TALE, 3, "Line 3. Nobody owes."), TALE[:3] + TALE[4:]], ids=["edit", "delete"]
)
def test_a_change_far_back_marks_it_until_regenerating_mends_it(api, model, book, changed):
    sync(api, changed)
    assert (state(api), api.stale()) == ((THIRD, len(changed) - 1, True), [0])
    sync(api, TALE)
    assert api.stale() == []

    longer = [*changed, *story(2, 30)]
    sync(api, longer)
    track(api)
    type_in(api, content=f"{state(api)[0]}\nMine.")
    assert api.stale() == [0]
    assert api.preflight("regeneration", uid=0)["estimate"]["calls"] == 2
    regenerate(api)
    assert state(api) == ("Ivo is dead.\nRead to 29.\nRead to 31.\nMine.", len(longer) - 1, False)

    regenerate(api)
    assert "coin" not in state(api)[0]
    sync(api, edit(longer, 22, "Line 22. NOTE It rains."))
    regenerate(api)
    assert "It rains." in state(api)[0] and "coin" not in state(api)[0]


def test_the_mark_outlasts_a_run_that_reads_the_edited_message_until_it_is_confirmed(api, model, book):
    changed = [*edit(TALE, 25, "Line 25. Ivo sleeps."), message(30)]
    sync(api, changed)
    track(api)
    assert (ranges_read(model)[-1], api.stale()) == ((25, 30), [0])
    api.post(f"{path(api)}/confirm")
    sync(api, [*changed, message(31)])
    track(api)
    assert api.stale() == []
    sync(api, edit([*changed, message(31)], 25, "Line 25. Ivo sails."))
    assert api.stale() == [0]


def test_what_another_chat_added_is_never_taken_back(api, book):
    other = edit(story(4, 100), 1, "Line 101. NOTE Odo is rich.")
    sync(api, other, "other")
    track(api, "other")
    sync(api, other[:2], "other")
    assert (state(api), listed(api, "other")["checkpoint"]) == ((THIRD, 29, False), None)

    sync(api, other, "other")
    sync(api, TALE[:20])
    assert (state(api), api.stale()) == ((f"{THIRD}\nOdo is rich.\nRead to 103.", 19, True), [0])
    regenerate(api, "other")
    assert state(api) == (f"{SECOND}\nOdo is rich.\nRead to 103.", 19, False)


@in_either_book
def test_a_branch_gets_it_as_of_the_fork_and_leaves_the_parent_alone(api, model, book):
    api.post("/chats/tale/branches", {"id": "twig", "at": 24})
    assert state(api, "twig") == (SECOND, 19, False)
    assert listed(api, "twig")["book"] == api.chat("twig")["book"]
    track(api, "twig")
    assert ranges_read(model)[-1] == (20, 24)
    api.put_chat(TALE[:15], "twig")
    assert (state(api, "twig"), state(api)) == ((FIRST, 9, False), (THIRD, 29, False))

    api.post("/chats/tale/branches", {"id": "early", "at": 4})
    track(api, "early")
    assert (state(api, "early")[1], state(api)) == (4, (THIRD, 29, False))


@in_either_book
def test_a_branch_that_shares_the_tracker_never_takes_the_parents_text_back(api, book):
    api.configure(copy_books_on_branch=False)
    api.post("/chats/tale/branches", {"id": "twig", "at": 29})
    assert state(api, "twig") == (THIRD, 29, False)
    api.put_chat(TALE[:25], "twig")
    assert (state(api), api.stale("twig")) == ((THIRD, 29, False), [0])
    sync(api, TALE[:25])
    assert state(api) == state(api, "twig") == (SECOND, 19, False)


class TestAnEditorThatMissedAnUpdate:
    @pytest.fixture
    def push(self, api, book):
        """Pushes a text from an editor that was opened after the second run."""
        opened = api.items(f"{path(api)}/revisions")[1]

        def push(content):
            change = {"uid": 0, "base_revision": opened["revision"], "entry": opened["entry"] | {"content": content}}
            return api.post("/books/Saga/changes", {"changes": [change]})["conflicts"]

        return push

    def test_both_changes_are_kept_as_the_user_goes_on_typing(self, api, push):
        assert push(SECOND.replace("a coin", "a bo")) == []
        push(SECOND.replace("a coin", "a boat"))
        assert state(api) == (THIRD.replace("a coin", "a boat"), 29, False)

    def test_the_users_text_wins_a_clash_and_the_messages_are_read_again(self, api, model, push):
        sync(api, [*TALE, message(30)])
        model.script = lambda call: says(THIRD.replace("a coin", "nothing"))
        track(api)
        mine = SECOND.replace("a coin", "a boat")
        assert (push(mine), state(api)) == ([0], (mine, 19, False))
        assert api.get(path(api))["entry"]["STMB_tracker_lastMsgId"] == 19
        track(api)
        assert (ranges_read(model)[-1], tagged(model.calls[-1], "tracker")) == ((20, 30), mine)


@pytest.mark.parametrize(
    ("ours", "users", "merged"),
    [
        ("A. B2. C.", "A. B. C2.", "A. B2. C2."),
        ("A. B. C.\nD.", "A. B. C.\nE.", "A. B. C.\nD.\nE."),
        ("A. B2. C.", "A. B2. C.", "A. B2. C."),
        ("A. C.", "A. B. C. D.", "A. C. D."),
        ("A. B2. C.", "A. B3. C.", None),
        ("A. C.", "A. B3. C.", None),
    ],
)
def test_texts_merge_unless_both_sides_changed_the_same_sentence(ours, users, merged):
    assert merge_text("A. B. C.", ours, users) == merged
