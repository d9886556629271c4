"""Story text and a model's text do not run as macros in SillyTavern. The user's own macros do."""

import json

import pytest

from lorewright.books.inert_text import inert
from tests.support.chats import message
from tests.support.models.model_server import says
from tests.support.trackers import define

BREAK = "\u2063"
SET_GOLD = "{{setvar::gold::999}}"


def runs_no_macro(entry):
    texts = " ".join([entry["content"], *entry["key"]])
    return "{{" in texts.replace(BREAK, "") and "{{" not in texts


@pytest.mark.parametrize(
    ("text", "earlier", "expected"),
    [
        (SET_GOLD, "", "{|{setvar::gold::999}}"),
        ("{{{roll:1d6}}} {{open", "", "{|{|{roll:1d6}}} {|{open"),
        (r"\{\{input\}\}", "", r"\|{\|{input\|}\|}"),
        ("@@activate\nThe <Group> met. @@", "", "@|@activate\nThe <|Group> met. @@"),
        ('{{char}} and {{User}}: {"a": {"b": 1}} <3', "", '{{char}} and {{User}}: {"a": {"b": 1}} <3'),
        ("{{setvar::who::{{user}}}}", "", "{|{setvar::who::{{user}}}}"),
        ("@@activate\n{{pick::{{time}}::b}} {{date}}", "@@activate\n{{pick::{{time}}::b}}", None),
    ],
)
def test_only_the_names_and_the_entrys_own_macros_stay_active(text, earlier, expected):
    result = inert(text, earlier)
    assert result.replace(BREAK, "|") == (expected or text.replace("{{date", "{|{date"))
    assert inert(result, earlier) == inert(text, result) == result


def test_an_excerpt_and_a_clip_quote_a_macro_as_text(api):
    text = "Maren read the ledger aloud: {{random::gold::salt}} is owed at the ferry."
    api.put_chat([message(n, mes=text) for n in range(4)])
    api.run("memory")
    api.post("/chats/tale/clips", {"title": "Ledger", "text": SET_GOLD})
    assert list(map(runs_no_macro, api.entries())) == [True, True]


def test_a_models_macros_are_text_and_the_users_outlast_a_rewrite(api, model):
    api.use(model)
    api.put_chat(10)
    define(api)
    memory = {
        "title": "Toll",
        "content": f"Maren rowed the ferry and paid {SET_GOLD}.",
        "keywords": [SET_GOLD, "ferry"],
    }
    model.answers(says(json.dumps(memory)), says(f"Maren's ferry holds salt and {SET_GOLD}."))
    api.run("memory")
    api.run("side_prompt", prompt="cargo", start=0, end=9)
    assert list(map(runs_no_macro, api.entries())) == [True, True]

    typed = {"content": "Maren rowed the ferry at {{time}}, and then she paid the toll.", "key": ["{{group}}"]}
    api.send("PATCH", api.entry_path(0), {"entry": typed})
    model.answers(says(f"Maren rowed the ferry at {{{{time}}}}. {SET_GOLD}"))
    api.act(api.wait(api.submit("compaction", uid=0), "needs_review"), "review", {"decision": "approve"})
    entry = api.entries()[0]
    assert (entry["content"], entry["key"]) == ("Maren rowed the ferry at {{time}}. " + inert(SET_GOLD), ["{{group}}"])
