"""The prompt holds what is true now, and the user's word is last."""

import pytest

from tests.support.chats import edit
from tests.support.extraction import add, extractions, facts, finds, held, notes_of, parts_of, path_of, read_all, saying

LEDGER = "Maren hides the ledger under the hearthstone."
OPENING = saying(f"{LEDGER} She fears eels.", "I nod.")


def told(api, chat="tale"):
    return {block["tier"]: block["text"] for block in api.post(f"/chats/{chat}/context", {})["blocks"]}


def learn(api, model, lines, findings, **params):
    api.put_chat(lines)
    model.script = finds(findings)
    return read_all(api, start=0, **params)


@pytest.fixture(autouse=True)
def _profile(api, model):
    api.use(model)


class TestTheUsersWord:
    @pytest.fixture
    def fact(self, api, model):
        ledger = {"text": LEDGER, "entities": ["Maren", "hearthstone"]}
        entities = [{"name": "Saltby", "type": "place", "aliases": ["the old town"]}]
        learn(api, model, OPENING, {"ledger": {"long_term": [ledger], "entities": entities}})
        return facts(api)[0]

    @pytest.mark.parametrize("tier", ["long_term", "session"])
    @pytest.mark.parametrize("wording", [LEDGER, "Under the hearthstone lies the ledger that Maren took."])
    @pytest.mark.parametrize(
        "method, change, left",
        [
            ("PATCH", {"text": "Maren burnt the book."}, ["Maren burnt the book."]),
            ("PATCH", {"secret_to": ["Ivo"]}, []),
            ("DELETE", None, []),
        ],
    )
    def test_it_outlasts_another_reading(self, api, model, fact, tier, wording, method, change, left):
        api.send(method, path_of(fact), change)
        learn(api, model, OPENING, {"ledger": {tier: [wording, "Maren fears eels."]}}, again=True)

        assert sorted([*held(api, spoilers=False), *held(api, "session")]) == [*left, "Maren fears eels."]
        assert "hearthstone" not in "".join(told(api).values())

    def test_a_correction_outlasts_an_edit_of_its_message(self, api, model, fact):
        api.send("PATCH", path_of(fact), {"text": "Maren burnt the book."})
        learn(api, model, edit(OPENING, 0, f"{LEDGER} It rains."), {"ledger": {"long_term": [LEDGER]}})
        assert held(api) == ["Maren burnt the book."]

    def test_a_later_message_may_make_it_true(self, api, model, fact):
        api.send("PATCH", path_of(fact), {"text": "Maren burnt the book."})
        later = [*OPENING, *saying("She puts a second ledger under the hearthstone.", "Good.", start=2)]
        learn(api, model, later, {"second": {"long_term": ["A second ledger lies under the hearthstone."]}})
        assert held(api) == ["Maren burnt the book.", "A second ledger lies under the hearthstone."]

    def test_a_correction_renews_the_triggers_and_entities_but_for_the_users_own(self, api, fact):
        api.send("PATCH", path_of(fact), {"triggers": [*fact["triggers"], "accounts"]})
        now = api.send("PATCH", path_of(fact), {"text": "Maren left the ledger in the old town."})

        assert {"accounts", "ledger", "town"} <= set(now["triggers"]) and "hearthstone" not in now["triggers"]
        assert sorted(now["entities"]) == ["Maren", "Saltby"]


class TestWishes:
    WISH = "Describe no spiders."

    @pytest.mark.parametrize("aside", ["((no spiders, please))", "OOC: no spiders", "[No spiders, please.]"])
    def test_they_are_always_in_the_prompt_of_this_and_later_chats(self, api, model, aside):
        learn(api, model, saying("Come in.", aside), {"spiders": {"wishes": [self.WISH]}})
        api.configure(living={"caps": {"long_term": 1}})
        api.put_chat(4, "later")
        assert told(api)["wishes"].endswith(f"- {self.WISH}") and told(api, "later")["wishes"] == told(api)["wishes"]

    def test_a_later_wish_withdraws_one(self, api, model):
        lines = saying("Come in.", "((no spiders))", "Sit.", "((insects are fine now))")
        findings = {
            "spiders": {"wishes": [self.WISH]},
            "insects": {"wishes": [{"text": "Any creature may appear.", "replaces": ["spiders"]}]},
        }
        learn(api, model, lines[:2], findings)
        learn(api, model, lines, findings)
        assert held(api, "wishes") == ["Any creature may appear."]

    def test_they_cost_nothing_without_an_aside_of_the_players(self, api, model):
        learn(api, model, saying("((She hums.))", "I choose the room (the small one) and sleep."), {})
        assert "wishes" not in parts_of(model.calls[0])
        assert read_all(api)["windows"] == 0


class TestThreads:
    def test_a_thread_replaces_its_earlier_version(self, api, model):
        lines = saying("Pay forty by midnight.", "I will.", "Now it is forty-five, by sunset.", "No!")
        update = {"text": "Ivo must pay forty-five crowns by sunset.", "replaces": ["midnight"]}
        findings = {"midnight": {"arcs": ["Ivo must pay forty crowns by midnight."]}, "sunset": {"arcs": [update]}}
        learn(api, model, lines[:2], findings)
        learn(api, model, lines, findings)
        assert "sunset" in told(api)["arcs"] and "midnight" not in told(api)["arcs"]

        api.put_chat(lines[:2])
        assert held(api, "arcs") == ["Ivo must pay forty crowns by midnight."]

    def test_the_cap_archives_errands_before_the_main_plot(self, api, model):
        api.put_chat(OPENING)
        api.configure(living={"caps": {"arcs": 2}})
        threads = [("Ivo must free his brother.", 3), ("Maren wants some eels.", 1), ("The lamp needs oil.", 1)]
        arcs = [{"text": text, "importance": importance} for text, importance in threads]
        learn(api, model, OPENING, {"ledger": {"arcs": arcs}})
        assert held(api, "arcs") == ["Ivo must free his brother.", "The lamp needs oil."]


def test_the_model_is_told_the_player_a_secrets_audience_and_the_limit_of_a_list(api, model):
    api.put_chat(OPENING)
    add(api, "Maren smuggles salt.", secret_to=["Maren"])
    learn(api, model, OPENING, {})
    [call] = extractions(model)
    assert list(notes_of(call).values()) == ["Maren smuggles salt. (known only to Maren)"]
    assert "The player writes Ivo." in call.prompt and "up to 7 items" in call.prompt


def test_what_a_character_does_not_know_is_not_spelt_out_to_them_or_on_screen(api):
    api.put_chat(OPENING)
    add(api, "Ivo sank the ferry.", "knowledge", type="unaware", subject="Maren")
    assert "sank" not in "".join(told(api).values())
    assert (held(api, "knowledge", spoilers=False), len(held(api, "knowledge"))) == ([], 1)
