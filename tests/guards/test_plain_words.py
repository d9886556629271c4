"""No error that a screen can show is worded for developers, and programs still learn which field was wrong."""

import re
from typing import get_args

import pytest
from pydantic_core.core_schema import ErrorType

from lorewright import validation
from lorewright.llm.failures import FAILURES
from tests.guards.error_codes import all_wordings
from tests.support.hosting.service import ROOT

DEVELOPER_WORDING = {
    "a route": r"\b(GET|PUT|POST|PATCH|DELETE)\b|/v1/|(?<!\w)/docs\b|\?\w+=",
    "a field": r"\b[a-z]+(_[a-z0-9]+)+\b|\b[a-z]{2,}(\.[A-Za-z]{2,})+\b|`|\b[a-z]+[A-Z][a-z]+\b|\buids?\b",
    "a flag": r"(?<!\w)--[a-z]|\w=\w|\bSet [a-z]+( to\b|\.)",
    "a type": r"\b(null|None(?! of)|True|False|str|int|bool|dict|String|Input should)\b|[a-z]Error\b|[a-z]Draft\b",
    "an inner number": r"\b([Tt]iers?\b|[Ee]ntry (…[, ]+(of|has|is|was)\b(?! already)|\d))",
    "an unfinished plural": r"\w\(e?s\)",
}
TYPED_AS_IT_STANDS = re.compile(
    r"`lorewright [a-z ]+( FILE)?`|\b\w+\.(yaml|json|png)\b|\S+://\S+|\{\{\w+\}\}|@@\w+|/lw-[a-z-]+.*|.*LOREWRIGHT_\w+_URL.*"
)
"""Commands, file names and addresses, which the user has to type or find. No other words would do."""


def faults_in(text):
    text = TYPED_AS_IT_STANDS.sub("", text)
    return [fault for fault, pattern in DEVELOPER_WORDING.items() if re.search(pattern, text)]


def test_no_error_code_comes_with_developer_wording():
    found = [f"{w.file}, {w.code}: {w.text} ({faults})" for w in all_wordings() if (faults := faults_in(w.text))]
    assert not found, "\n".join(found)


def test_the_search_finds_every_code_however_it_is_raised():
    codes = {wording.code for wording in all_wordings()}
    raised = re.compile(
        r'(?:Invalid|NotFound|Conflict|Failed|TooLarge|Failure|\.block|\.warn)\(\s*"([a-z_]+)",\s*f?"\w'
    )
    sources = [path for package in ("api", "worker", "lorewright") for path in (ROOT / package).rglob("*.py")]
    assert {code for path in sources for code in raised.findall(path.read_text("utf-8"))} <= codes
    assert {*FAILURES, "unauthorized", "chat_behind", "sources_gone", "hidden_skipped", "bad_draft"} <= codes


def test_every_button_is_for_a_code_that_exists():
    files = ("components/remedies.js", "dashboard/remedies.js")
    named = {
        code
        for file in files
        for code in re.findall(r'"([a-z]+(?:_[a-z]+)+)"', (ROOT / "web" / file).read_text("utf-8"))
    }
    assert named and named <= {wording.code for wording in all_wordings()}


@pytest.mark.parametrize(
    "text",
    [
        "draft.MemoryDraft.content: String should have at least 1 character",
        "If you mean it, repeat with force=true.",
        "Send its file with PUT /v1/chats/{chat} first.",
        "Set include_hidden.",
        "Set rebuild to write it afresh.",
        "Regeneration · entry 1",
        "Consolidation · tier 1",
        "role: 0 → null",
        "Import it with --name.",
    ],
)
def test_developer_wording_is_noticed(text):
    assert faults_in(text)


def test_every_kind_of_validation_error_is_put_plainly():
    context = dict.fromkeys(("gt", "ge", "lt", "le", "min_length", "max_length"), 2) | {"error": "is wrong"}
    for kind in get_args(ErrorType):
        fields = validation.fields_in([{"type": kind, "loc": ("auto_memory", "max_tokens", 0), "ctx": context}])
        assert [field.path for field in fields] == ["auto_memory.max_tokens.0"]
        assert faults_in(validation.sentence(fields)) == [], kind


def test_a_refusal_is_plain_and_names_its_fields_for_programs(api, model):
    def refusal(*request):
        api.refused(*request)
        return api.last_error["message"], [field["path"] for field in api.last_error["fields"]]

    api.use(model)
    api.put_chat(30)
    job = {"kind": "catchup", "chat": "tale", "params": {"interval": 0}}
    assert refusal("POST", "/jobs", job) == ("“Interval” must be at least 1.", ["params.interval"])
    assert refusal("PUT", "/profiles/other", {"model": "any"}) == ("“Address” is required.", ["base_url"])
    assert refusal("PATCH", "/settings", {"auto_memory": {"interval": "often"}}) == (
        "These settings cannot be used: “Interval” must be a whole number.",
        ["auto_memory.interval"],
    )
    api.run("memory")
    draft = api.wait(api.submit("regeneration", uid=0), "needs_review")
    assert refusal("POST", f"/jobs/{draft['id']}/review", {"decision": "approve", "draft": {"content": ""}}) == (
        "This draft cannot be saved: “Content” cannot be empty.",
        ["draft.content"],
    )
