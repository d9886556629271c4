import base64
import json
import struct
import zlib

import pytest

from tests.support.chats import FIXTURES, chat_file, fixture, records, story

SIDE_PROMPTS, CONTEXT, REGEX = (
    "stmb-side-prompts-export.json",
    "stmb-context-settings-export.json",
    "regex-script-export.json",
)
SETTINGS_FILES = {
    CONTEXT: "context-settings",
    "stmb-summary-prompts.json": "summary-prompts",
    "stmb-arc-prompts.json": "consolidation-prompts",
    "stmb-profiles.json": "profiles",
    SIDE_PROMPTS: "side-prompts",
    REGEX: "regex-scripts",
}


def document(name):
    return json.loads(fixture(name))


def outcomes(report):
    return {item["key"]: item["outcome"] for item in report["items"]}


def warnings(report, code):
    return " ".join(warning["message"] for warning in report["warnings"] if warning["code"] == code)


def without(value, *names):
    if isinstance(value, list):
        return [without(member, *names) for member in value]
    if isinstance(value, dict):
        return {name: without(member, *names) for name, member in value.items() if name not in names}
    return value


@pytest.mark.parametrize(("name", "file_type"), SETTINGS_FILES.items())
def test_neither_the_same_file_nor_our_export_of_it_adds_anything_again(either_api, name, file_type):
    api = either_api
    first = api.post("/import", fixture(name))
    assert first["type"] == file_type
    assert "added" in outcomes(first).values()

    again = api.post("/import", fixture(name))
    assert outcomes(again) == {
        key: "skipped" if was == "skipped" else "unchanged" for key, was in outcomes(first).items()
    }

    exported = api.post("/import", api.get(f"/export/{file_type}"))
    assert exported["type"] == file_type
    assert set(outcomes(exported).values()) == {"unchanged"}


def test_a_clash_keeps_ours_and_the_files_set_follows_the_new_key(api):
    ours = api.send("PUT", "/side-prompts/crew-inventory", {"name": "Ours", "prompt": "Count the oars."})
    report = api.post("/import", fixture(SIDE_PROMPTS))

    assert outcomes(report)["crew-inventory-2"] == "renamed"
    assert api.get("/side-prompts/crew-inventory") == ours
    assert [row["prompt"] for row in api.get("/side-prompt-sets/voyage-set")["rows"]] == ["crew-inventory-2"] * 2
    assert "Memory Assistance" in warnings(report, "item_skipped")
    assert set(outcomes(api.post("/import", fixture(SIDE_PROMPTS))).values()) == {"unchanged", "skipped"}


def test_a_renamed_key_does_not_take_another_from_the_same_file(api):
    api.send("PUT", "/prompts/memory/log", {"name": "Ours", "text": "Ours."})
    report = api.post("/import", {"overrides": {"log": {"prompt": "One."}, "log-2": {"prompt": "Two."}}})
    assert outcomes(report) == {"log-3": "renamed", "log-2": "added"}


def test_every_field_of_a_side_prompt_arrives_and_leaves_again(api):
    template = {
        "key": "purse",
        "name": "Purse",
        "enabled": True,
        "prompt": "Count the coins.",
        "responseFormat": "A number.",
        "settings": {
            "overrideProfileEnabled": False,
            "previousMemoriesCount": 2,
            "additionalContext": {"enabled": True, "mode": "fixed", "contextSettingKey": "prices"},
            "lorebook": {
                "constVectMode": "green",
                "position": 7,
                "outletName": "state",
                "orderMode": "manual",
                "orderValue": 25,
                "preventRecursion": False,
                "delayUntilRecursion": True,
                "ignoreBudget": True,
                "entryTitleOverride": "Coins",
                "entryKeywords": "coin, purse",
                "targetLorebookName": "State",
            },
        },
        "triggers": {"onInterval": {"visibleMessages": 12}, "onAfterMemory": {"enabled": True}},
    }
    rows = [{"promptKey": "purse", "label": "Ivo's", "runtimeMacros": {"{{who}}": "Ivo"}}]
    sets = {"money": {"key": "money", "name": "Money", "items": rows}}
    report = api.post("/import", {"version": 2, "prompts": {"purse": template}, "sets": sets})
    assert "'prices'" in warnings(report, "reference_missing")

    ours = api.get("/side-prompts/purse")
    assert (ours["interval"], ours["after_memory"], ours["manual"]) == (12, True, False)
    assert (ours["keywords"], ours["book"], ours["entry"]["activation"]) == (["coin", "purse"], "State", "keyword")
    exported = without(api.get("/export/side-prompts"), "createdAt", "updatedAt", "id")
    assert (exported["prompts"]["purse"], exported["sets"]) == (template, sets)


def test_exports_have_the_shape_of_the_files_that_were_read(api):
    for name in (SIDE_PROMPTS, CONTEXT, REGEX):
        api.post("/import", fixture(name))
    made_anew = "createdAt", "updatedAt", "id"

    assert without(api.get("/export/context-settings"), *made_anew) == without(document(CONTEXT), *made_anew)
    assert without(api.get("/export/regex-scripts"), *made_anew) == [without(document(REGEX), *made_anew)]
    ours, theirs = (without(file, *made_anew) for file in (api.get("/export/side-prompts"), document(SIDE_PROMPTS)))
    assert (ours["version"], ours["sets"]) == (2, theirs["sets"])
    assert ours["prompts"]["crew-inventory"] == theirs["prompts"]["crew-inventory"]


def test_version_1_templates_get_triggers(api):
    old = {
        "a": {"type": "tracker", "settings": {"intervalVisibleMessages": 30}},
        "b": {"type": "plotpoints", "settings": {"withMemories": True}},
        "c": {"type": "scoreboard", "settings": {"withMemories": False}},
    }
    api.post("/import", {"version": 1, "prompts": {key: old[key] | {"prompt": "Track it."} for key in old}})
    triggers = [(p["interval"], p["after_memory"], p["manual"]) for p in (api.get(f"/side-prompts/{k}") for k in old)]
    assert triggers == [(30, False, True), (None, True, True), (None, False, True)]


def test_prompts_change_keys_both_ways_and_leave_with_their_reply_format(api):
    report = api.post("/import", fixture("stmb-summary-prompts.json"))
    assert outcomes(report) == {"literary-2": "renamed", "log-book": "added"}

    exported = api.get("/export/summary-prompts")["overrides"]
    assert {"northgate", "aelemar", "summary", "log-book"} <= exported.keys()
    assert all('"keywords"' in prompt["prompt"] for prompt in exported.values())

    report = api.post("/import", fixture("stmb-arc-prompts.json"))
    assert "Choose it under Consolidation" in warnings(report, "not_carried_over")
    api.send("PATCH", "/settings", {"consolidation": {"prompt": "voyages"}})
    exported = api.get("/export/consolidation-prompts")
    assert exported["defaultPresetKey"] == "voyages"
    assert exported["overrides"]["voyages"]["prompt"].startswith("Make one {{stmbtier}} for")


def test_profiles_bring_their_key_prompt_and_context_and_leave_without_the_key(api):
    api.send("PUT", "/prompts/memory/Home server", {"name": "Ours", "text": "Ours."})
    report = api.post("/import", fixture("stmb-profiles.json"), sillytavern_url="https://tavern.invalid")

    home, current, claude = (
        api.get(f"/profiles/{n}") for n in ("Home server", "Current SillyTavern Settings", "Claude")
    )
    assert (home["base_url"], home["has_api_key"], home["structured_output"]) == (
        "https://models.invalid/v1",
        True,
        False,
    )
    assert (home["entry"]["position"], home["entry"]["reverse_start"]) == (0, 500)
    assert api.get(f"/prompts/memory/{home['style']}")["text"] == "Keep it to three lines."
    assert api.get("/context-settings/Home server")["entries"] == [{"book": "Salt Ferry Memories", "uid": 0}]
    assert (current["provider"], current["base_url"]) == ("sillytavern", "https://tavern.invalid")
    assert (current["style"], claude["model"], claude["preset"]) == ("characters", "sonnet", "Calm")
    assert "'claude'" in warnings(report, "not_carried_over")
    assert "'log-book'" in warnings(report, "reference_missing")

    exported = api.get("/export/profiles")
    assert "sk-not" not in json.dumps([report, exported])
    theirs = document("stmb-profiles.json")["profiles"][1]["connection"]
    assert exported["profiles"][2]["connection"] == without(theirs, "apiKey")
    assert ["'Claude'" in warning["message"] for warning in api.items("/export/profiles/warnings")] == [True]


def test_an_imported_profile_calls_its_model_with_its_key(api, model):
    connection = {"api": "full-manual", "model": "m", "endpoint": f"{model.url}/chat/completions", "apiKey": "sk-1"}
    api.post("/import", {"profiles": [{"name": "Home", "connection": connection}]})
    api.put_chat(4)
    api.run("memory")
    assert (model.calls[0].path, model.calls[0].headers["authorization"]) == ("/v1/chat/completions", "Bearer sk-1")


def test_bad_items_are_skipped_by_name_and_the_rest_arrive(api):
    scripts = [{"scriptName": "Broken", "findRegex": "/(/"}, 7, {"scriptName": "Blank", "findRegex": None}]
    report = api.post("/import", [*scripts, document(REGEX)])
    assert list(outcomes(report).values()) == ["skipped", "skipped", "skipped", "added"]
    assert all(name in warnings(report, "item_skipped") for name in ("Broken", "Script 2", "Blank"))


@pytest.mark.parametrize("junk", [None, True, -1, 1e30, "", "\ud83d\0", [[]], {"\ud83d": {}}], ids=ascii)
def test_junk_in_any_field_never_crashes_an_import(api, junk):
    def spoiled(value):
        """Copies of a value, each with junk in one place."""
        members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        return [junk, *(put(value, key, s) for key, member in members for s in spoiled(member))]

    def put(value, key, member):
        return value | {key: member} if isinstance(value, dict) else [*value[:key], member, *value[key + 1 :]]

    side_prompts, profiles = document(SIDE_PROMPTS), document("stmb-profiles.json")["profiles"]
    files = [
        {"prompts": dict(enumerate(spoiled(side_prompts["prompts"]["crew-inventory"])))},
        {"prompts": {}, "sets": dict(enumerate(spoiled(side_prompts["sets"]["voyage-set"])))},
        {"version": 1, "settings": dict(enumerate(spoiled(*document(CONTEXT)["settings"].values())))},
        {"profiles": spoiled(profiles[1])},
        spoiled({"scriptName": "a", "findRegex": "a", "trimStrings": ["b"], "substituteRegex": 1, "placement": []}),
    ]
    for file in files:
        report = api.post("/import", file)
        assert {"added", "renamed"} & set(outcomes(report).values())
        assert api.get(f"/export/{report['type']}")


@pytest.mark.parametrize(
    ("raw", "code", "cause"),
    [
        (b"", "unknown_file", "empty"),
        (b"[]", "unknown_file", "kind of file"),
        (fixture("group-definition.json"), "unknown_file", "kind of file"),
        (fixture(SIDE_PROMPTS)[:300], "bad_file", "Line 12"),
        (fixture("chat-solo.jsonl")[:-20], "broken_line", "Line 18"),
        (b'{"spec": "chara_card_v2", "data": {"name": "Maren"}}', "nothing_to_import", "neither"),
        (fixture("lorebook-stmb.json"), "name_missing", "name"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_imported_says_why(api, raw, code, cause):
    assert api.refused("POST", "/import", raw) == code
    assert cause in api.last_error["message"]


def test_a_card_brings_its_book_and_its_scripts(api):
    book = {"name": "Maren's world", "entries": [{"keys": ["toll"], "content": "Salt pays it."}]}
    card = {
        "spec": "chara_card_v2",
        "data": {"character_book": book, "extensions": {"regex_scripts": [document(REGEX)]}},
    }
    chunk = b"tEXtchara\0" + base64.b64encode(json.dumps(card).encode())
    png = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))

    assert outcomes(api.post("/import", png, name="Maren.png")) == {"Maren's world": "added", "strip-asides": "added"}
    assert api.get("/books/Maren's world")["entries"]["0"]["key"] == ["toll"]


def test_a_known_chat_or_book_is_synced_and_replaced_text_is_reported(api):
    def send(body, name, **query):
        return api.post("/import", body, name=name, **query)

    sizes = [outcomes(send(chat_file(story(n)), "Vol. 1.JSONL"))["Vol. 1"] for n in (40, 40, 41)]
    assert sizes == ["added", "unchanged", "updated"]
    assert api.request("POST", "/import", chat_file(story(2)), name="Vol. 1").status_code == 409
    assert outcomes(send(chat_file(story(2)), "Vol. 1", force=True)) == {"Vol. 1": "updated"}

    reports = [send({"entries": {"0": {"content": text}}}, "Lore.json") for text in ("Old.", "Old.", "New.")]
    assert [outcomes(report)["Lore"] for report in reports] == ["added", "unchanged", "updated"]
    assert [bool(warnings(report, "entries_replaced")) for report in reports] == [False, False, True]


def test_a_chat_brings_its_choices_and_says_what_it_still_needs(api):
    choices = {"sidePromptAfterMemorySetKey": "voyage-set", "sidePromptLorebookOverrides": {"cast": "__memory__"}}
    report = api.post("/import", chat_file(story(4), STMemoryBooks=choices, world_info="Lore"), id="tale")

    settings = api.chat()["settings"]["side_prompts"]
    assert (settings["set"], settings["books"]) == ("voyage-set", {"cast": ""})
    assert [warning["code"] for warning in report["warnings"]] == ["reference_missing", "book_awaited"]


def test_one_command_moves_over_from_memory_books_and_another_leaves(installation):
    named = {
        "Salt Ferry - Branch #1.jsonl": "chat-branch.jsonl",
        "Salt Ferry.jsonl": "chat-solo.jsonl",
        "Salt Ferry Memories.json": "lorebook-stmb.json",
        "Salt Ferry Memories Branch 1.json": "lorebook-stmb-branch-copy.json",
        "notes.json": "group-definition.json",
    }
    for name, source in named.items():
        (installation.folder / name).write_bytes(fixture(source))

    done = installation.run("import", *named, "absent.json", FIXTURES / CONTEXT)
    assert done.returncode == 1
    assert "added     chat 'Salt Ferry'" in done.stdout
    assert [line.split(": ")[1] for line in done.stderr.splitlines() if "Error" in line] == [
        "notes.json",
        "absent.json",
    ]
    assert "Warning" not in done.stderr

    installation.up()
    api = installation.owner()
    chat = api.chat("Salt Ferry")
    assert (chat["highest_processed"], chat["book"]) == (12, "Salt Ferry Memories")
    assert chat["settings"]["context_setting"] in document(CONTEXT)["settings"]
    assert api.preflight("memory", "Salt Ferry", start=0, end=2)["problems"][0]["code"] == "overlap"
    assert api.chat("Salt Ferry - Branch #1")["parent"] == "Salt Ferry"

    out = installation.folder / "notes.json"
    assert installation.run("export", "chat", "Salt Ferry", "--out", out).returncode == 0
    assert [line["mes"] for line in records(out.read_bytes())[1:]] == [
        m["mes"] for m in records(fixture("chat-solo.jsonl"))[1:]
    ]
    assert out.with_name("notes.json.bak").read_bytes() == fixture("group-definition.json")
    assert installation.run("export", "context-settings", "--out", out).returncode == 0
    assert json.loads(out.read_bytes())["settings"].keys() == document(CONTEXT)["settings"].keys()
    assert "book_not_found" in installation.run("export", "book", "Absent", "--out", out).stderr
