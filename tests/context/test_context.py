import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.context.blocks import BLOCKS
from lorewright.context.prompt.packing import BlockDraft, Candidate, cost_of, share_out
from lorewright.context.settings import BlockChoices
from lorewright.llm.tokens import estimate_tokens
from tests.support.casts import CREW, cards, set_cast, spoken
from tests.support.chats import edit, hide, message, story
from tests.support.extraction import add, path_of
from tests.support.waiting import wait_until

BURIED = "The amber lantern is buried under the pier."
ASKED = "Where was that amber lantern?"


@pytest.fixture(autouse=True)
def patient(api):
    api.send("PATCH", "/settings", {"context": {"recall": {"wait_ms": 10_000}}})


def context(api, chat="tale", **question):
    return api.post(f"/chats/{chat}/context", question)


def texts(api, chat="tale", **question):
    return {block["tier"]: block["text"] for block in context(api, chat, **question)["blocks"]}


def reasons(api, **question):
    return {item["text"]: item["reason"] for item in context(api, explain=True, **question)["items"]}


def test_a_fact_reaches_a_new_chat_placed_as_chosen(api):
    api.put_chat(4)
    assert api.post("/chats/tale/context")["blocks"] == []
    add(api, "Maren fears {{user}} and eels.")
    add(api, "The oar is cracked.", "session")
    api.put_chat(2, "sequel")
    chosen = {"template": "[{{char}}: {{memories}}]", "position": "in_chat", "depth": 7, "role": "user"}
    api.configure("sequel", context={"tiers": {"long_term": chosen}})
    [block] = context(api, "sequel")["blocks"]
    assert block["text"] == "[Maren: - Maren fears {{user}} and eels.]"
    assert (block["position"], block["depth"], block["role"], block["macro"]) == ("in_chat", 7, "user", False)
    assert [block["macro"] for block in context(api, macros=["session"])["blocks"]] == [False, True]

    separate = texts(api)
    api.configure(context={"unified": {"enabled": True}})
    assert texts(api) == {"unified": f"{separate['long_term']}\n\n{separate['session']}"}
    api.configure(context={"enabled": False})
    assert texts(api) == {}


def test_the_least_important_is_dropped_and_reported_until_auto_tune_makes_room(api):
    api.put_chat(4)
    for n, importance in enumerate((1, 3, 1, 2)):
        add(api, f"Maren keeps crate {n} in the hold of her barge.", importance=importance)
    api.configure(context={"tiers": {"long_term": {"budget": 36}}})
    answer = context(api, explain=True)
    assert [item["text"][12:19] for item in answer["items"] if item["included"]] == ["crate 1", "crate 3"]
    usage = next(row for row in answer["usage"] if row["tier"] == "long_term")
    assert (usage["budget"], usage["dropped_items"], usage["dropped_tokens"]) == (36, 2, 26)
    api.configure(context={"auto_tune": True})
    assert texts(api)["long_term"].count("crate") == 4
    assert 0 < context(api, budget=30)["tokens"] <= 30
    assert texts(api, budget=0) == {}


@given(
    st.dictionaries(
        st.sampled_from(list(BLOCKS)),
        st.tuples(st.integers(0, 200), st.lists(st.text(min_size=1).map(lambda text: text * 5), max_size=5)),
    ),
    st.integers(0, 400),
)
def test_no_budget_is_ever_exceeded(tiers, total):
    drafts = [
        BlockDraft(name, BlockChoices(budget=budget), {}, [Candidate(t, cost_of(t), "always_on") for t in items], False)
        for name, (budget, items) in tiers.items()
    ]
    share_out(drafts, total)
    assert all(estimate_tokens(draft.text) <= draft.choices.budget for draft in drafts)
    assert estimate_tokens("\n\n".join(draft.text for draft in drafts if draft.text)) <= total


def test_always_on_blocks_stay_the_same_while_the_turn_brings_other_things_back(api):
    api.put_chat(30)
    api.configure(living={"caps": {"long_term": 1}})
    add(api, "An uncle owes her money.", importance=1, triggers=["old debts"])
    add(api, "Her violin lies at the pawnbroker's.", importance=1)
    add(api, "Maren cannot swim.", importance=3, triggers=["drowning"])
    add(api, "It began at the weir. " * 100 + "Now they are at sea.", "summary")
    before = texts(api, budget=500)
    assert before.keys() == {"long_term", "summary"}
    assert before["summary"].endswith("Now they are at sea.")

    api.put_chat([*story(30), message(30, mes="He nearly drowned over that old debt, and sold a violin.")])
    after = texts(api, budget=500)
    assert {tier: after[tier] for tier in before} == before
    assert "uncle" in after["triggered"]
    assert str(after).count("cannot swim") == 1
    assert "violin" in after["recalled"]


def test_a_passage_is_recalled_only_once_it_has_left_the_prompt(api):
    messages = edit(edit(story(40), 4, BURIED), 39, ASKED)
    api.put_chat(messages)
    [item] = context(api, visible_from=5, explain=True)["items"]
    assert (item["tier"], item["position"], item["text"]) == ("recalled", 4, f"Maren: {BURIED}")
    assert texts(api, visible_from=4) == {}

    api.run("inline_summary", start=3, end=6, text="They dug.")
    answer = context(api, visible_from=0)
    assert answer["folds"] == [{"start": 3, "end": 6, "text": "They dug.", "stale": False}]
    assert BURIED in answer["blocks"][0]["text"]
    api.put_chat(hide(messages, {4}))
    assert texts(api, visible_from=10) == {}


def test_a_detail_waits_until_its_messages_have_left_the_prompt(api):
    api.put_chat(10)
    add(api, "An oar is cracked.", "session", start=2, end=3)
    assert reasons(api, visible_from=2) == {"An oar is cracked.": "in_prompt"}
    assert reasons(api, visible_from=3) == {"An oar is cracked.": "always_on"}


def test_each_member_is_told_only_what_they_may_know(api):
    messages = spoken("Ivo", "Maren", "Ivo", "Maren", *["Ivo", "Odo"] * 10, "Ivo")
    api.put_chat(edit(edit(messages, 2, BURIED), 24, f"{ASKED} Any smuggling?"))
    set_cast(api, group="Crew", cards=cards(*CREW))
    add(api, "She smuggles salt.", "knowledge", type="hiding", subject="Maren", target="Odo", triggers=["smuggling"])
    add(api, "Maren smuggles salt.", "knowledge", type="unaware", subject="Odo")
    add(api, "The smuggling pays well.", "session", secret_to=["Maren"])
    add(api, "Pell cheats at dice.", character="Maren")
    add(api, "A gull stole the bread.", character="Odo", secondhand=True)

    maren = str(texts(api, speaker="Maren.png", visible_from=20))
    assert all(words in maren for words in ("smuggles salt", "pays well", "cheats", BURIED))
    assert "gull" not in maren
    odo = {"long_term": "What Odo remembers:\n- Heard from others, not witnessed: A gull stole the bread."}
    assert texts(api, speaker="Odo", visible_from=20) == odo
    assert texts(api, visible_from=20) == texts(api, speaker="Ivo", visible_from=2) == {}
    api.configure(context={"secondhand": "omit"})
    assert reasons(api, speaker="Odo")["A gull stole the bread."] == "secondhand"


def test_the_last_turn_can_be_read_without_its_spoilers(api):
    api.put_chat(4)
    assert api.refused("GET", "/chats/tale/context/last") == "no_context_yet"
    secret = add(api, "She smuggles salt.", "knowledge", type="hiding", subject="Maren")
    assert "salt" not in str(api.get("/chats/tale/context"))
    blocks = context(api)["blocks"]
    wait_until(lambda: api.request("GET", "/chats/tale/context/last").is_success)
    assert api.get("/chats/tale/context/last", spoilers=True)["blocks"] == blocks
    guarded = api.get("/chats/tale/context/last")
    assert ("salt" in str(guarded), guarded["items"][0]["withheld"]) == (False, True)
    api.send("DELETE", path_of(secret))
    assert texts(api) == {}
