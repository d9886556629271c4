import pytest

from lorewright.living.extraction.duplicates import likeness


@pytest.mark.parametrize(
    ("new", "old", "score", "expected"),
    [
        ("maren keeps a key", "Maren keeps a key.", 0.1, "same"),
        ("Deep water frightens Maren.", "Maren is afraid of drowning.", 0.9, "same"),
        ("Deep water frightens Maren.", "Maren is afraid of drowning.", 0.8, "different"),
        ("Maren is scared of deep water.", "Maren is afraid of deep water.", 0.97, "same"),
        ("Maren hid the iron key.", "Maren hid the brass key.", 0.9, "different"),
        ("Maren hid the key.", "Maren hid the brass key.", 0.9, "same"),
        ("Maren hid the brass key.", "Maren hid the key.", 0.9, "fuller"),
        ("Maren doesn't trust Ivo.", "Maren trusts Ivo.", 0.9, "opposite"),
        ("Ivo trusts Maren.", "Maren trusts Ivo.", 0.99, "different"),
        ("Maren trusts Odo.", "Maren trusts Ivo.", 0.99, "different"),
        ("Ivo owes six eels.", "Ivo owes five eels.", 0.99, "different"),
        ("Ivo owes 12 eels.", "Ivo owes 13 eels.", 0.99, "different"),
        ("小明不喜欢下雨天", "小明喜欢下雨天", 0.95, "different"),
    ],
)
def test_only_what_says_the_same_counts_as_a_duplicate(new, old, score, expected):
    assert likeness(new, old, score) == expected
