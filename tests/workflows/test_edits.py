"""An edit costs what it changes."""

import pytest

from lorewright.living import tiers
from tests.support.chats import edit, story
from tests.support.extraction import extractions, facts, finds, held, notes_of, read_all, saying
from tests.support.models.model_server import says
from tests.support.trackers import define, trackers

TEXTS = [
    "Maren hides the ledger under the hearthstone.",
    "Pell mends a fish-hook.",
    "Maren admits that Pell lied about the toll.",
    "Pell has a daughter in Saltby.",
    "The tide turns.",
    "We wait.",
    "Maren moves the ledger into her greatcoat.",
    "Pell sleeps.",
    "The lamp is lit.",
    "We row on.",
]
FINDINGS = {
    "hearthstone": {"long_term": ["The ledger lies under the hearthstone."]},
    "floorboard": {"long_term": ["The ledger lies beneath a loose floorboard."]},
    "mends": {"long_term": [{"text": "Pell mends hooks.", "entities": ["Pell"]}]},
    "lied": {"long_term": ["Pell lied about the toll."]},
    "died": {"long_term": ["Pell died over the toll."]},
    "daughter": {"long_term": ["Pell has a daughter in Saltby."]},
    "greatcoat": {"long_term": [{"text": "The ledger is in Maren's greatcoat.", "replaces": ["ledger"]}]},
}
HELD = [
    "Pell mends hooks.",
    "Pell lied about the toll.",
    "Pell has a daughter in Saltby.",
    "The ledger is in Maren's greatcoat.",
]


@pytest.fixture
def played(api, model):
    """A remembered, extracted and hidden chat with automation on. Returns its messages as SillyTavern has them."""
    api.use(model)
    api.put_chat(saying(*TEXTS))
    api.configure(auto_hide={"mode": "all", "leave_visible": 0}, living={"window": 5})
    model.script = lambda call: says('{"title": "Pell", "content": "Pell rows with Ivo.", "keywords": ["Pell"]}')
    api.run("memory", start=0, end=7)
    model.script = finds(FINDINGS)
    read_all(api, start=0)
    lines = api.exported()[1:]
    api.put_chat(lines)
    api.configure(living={"enabled": True, "frequency": "high"})
    model.calls.clear()
    assert held(api) == HELD
    return lines


def told(api, **request):
    return "\n".join(block["text"] for block in api.post("/chats/tale/context", request)["blocks"])


def assert_untouched(api, model):
    api.wait_until_idle()
    assert (api.stale(), api.gaps(), api.get("/chats/tale/hiding")["unhide"], model.calls) == ([], [], [], [])
    assert held(api) == HELD
    assert all(fact in told(api) for fact in HELD)


@pytest.mark.parametrize(
    "text", ["Pell mends a fishhook.", "*PELL*  mends a fish hook!", "<i>Pell</i> mends a fish-hook"]
)
def test_a_cosmetic_edit_does_nothing(api, model, played, text):
    api.put_chat(edit(played, 1, text))
    assert_untouched(api, model)
    assert api.exported()[2]["mes"] == text


def test_an_edit_takes_only_its_own_facts_and_unhides_only_itself(api, model, played):
    api.configure(living={"enabled": False})
    polished = edit(played, 2, "Maren admits that Pell *lied* about the toll!")
    api.put_chat(polished)
    api.put_chat(edit(played, 2, "Maren admits that Pell died over the toll."))
    assert held(api) == [fact for fact in HELD if "lied" not in fact]
    assert (len(api.stale()), api.get("/chats/tale/hiding")["unhide"]) == (1, [{"start": 2, "end": 2}])

    api.put_chat(polished)
    assert_untouched(api, model)


def test_reading_again_sees_the_story_as_it_stood_and_revives_nothing(api, model, played):
    api.configure(living={"enabled": False})
    api.put_chat(edit(played, 2, "Maren admits that Pell died over the toll."))
    model.script = finds(FINDINGS | {"hearthstone": {"long_term": ["A hearthstone conceals Maren's account book."]}})
    read_all(api, start=0)
    [call] = extractions(model)
    assert "The ledger lies under the hearthstone." in notes_of(call).values()
    assert "greatcoat" not in call.prompt
    assert sorted(held(api)) == sorted("Pell died over the toll." if "lied" in fact else fact for fact in HELD)


def test_changing_a_detail_that_was_later_replaced_does_not_bring_it_back(api, played):
    api.put_chat(edit(played, 0, "Maren hides the ledger beneath a loose floorboard."))
    read_all(api, start=0)
    assert held(api) == HELD
    assert [fact["line"] for fact in facts(api, status="retired")] == ["The ledger lies beneath a loose floorboard."]


def renamed(lines, old, new, *, hidden_too=True):
    return [m | {"name": new} if m["name"] == old and (hidden_too or not m["is_system"]) else m for m in lines]


@pytest.mark.parametrize(("old", "new"), [("Ivo", "Ivar"), ("Maren", "Marit")])
@pytest.mark.parametrize("by_delta", [False, True])
def test_renaming_a_speaker_loses_nothing(api, model, played, old, new, by_delta):
    lines = renamed(played, old, new)
    if by_delta:
        splice = {"op": "splice", "at": 0, "delete": len(lines), "messages": lines}
        api.post("/chats/tale/sync", {"base_revision": api.chat()["revision"], "changes": [splice]})
    else:
        api.put_chat(lines)
    assert_untouched(api, model)
    assert api.chat()["renames"] == [{"old": old, "new": new}]
    assert new in api.get("/chats/tale/macros")["values"].values()


def test_a_character_renamed_only_on_visible_messages_keeps_their_memory(api, model, played):
    api.put_chat(renamed(played, "Maren", "Marit", hidden_too=False))
    assert_untouched(api, model)


def test_one_message_given_to_another_speaker_is_no_rename(api):
    lines = story(8)
    api.put_chat(lines)
    api.put_chat([lines[0] | {"name": "Tess"}, *lines[1:]])
    assert api.chat()["renames"] == []


def test_swapping_two_speakers_names_offers_no_rename_that_would_merge_them(api, model, played):
    api.put_chat([line | {"name": "Ivo" if line["name"] == "Maren" else "Maren"} for line in played])
    assert (api.chat()["renames"], api.stale(), model.calls) == ([], [], [])


def replaced(lines, old, new):
    return [line | {"mes": line["mes"].replace(old, new)} for line in lines]


def test_a_name_replaced_throughout_is_offered_and_can_be_changed_in_memory(api, model, played):
    api.post("/chats/tale/folds", {"start": 8, "end": 9, "text": "Pell snores."})
    api.put_chat(replaced(played, "Pell", "Pellam"))
    assert_untouched(api, model)
    assert api.chat()["renames"] == [{"old": "Pell", "new": "Pellam"}]
    assert api.items("/chats/tale/search", q="Pellam", source="messages")

    assert api.post("/chats/tale/renames", {"old": "Pell", "change_memory": True})["renames"] == []
    assert held(api) == [fact.replace("Pell", "Pellam") for fact in HELD]
    assert [entity["name"] for entity in api.items("/chats/tale/entities")] == ["Pellam", "Maren"]
    assert [(entry["content"], entry["key"]) for entry in api.entries()] == [("Pellam rows with Ivo.", ["Pellam"])]
    assert [(fold["text"], fold["stale"]) for fold in api.items("/chats/tale/folds")] == [("Pellam snores.", False)]
    assert (api.stale(), model.calls) == ([], [])


def test_an_offer_can_be_declined_follows_a_second_rename_and_goes_when_the_name_returns(api, model, played):
    api.put_chat(replaced(played, "Pell", "Pellam"))
    api.put_chat(replaced(played, "Pell", "Orin"))
    assert api.chat()["renames"] == [{"old": "Pell", "new": "Orin"}]
    api.put_chat(played)
    assert api.chat()["renames"] == []
    api.put_chat(replaced(played, "Pell", "Orin"))
    assert api.post("/chats/tale/renames", {"old": "Pell", "change_memory": False})["renames"] == []
    assert_untouched(api, model)


def test_a_name_replaced_in_part_of_the_chat_is_an_edit(api, played):
    api.put_chat([*replaced(played[:4], "Pell", "Joss"), *played[4:]])
    assert (api.chat()["renames"], len(api.stale())) == ([], 1)


def test_a_word_replaced_throughout_is_an_edit(api):
    lines = saying("Yes, I lied.", "Yes, he knows.", "Yes, go.", "There is no boat.")
    api.put_chat(lines)
    api.put_chat(replaced(lines, "Yes", "No"))
    assert api.chat()["renames"] == []


def test_a_renamed_speakers_name_can_be_corrected_one_message_at_a_time(api, model, played):
    lines = renamed(played, "Maren", "Marit")
    api.put_chat(lines)
    for end in (1, 3, 7):
        api.put_chat([*replaced(lines[:end], "Maren", "Marit"), *lines[end:]])
    assert_untouched(api, model)


def test_a_real_edit_made_together_with_a_rename_still_counts(api, played):
    api.configure(living={"enabled": False})
    api.put_chat(replaced(replaced(played, "Pell", "Pellam"), "lied", "died"))
    assert api.get("/chats/tale/hiding")["unhide"] == [{"start": 2, "end": 2}]


def test_a_rewind_to_before_the_character_speaks_keeps_their_facts_in_the_prompt(api, model):
    api.use(model)
    api.put_chat(lines := saying("Pell has a daughter in Saltby.", "Has he?", start=1))
    model.script = finds(FINDINGS)
    read_all(api, start=0)
    api.put_chat(lines[:1])
    assert "Pell has a daughter in Saltby." in told(api)


@pytest.fixture
def tracked(api, model):
    """A chat whose tracker has read it in two runs."""
    api.use(model)
    define(api)
    for count, text in ((6, "Pell: lied"), (10, "Pell: lied, asleep")):
        api.put_chat(lines := saying(*TEXTS[:count]))
        model.answers(says(text))
        api.run("side_prompt", prompt="cargo")
    return lines


def test_a_tracker_still_goes_back_after_a_name_was_changed_in_it(api, tracked):
    api.put_chat(lines := replaced(tracked, "Pell", "Orin"))
    api.post("/chats/tale/renames", {"old": "Pell", "change_memory": True})
    assert trackers(api)["Cargo"]["content"] == "Orin: lied, asleep"
    api.put_chat(lines[:7])
    assert (trackers(api)["Cargo"]["content"], api.stale()) == ("Orin: lied", [])


def test_a_tracker_forgets_a_deleted_scene_that_later_runs_built_on(api, model, tracked):
    api.put_chat(lines := [*tracked, *story(6, 10)])
    model.answers(says("Pell: lied, asleep, adrift"))
    api.run("side_prompt", prompt="cargo")

    api.put_chat(lines[:6] + lines[9:])
    assert (trackers(api)["Cargo"]["content"], api.stale()) == ("Pell: lied", [])
    assert api.submit("side_prompt", prompt="cargo", review=True)["params"].items() >= {"start": 6, "end": 12}.items()


def test_a_tracker_gets_a_deleted_scene_back_with_its_messages(api, tracked):
    api.put_chat([tracked[0], *tracked[5:]])
    assert trackers(api)["Cargo"]["content"] == ""
    api.put_chat(tracked)
    assert (trackers(api)["Cargo"]["content"], api.stale()) == ("Pell: lied, asleep", [])


def test_one_deleted_message_of_an_earlier_run_only_marks_the_tracker(api, tracked):
    api.put_chat(tracked[:2] + tracked[3:])
    assert (trackers(api)["Cargo"]["content"], len(api.stale())) == ("Pell: lied, asleep", 1)


def test_a_swipe_is_told_nothing_of_the_reply_that_it_replaces(api, model):
    api.use(model)
    api.put_chat(saying(*TEXTS[:7]))
    api.configure(living={"window": 5})
    model.script = finds(FINDINGS)
    read_all(api, start=0)
    api.post("/chats/tale/folds", {"start": 5, "end": 6, "text": "The ledger is moved."})

    swipe = api.post("/chats/tale/context", {"swiping": True})
    assert swipe["folds"] == []
    assert "hearthstone" in told(api, swiping=True)
    assert "greatcoat" not in told(api, swiping=True)
    assert "greatcoat" in told(api)
    assert len(api.post("/chats/tale/context", {})["folds"]) == 1


class TestTheSummary:
    @pytest.fixture
    def lines(self, api, model):
        api.use(model)
        api.put_chat(lines := story(1200))
        model.script = lambda call: says(f"The ferry crosses the estuary from line 0 to line {call.lines[-1]}.")
        api.run("rolling_summary")
        model.calls.clear()
        return lines

    def summary(self, api):
        view = api.get("/chats/tale/narration")["summary"]
        assert view["text"] in told(api)
        return view["text"], view["stale"], view["through"]

    def test_it_outlasts_a_cosmetic_edit(self, api, lines):
        before = self.summary(api)
        api.put_chat(edit(lines, 5, lines[5]["mes"] + "!"))
        assert self.summary(api) == before == ("The ferry crosses the estuary from line 0 to line 1199.", False, 1199)

    @pytest.mark.parametrize("change", ["edit", "delete"])
    def test_after_a_real_change_it_stays_marked_and_the_repair_reads_only_that_part(self, api, model, lines, change):
        text, _, _ = self.summary(api)
        lines = edit(lines, 5, "Line 5. The ferry sinks.") if change == "edit" else lines[:5] + lines[6:]
        api.put_chat(lines)
        assert self.summary(api) == (text, True, len(lines) - 1)

        model.script = lambda call: says(f"{text} It sank once.")
        assert api.preflight("rolling_summary")["estimate"]["calls"] == 1
        api.run("rolling_summary", end=len(lines) - 1)
        [call] = model.calls
        assert text in call.prompt
        assert max(call.lines) < 15
        assert self.summary(api) == (f"{text} It sank once.", False, len(lines) - 1)

        api.put_chat(edit(lines, 300))
        assert self.summary(api)[1] is True

    def test_automation_repairs_it_once(self, api, model, lines):
        api.configure(living={"enabled": True, "tiers": {tier.name: False for tier in tiers.EXTRACTED}})
        for _ in range(2):
            api.put_chat(edit(lines, 5, "Line 5. The ferry sinks."))
            api.wait_until_idle()
        assert (len(model.calls), self.summary(api)[1]) == (1, False)

    def test_a_repair_that_was_asked_for_goes_on_to_the_new_messages(self, api, model, lines):
        api.put_chat([*edit(lines, 5), *story(10, 1200)])
        api.run("rolling_summary")
        assert (len(model.calls), self.summary(api)[1:]) == (2, (False, 1209))

    def test_a_rewind_takes_it_back_to_a_version_without_the_lost_future(self, api, lines):
        api.put_chat(lines[:1190])
        text, stale, through = self.summary(api)
        assert (stale, text) == (False, f"The ferry crosses the estuary from line 0 to line {through}.")
        assert through < 1190

    def test_deleting_a_message_that_was_moved_to_the_end_marks_it(self, api, lines):
        api.put_chat(swapped := [*lines[:-2], lines[-1], lines[-2]])
        api.put_chat(swapped[:-1])
        assert self.summary(api)[1] is True
