import json

import pytest

from lorewright.books.titles import TitleFormat
from lorewright.text.strings import new_book_name
from tests.support.chats import fixture

SAMPLE = json.loads(fixture("title-cases.json"))
CONTEXT = {key: str(value) for key, value in SAMPLE["context"].items()}
# Where Memory Books has a defect, the title that was meant.
CORRECTED = {
    "digits-before-number": "The Gate 005",
    "summary-counts-too": "003 - The Gate",
    "placeholder-in-model-title": "001 - {{char}} leaves",
    "dollar-in-model-title": "001 - Paid $$ and $& more",
    "arc-hash": "Arc #02 The War",
}


@pytest.mark.parametrize("case", SAMPLE["cases"], ids=lambda case: case["id"])
def test_titles_match_memory_books(case):
    titles = TitleFormat(case["format"], case.get("tier", 0))
    tiers = case.get("existing_tiers") or [0] * len(case["existing_titles"])
    earlier = [title for title, tier in zip(case["existing_titles"], tiers, strict=True) if tier == titles.tier]
    number = max((titles.number_in(title) or 0 for title in earlier), default=0) + 1
    title = titles.render(number, CONTEXT | {"title": case["title"], "scene": f"Scene {case['scene']}"})
    assert title == CORRECTED.get(case["id"], case["expected"])


def test_renumbering_touches_only_the_sequence_number():
    assert TitleFormat("{{date}} [000] {{title}}").renumbered("2026-03-02 002 Room 2", 2, 3) == "2026-03-02 003 Room 2"
    assert TitleFormat().renumbered("The user's own title", 2, 3) == "The user's own title"


def test_a_new_books_name_is_a_safe_and_unused_file_name():
    assert new_book_name("{{chat}}", {"chat": 'a<b>:"c"?'}, set()) == "a_b___c__"
    assert new_book_name("x" * 99, {}, {"x" * 60, "x" * 60 + " 2"}) == "x" * 60 + " 3"
