"""Living memory's screens, driven through the dashboard against the real service."""

import json
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.support.chromium import PHONE, overflows
from tests.browser.support.dashboard import Dashboard, press
from tests.browser.test_panels import MARKUP, box, dialog, item, type_into
from tests.support.casts import cards, set_cast, spoken
from tests.support.extraction import extractions, finds, passage_of
from tests.support.hosting.service import ROOT
from tests.support.models.embedding_server import EmbeddingServer
from tests.support.models.model_server import says
from tests.support.narration import chronicles, sums_up
from tests.support.waiting import wait_until

FACTS = "/chats/tale/facts"
SECRET = "She scuttled the Heron herself."


class Living(Dashboard):
    def show(self, tab=None):
        self.sign_in()
        self.page.goto(f"{self.api.url}/#/living?chat=tale")
        return self.tab(tab or "Memories")

    def tab(self, title):
        self.main.get_by_role("tab", name=title).click()
        return self.main.get_by_role("tabpanel")

    def unfold(self, title):
        fold = self.main.get_by_role("group", name=title, exact=True)
        fold.locator("> summary").click()
        return fold

    def tell(self, tier, text="", **content):
        return self.api.post(FACTS, {"tier": tier, "text": text, **content})["id"]

    def held(self, tier, field="text", **query):
        return [fact[field] for fact in self.api.items(FACTS, tier=tier, **query)]


@pytest.fixture
def living(dashboard):
    dashboard.api.put_chat(12)
    return Living(dashboard.page, dashboard.api)


@pytest.fixture
def vectors():
    with closing(EmbeddingServer()) as server:
        yield server


def card(within, text):
    return within.get_by_role("listitem").filter(has_text=text)


def test_a_fact_is_added_edited_traced_and_brought_back(living, page):
    old = living.tell("long_term", "Maren lives in Saltby.", start=2, end=3)
    living.tell("long_term", "Maren has moved to the capital.", replaces=[old])
    living.show()
    facts = living.unfold("Long-term facts")

    with dialog(facts, "Add fact", "Save") as form:
        type_into(form, "Text", MARKUP)
        box(form, "Type").select_option(label="Event")
    expect(card(facts, MARKUP)).to_contain_text("Event")
    with dialog(card(facts, MARKUP), "Edit", "Save") as form:
        type_into(form, "Text", "The ferry sank.")
    with dialog(card(facts, "The ferry sank."), "History", "Restore this version") as history:
        expect(history.get_by_role("listitem")).to_have_count(2)
    press(card(facts, MARKUP), "Delete")
    box(facts, "Show").select_option("deleted")
    press(card(facts, MARKUP), "Restore")
    expect(facts).to_contain_text("Nothing matches.")
    assert living.held("long_term", status="active") == ["Maren has moved to the capital.", MARKUP]

    box(facts, "Show").select_option("retired")
    press(card(facts, "Saltby"), "Messages 2–3")
    expect(living.dialog.get_by_role("listitem")).to_contain_text(["Line 2.", "Line 3."])
    page.keyboard.press("Escape")
    with dialog(card(facts, "Saltby"), "Replaced by", "Close") as chain:
        expect(chain.get_by_role("listitem")).to_contain_text("the capital")

    with dialog(facts, "Clear", "Clear"):
        pass
    expect(facts.get_by_role("listitem")).to_have_count(0)
    assert living.held("long_term") == []


def test_a_typed_entity_is_restored_after_clearing(living):
    living.tell("entities", subject="Odo", type="character")
    living.show()
    entities = living.unfold("Entities")
    with dialog(entities, "Clear", "Clear") as question:
        expect(question).to_contain_text("What you typed, corrected or imported can be restored")
    expect(entities.get_by_role("listitem")).to_have_count(0)
    with dialog(entities, "Deleted", "Close") as deleted:
        press(deleted, "Restore")
        expect(deleted).to_contain_text("Nothing has been deleted.")
    assert living.held("entities", "subject") == ["Odo"]


def test_a_long_list_is_paged_and_filtered_by_the_service(living):
    for n in range(23):
        living.tell("session", f"Crate {n} is aboard.")
    living.show()
    details = living.unfold("Session details")
    expect(details.get_by_role("listitem")).to_have_count(20)
    press(details, "Next")
    expect(details.get_by_role("listitem")).to_contain_text(["Crate 2 ", "Crate 1 ", "Crate 0 "])
    box(details, "Filter").fill("crate 17")
    expect(details.get_by_role("listitem")).to_contain_text(["Crate 17"])


def test_arcs_and_relationships_have_their_own_tools(living):
    living.tell("arcs", "Who cut the rope?")
    living.tell("relationships", subject="Maren", target="Ivo", fields={"wary": "high", "fond": "low"})
    living.show()
    arcs = living.unfold("Open threads")
    press(arcs, "Pin")
    expect(arcs.get_by_role("listitem")).to_contain_text("Pinned")
    with dialog(arcs, "Resolve", "Resolve") as form:
        type_into(form, "How it ended", "It was the tide.")
    box(arcs, "Show").select_option("resolved")
    expect(arcs.get_by_role("listitem")).to_contain_text("It was the tide.")
    press(arcs, "Reopen")
    expect(arcs).to_contain_text("Nothing matches.")
    assert living.held("arcs", "character", status="active") == ["Maren"]

    relationships = living.unfold("Relationships")
    with dialog(relationships, "Edit", "Save") as form:
        press(card(form, "wary"), "Remove")
        box(form, "Strength").select_option(label="High")
    expect(relationships.get_by_role("listitem")).to_contain_text("Maren towards Ivo: fond (high)")
    assert living.held("relationships", "fields") == [{"fond": "high"}]


def test_entities_get_state_cards_are_merged_and_have_a_timeline(living):
    living.tell("long_term", "Odo keeps the light.", entities=["Odo"])
    living.tell("session", "The Keeper limps.", entities=["The Keeper"])
    living.tell("state", subject="The Keeper", fields={"location": "the jetty"})
    living.show()
    entities = living.unfold("Entities")
    with dialog(item(entities, "Odo"), "Edit", "Save") as form:
        box(form, "Type").select_option(label="Character")
    with dialog(item(entities, "Odo"), "State card", "Save") as form:
        type_into(form, "Mood", "grim")
    with dialog(item(entities, "The Keeper"), "Merge", "Merge") as form:
        type_into(form, "Into", "Odo")
        box(form, "The state card to keep").select_option(label="The Keeper: the jetty")
    expect(entities.get_by_role("listitem")).to_contain_text(["also The Keeper · 2 mentions"])
    assert living.held("state", "line") == ["Odo - location: the jetty"]
    with dialog(entities, "Timeline", "Close") as timeline:
        expect(timeline.get_by_role("listitem")).to_contain_text(["keeps the light", "limps"])
    with dialog(entities, "Delete", "Delete") as question:
        expect(question).to_contain_text("state card is deleted too")
    expect(entities).to_contain_text("Nothing here yet.")


def test_a_secret_state_card_stays_secret_when_it_is_added_to_unseen(living):
    living.tell("entities", subject="Odo", type="character")
    living.tell("state", subject="Odo", fields={"location": "the cellar"}, secret_to=["Odo"])
    living.show()
    with dialog(item(living.unfold("Entities"), "Odo"), "State card", "Save") as form:
        type_into(form, "Mood", "grim")
    assert living.held("state", "secret_to", spoilers=True) == [["Odo"]]


def test_the_graph_answers_to_mouse_and_keyboard(living, page):
    old = living.tell("long_term", "Odo keeps the light.", entities=["Odo"])
    living.tell("long_term", "Odo has retired.", entities=["Odo"], replaces=[old])
    living.tell("session", "The Heron leaks.", entities=["Heron"])
    living.show()
    press(living.unfold("Entities"), "View graph")
    graph = living.dialog.get_by_role("group", name="Memory graph")
    nodes, odo = graph.get_by_role("button"), graph.get_by_role("button", name="mentions: Odo").locator("circle")
    expect(nodes).to_have_count(4)
    expect(living.dialog.locator("[data-shape=ring]")).to_contain_text(["Unknown"])
    box(living.dialog, "Filter").press_sequentially("leaks")
    expect(nodes).to_have_count(2)
    box(living.dialog, "Filter").clear()
    box(living.dialog, "Retired facts").check()
    expect(graph.locator("line[marker-end]")).to_have_count(1)

    graph.get_by_role("button", name="The Heron leaks.").hover()
    expect(living.dialog.get_by_role("tooltip")).to_contain_text("The Heron leaks.")
    odo.click()
    expect(graph.locator("[role=button]:not(.lw-dim)")).to_have_count(3)

    odo.hover()
    before = odo.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 90, before["y"] + before["height"] / 2, steps=3)
    page.mouse.up()
    assert odo.bounding_box()["x"] == pytest.approx(before["x"] + 90, abs=2)
    page.keyboard.press("+")
    assert odo.bounding_box()["width"] > before["width"]
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(graph.locator(":focus")).to_have_attribute("aria-pressed", "true")
    expect(graph.get_by_role("button", name="mentions: Odo")).not_to_be_focused()


def test_no_spoiler_is_even_sent_to_the_page_until_it_is_confirmed(living, page):
    living.tell("knowledge", SECRET, subject="Maren", type="hiding", target="Ivo")
    plain = living.tell("long_term", "Maren mourns her ship.", entities=["Maren"])
    living.tell("long_term", SECRET, entities=["Maren", "Heron"], secret_to=["Maren"], contradicts=[plain])
    received = []

    def overhear(route):
        response = route.fetch()
        received.append(response.text())
        route.fulfill(response=response)

    page.route("**/v1/chats/**", overhear)
    living.show()
    facts, entities, secrets = map(living.unfold, ("Long-term facts", "Entities", "Perspectives & Secrets"))
    with dialog(facts, "Conflicts with", "Close") as related:
        expect(related).to_contain_text("is a spoiler")
    with dialog(entities, "Timeline", "Close") as timeline:
        expect(timeline.get_by_role("listitem")).to_have_count(1)
    with dialog(entities, "View graph", "Close") as graph:
        expect(graph.get_by_role("status")).to_have_text("1 fact · 1 entity")
    expect(secrets).to_contain_text("1 spoiler is hidden.")
    with dialog(secrets, "Show spoilers", "Cancel"):
        pass
    assert "mourns" in "".join(received)
    assert "Heron" not in "".join(received)

    with dialog(secrets, "Show spoilers", "Show spoilers"):
        pass
    expect(secrets).to_contain_text(f"Maren is hiding from Ivo: {SECRET}")
    press(secrets, "Hide spoilers")
    expect(living.main).not_to_contain_text("Heron")
    page.unroute_all(behavior="ignoreErrors")


def test_each_member_of_a_group_has_a_page_and_a_fresh_start_of_their_own(living, api):
    api.put_chat(spoken("Maren", "Ivo", "Odo"), force=True)
    set_cast(api, group="Crew", cards=cards("Maren", "Odo"))
    living.tell("long_term", "The toll is a penny.", character="Maren")
    living.show()
    facts = living.unfold("Long-term facts")
    with dialog(facts, "Add fact", "Save") as form:
        box(form, "It is for").select_option(label="Odo alone, in all stories")
        type_into(form, "Text", "The lamp needs oil.")
    expect(facts.get_by_role("listitem")).to_contain_text(["In all of Odo's stories", "In all of Maren's stories"])
    box(living.main, "Whose memory").select_option(label="Odo")
    expect(facts.get_by_role("listitem")).to_contain_text(["The lamp needs oil."])
    expect(facts.locator("> summary")).to_have_text("Long-term facts1")
    with dialog(living.tab("Tools"), "Fresh Start", "Erase") as question:
        expect(question).to_contain_text("All that Odo learnt in this story")
    wait_until(lambda: living.held("long_term") == ["The toll is a penny."])
    expect(living.tab("Memories").locator("summary").first).to_have_text("Long-term facts")


def test_a_groups_fact_has_one_audience_and_can_be_ended(living, api, page):
    api.put_chat(spoken("Maren", "Ivo", "Odo"), force=True)
    set_cast(api, group="Crew", cards=cards("Maren", "Odo"))
    living.tell("long_term", "The toll is a penny.", secret_to=[], witnesses=["Odo"])
    page.set_viewport_size(PHONE)
    living.show()
    facts = living.unfold("Long-term facts")
    with dialog(facts, "Add fact", "Save") as form:
        type_into(form, "Text", SECRET)
        box(form, "Who knows it").select_option(label="Only some: it is a secret")
        press(form, "Save")
        expect(form.get_by_role("alert")).to_contain_text("Say who knows the secret")
        box(form, "Maren").first.check()
        box(form, "Ivo (you)").check()
    expect(facts).to_contain_text("1 spoiler is hidden.")
    with dialog(facts, "Show spoilers", "Show spoilers"):
        pass
    expect(facts.get_by_role("listitem")).to_contain_text(["Known only to Maren and Ivo", "witnessed by Odo"])
    assert living.held("long_term", "for_card", spoilers=True) == [False, False]
    box(living.main, "Whose memory").select_option(label="Odo")
    expect(facts.get_by_role("listitem")).to_have_count(1)
    box(living.main, "Whose memory").select_option(label="Maren")
    expect(card(facts, "penny")).to_contain_text("Only heard of")
    with dialog(card(facts, SECRET), "Edit", "Save") as form:
        box(form, "Who knows it").select_option(label="Everyone")
    assert living.held("long_term", character="Odo") == ["The toll is a penny.", SECRET]

    press(card(facts, "penny"), "End")
    box(facts, "Show").select_option(label="Ended or replaced")
    expect(card(facts, "penny")).to_contain_text("Ended")
    press(card(facts, "penny"), "Restore")
    expect(facts).to_contain_text("Nothing matches.")
    assert len(living.held("long_term", status="active")) == 2


def test_a_deadline_comes_nearer_when_the_clock_is_corrected(living, page):
    living.show()
    with dialog(living.unfold("The story's clock"), "Set the time", "Save") as form:
        type_into(form, "Day", "3")
        type_into(form, "Time", "dusk")
    expect(living.main).to_contain_text("In the story it is day 3, dusk.")
    deadlines = living.unfold("Deadlines")
    with dialog(deadlines, "Add deadline", "Save") as form:
        type_into(form, "What is due", "The audit.")
        type_into(form, "Days from now", "12")
    expect(card(deadlines, "audit")).to_contain_text("In 12 days")
    with dialog(living.main, "Correct the time", "Save") as form:
        type_into(form, "Day", "14")
    expect(card(deadlines, "audit")).to_contain_text("Tomorrow")
    with dialog(card(deadlines, "audit"), "Edit", "Save") as form:
        expect(box(form, "Days from now")).to_have_value("1")
        type_into(form, "Days from now", "0")
    expect(card(deadlines, "audit")).to_contain_text("Today")
    assert living.held("deadlines", "due_day") == [14]


def test_a_story_is_chosen_and_a_deleted_chat_is_asked_about(living, api, page):
    living.tell("long_term", "The toll is a penny.", start=1)
    api.put_chat(3, "sequel")
    saved = api.post("/chats/sequel/context", {"speaker": "Maren", "sources": True})
    (item,) = (item for block in saved["blocks"] for section in block["sections"] for item in section["items"])
    living.sign_in()
    page.goto(f"{api.url}/#/living?chat=sequel")
    expect(living.main).to_contain_text("This chat continues “tale”.")
    with dialog(living.main, "Change story", "Save") as form:
        box(form, "This chat continues").select_option(label="No other chat: start fresh")
        box(form, "New chats with Maren").select_option(label="Always start fresh")
    expect(living.main).to_contain_text("start of its story. New chats with Maren always start fresh.")
    check = {"chat": "sequel", "facts_version": saved["facts_version"], "marks": {item["fact"]: item["mark"]}}
    assert api.post("/context/check", {"contexts": [check]})["outdated"] == [[item["fact"]]]
    with dialog(living.main, "Change story", "Save") as form:
        box(form, "New chats with Maren").select_option(label="Continue if the persona is the same")
    assert api.get("/chats/sequel/story")["new_chats"] is None

    for chat in ("tale", "sequel"):
        api.send("PATCH", f"/chats/{chat}", {"deleted_in_sillytavern": "ask"})
    living.open("Chats")
    press(living.main.get_by_role("article").filter(has_text="“tale”"), "Keep it")
    expect(living.main).to_contain_text("Deleted in SillyTavern, kept here")
    press(living.main, "Forget it")
    expect(living.main.get_by_role("article")).to_have_count(1)
    assert [chat["id"] for chat in api.items("/chats")] == ["tale"]


def test_a_read_only_window_is_discarded_and_the_chat_forgotten(living, api):
    living.tell("session", "It is raining.")
    tools = living.show("Tools")
    press(tools, "Begin read-only mode")
    expect(living.main.get_by_text("Read-only", exact=True)).to_be_visible()
    api.put_chat(14)
    with dialog(tools, "End read-only mode", "Discard") as question:
        expect(question).to_contain_text("Keep messages 12–13?")
    assert api.get("/chats/tale/hiding")["hide"] == [{"start": 12, "end": 13}]
    with dialog(tools, "Forget This Chat", "Forget"):
        pass
    assert living.held("session") == []


def test_a_read_only_window_is_committed_and_learnt_from(living, api, model):
    model.script = finds({"Line 12.": {"long_term": ["Maren runs the night ferry."]}})
    tools = living.show("Tools")
    press(tools, "Begin read-only mode")
    expect(living.main.get_by_text("Read-only", exact=True)).to_be_visible()
    api.put_chat(14)
    with dialog(tools, "End read-only mode", "Commit"):
        pass
    wait_until(lambda: living.held("long_term") == ["Maren runs the night ferry."])
    assert api.get("/chats/tale/hiding")["hide"] == []


def test_each_tier_is_brought_up_to_date_by_its_own_button(living, api, model):
    api.put_chat(30)
    model.script = finds({"Line 4.": {"long_term": ["Too old."]}, "Line 24.": {"long_term": ["Maren fears eels."]}})
    living.show()
    facts = living.unfold("Long-term facts")
    press(facts, "Extract Now")
    expect(facts.get_by_role("listitem")).to_contain_text(["Maren fears eels."])
    assert [min(passage_of(call)) for call in extractions(model)] == [10]

    model.script = sums_up
    press(summary := living.unfold("Summary"), "Summarize Now")
    expect(summary).to_contain_text("Told 0-")

    model.script = chronicles
    living.tell("arcs", "Who cut the rope?", resolved=True)
    press(canon := living.unfold("Canon"), "Generate Canon")
    expect(canon).to_contain_text("Who cut the rope?")


def test_a_chat_is_memorized_after_its_estimate_and_the_jobs_reply_is_guarded(living, api, model):
    hidden = {"subject": "Maren", "tag": "hiding", "text": SECRET}
    model.script = finds({"Line 4.": {"long_term": ["Maren runs the night ferry."], "knowledge": [hidden]}})
    living.show()
    with dialog(living.main, "Memorize Chat", "Start") as question:
        expect(question).to_contain_text("About 2 model calls")  # the extraction and the summary
    expect(card(living.unfold("Long-term facts"), "night ferry")).to_contain_text("Message 4")
    press(living.main, "Turn on")
    expect(living.main).to_contain_text("Living memory is on")

    living.open("Jobs")
    press(living.jobs("completed").filter(has_text="2 added"), "Details")
    details = living.page.get_by_role("dialog").first
    expect(details).to_contain_text("Timeline")
    expect(details).not_to_contain_text("Heron")
    press(details, "Show prompts and replies")
    press(living.dialog, "Show spoilers")
    expect(details).to_contain_text(SECRET)


def test_a_budget_shows_in_the_token_bar_and_the_last_turn_explains_itself(living, api):
    for cargo in ("salt", "wool", "lamp oil", "letters"):
        living.tell("long_term", f"The ferry has carried {cargo} to the far shore on every market day for years.")
    living.tell("knowledge", SECRET, subject="Maren", type="hiding")
    living.show("Settings")
    living.unfold("Each block's budget and place")
    type_into(living.unfold("Long-term facts"), "Budget (tokens)", "50")
    expect(living.main.get_by_role("group", name="Next turn's tokens")).to_contain_text("trimmed")

    expect(living.tab("Prompt")).to_contain_text("Nothing has been sent yet.")
    api.post("/chats/tale/context", {"speaker": "Maren"})
    results = living.tab("Search")
    box(results, "Search for").fill("lamp oil on the Heron")
    expect(results.get_by_role("listitem").first).to_contain_text("carried lamp oil")
    box(results, "Search for").fill("Line 3 salt")
    expect(results).to_contain_text("Line 3.")
    matches = [int(pill.split("%")[0]) for pill in results.get_by_text("% match").all_inner_texts()]
    assert matches == sorted(matches, reverse=True) and matches[-1] > 0
    box(results, "Search for").fill("lamp oil on the Heron")
    expect(results.get_by_role("listitem").first).to_contain_text("carried lamp oil")
    expect(results).not_to_contain_text("scuttled")

    turn = living.tab("Prompt")
    expect(card(living.unfold("Long-term facts"), "Left out").first).to_contain_text("The ferry has carried")
    expect(living.unfold("Perspectives & Secrets")).to_contain_text("Its text holds a spoiler.")
    with dialog(turn, "Show spoilers", "Show spoilers"):
        pass
    expect(turn.locator("pre").last).to_contain_text(SECRET)


def test_each_speakers_last_turn_is_explained_and_the_story_answers_a_question(living, api, model):
    api.put_chat(spoken("Maren", "Ivo", "Odo", "Ivo"), force=True)
    set_cast(api, group="Crew", cards=cards("Maren", "Odo"))
    living.tell("session", "The ferry is green.")
    for speaker, budget in (("Maren", 700), ("Odo", 900)):
        api.post("/chats/tale/context", {"speaker": speaker, "budget": budget, "visible_from": 0})
        wait_until(lambda name=speaker: api.request("GET", "/chats/tale/context/last", speaker=name).is_success)
    turn = living.show("Prompt")
    expect(turn).to_contain_text("of 900 tokens")
    expect(turn).to_contain_text("Memory above the chat history changed. The settings")
    box(turn, "Whose turn").select_option("Maren")
    expect(turn).to_contain_text("of 700 tokens")
    expect(turn).to_contain_text("Nothing was recalled.")

    model.answers(says(json.dumps({"answer": f"Green. {MARKUP}", "messages": [1]})))
    asking = living.tab("Search").get_by_role("group", name="Ask the story")
    box(asking, "Question").fill("What colour is the ferry, Ivo?")
    press(asking, "Ask")
    expect(asking).to_contain_text(f"Green. {MARKUP}")
    expect(asking.get_by_role("button", name="Message 1")).to_be_visible()


def test_the_recap_the_continuity_check_and_the_model_test_show_their_results(living, api, model):
    api.put_chat(13)
    living.tell("long_term", "The ferry is green.")
    tools = living.show("Tools")
    model.answers(says("Maren took Ivo across."))
    with dialog(tools, "Show a recap", "Carry on") as popup:
        expect(popup).to_contain_text("Maren took Ivo across.")

    conflict = {"claim": "The ferry crosses the estuary once more.", "known": "The ferry is green.", "fact": 1}
    model.answers(says(json.dumps({"conflicts": [conflict]})))
    press(tools, "Check Last Response")
    expect(tools.get_by_role("region", name="Continuity")).to_contain_text("1 conflict")

    model.script = finds({})
    with dialog(tools, "Test the model", "Start"):
        pass
    expect(living.unfold("Long-term facts")).to_contain_text("Missed")


def test_settings_and_the_source_of_embeddings_are_saved(living, api, vectors):
    living.show("Settings")
    box(living.unfold("Tiers"), "Scenes").uncheck()
    wait_until(lambda: api.chat()["settings"]["living"]["tiers"] == {"scenes": False})
    embeddings = living.unfold("Embeddings")
    with dialog(embeddings, "Change", "Save") as form:
        box(form, "Source").select_option(label="An OpenAI-compatible server")
        type_into(form, "Address", f"{vectors.url}/v1")
        type_into(form, "API key", "sk-salt")
    expect(embeddings).to_contain_text("An OpenAI-compatible server")
    press(embeddings, "Test")
    expect(living.notices).to_contain_text("Embeddings work.")
    assert set(vectors.keys) == {"Bearer sk-salt"}


def test_every_part_loads_and_fits_a_phone(living, page):
    living.tell("long_term", "W" * 200, entities=["W" * 200])
    page.set_viewport_size(PHONE)
    living.show()
    for title in ("Memories", "Search", "Prompt", "Tools", "Settings"):
        living.tab(title).locator(".lw-panel").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        expect(page.locator(".lw-panel[open] > div:empty")).to_have_count(0)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        expect(living.main.locator(".lw-error")).to_have_count(0)
        assert not overflows(page), title


def test_what_the_extension_fills_in_does_not_turn_the_settings_to_this_chat(living):
    living.api.configure(narration={"context_tokens": 8000})
    # In SillyTavern, a chat is open without having been chosen.
    shell = (ROOT / "web/dashboard/shell.js").read_text("utf-8").replace("chatIsChosen: true,", "")
    living.page.route("**/dashboard/shell.js", lambda route: route.fulfill(body=shell, content_type="text/javascript"))
    living.show("Settings")
    narration = living.unfold("Summary, canon, recap and continuity")
    expect(narration.get_by_role("button", name="All chats")).to_have_attribute("aria-pressed", "true")
