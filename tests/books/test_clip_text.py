import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.books.clips.clip_text import Clip, source_hash
from lorewright.books.compaction import losses


def test_the_source_hash_is_memory_books_own():
    assert source_hash(3, {"comment": "001 - Gate", "key": ["gate"], "content": "é🚪"}) == "d2d12271"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Plain lore.", "=== New ===\n\nPlain lore.\n\n- More.\n\n=== END New ==="),
        ("=== Old ===\r\n- One.", "=== New ===\n\n- One.\n\n- More.\n\n=== END New ==="),
        ("=== Items ===\nRope.", "=== New ===\n\n=== Items ===\nRope.\n\n- More.\n\n=== END New ==="),
        (
            "Above.\n=== Older ===\n- One.\n=== END Older ===\nBelow.",
            "Above.\n\n=== New ===\n\n- One.\n\n- More.\n\n=== END New ===\n\nBelow.",
        ),
    ],
)
def test_an_entry_edited_by_hand_loses_no_text(content, expected):
    clip = Clip.of({"comment": "Old [STMB Clip] ", "content": content})
    assert clip.renamed("New").adding("More.").content == expected


_TEXTS = st.lists(st.sampled_from(["=== END H ===", "=== H ===", "- ", "a", " ", "\n", "\r\n"])).map("".join)


@given(st.lists(_TEXTS.filter(str.strip), max_size=4))
def test_no_clipped_text_can_break_the_section(texts):
    clip = Clip("H")
    for text in texts:
        clip = Clip.parse("H", clip.adding(text).content)
        assert clip.has(text)
        assert clip.lead == clip.tail == ""


def test_the_first_line_of_a_longer_bullet_is_not_a_duplicate():
    assert not Clip("H").adding("One.\n\nTwo.").has("One.")


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("Suddenly rain fell. Then I met Odo.", "Rain; met Odo's kin.", []),
        ("They met Odo and Ann.", "Odo had an announcement.", ["the name Ann"]),
        ("They paid the Toll, a toll of two.", "Paid two.", []),
        ("Maren left.", "She left.", ["the name Maren"]),
        ("Они встретили Ивана.", "Встреча.", ["the name Ивана"]),
        ("昨日、美咲は去った。", "去った。", ["the name 美咲"]),
        ("昨日、美咲は去った。", "美咲が去った。", []),
        ("{{User}} has {{getvar::gold}}.", "{{user}} is rich.", ["the macro {{getvar::gold}}"]),
        ("<status>\n## Open Threads\nA < b.\n</status>", "<status>b", ["the wrappers ## Open Threads, </status>"]),
    ],
)
def test_losses(before, after, lost):
    found = [problem.message for problem in losses(before, after, ["Maren", "美咲", "rain"])]
    assert found == [f"The draft has lost {what}." for what in lost]
