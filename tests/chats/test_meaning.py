"""Which edits change a message's meaning, and which only change a name."""

import pytest

from lorewright.chats.meaning import is_ordinary_word, meaning_of, means_the_same, renames_in


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a fish-hook", "a fishhook"),
        ("a fish hook", "A *fishhook*!"),
        ("She's here...", "“Shes  here…”\n"),
        ("_Run_, Ivo", "> **RUN** — `Ivo`~"),
        ("What.", "What?!"),
        ("1,000 crowns", "1000 crowns."),
        ("她笑了。", "她笑了！"),
    ],
)
def test_a_cosmetic_edit_keeps_the_meaning(old, new):
    assert meaning_of(old) == meaning_of(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("He lied.", "He died."),
        ("1.5 miles", "15 miles"),
        ("at -5 degrees", "at 5 degrees"),
        ("2-3 days", "23 days"),
        ("5%", "5"),
        ("I trust you", "I ~~trust~~ you"),
        ("Fine 🙂", "Fine 😡"),
        ("año", "ano"),
        ("Well go", "We’ll go"),
        ("Fine :)", "Fine :("),
        ("10²", "102"),
    ],
)
def test_any_other_edit_changes_it(old, new):
    assert meaning_of(old) != meaning_of(new)


@pytest.mark.parametrize(
    ("old", "new"), [("Pell", "Pellam"), ("Pell", "Pell Marrow"), ("Joss Pell", "Orin"), ("Пелл", "Пеллам")]
)
def test_a_name_replaced_in_several_messages_is_found(old, new):
    texts = ["{0} rows on.", "They wait for {0}, who is late.", "It is {0}'s boat.", '"Hush, {0}."']
    assert renames_in([(text.format(old), text.format(new)) for text in texts], {}) == {old: new}


def test_a_name_is_found_in_a_script_without_spaces():
    texts = ["{0}划船。", "他们在等{0}回来。", "这是{0}的船。"]
    assert renames_in([(text.format("小明"), text.format("小红")) for text in texts], {}) == {"小明": "小红"}


@pytest.mark.parametrize(
    "edits",
    [
        [("Pell rows.", "Joss rows.")] * 2,
        [("He lied again.", "He died again.")] * 5,
        [("Pell rows.", "Joss rows.")] * 3 + [("Pell hit Joss.", "Joss hit Joss.")],
    ],
)
def test_other_replacements_are_no_renames(edits):
    assert renames_in(edits, {}) == {}


@pytest.mark.parametrize(
    "edits",
    [
        [("Pell rows.", "Joss rows.")] * 3 + [("Pell's oar. PELL!", "Joss' oar. PELL!")],
        [("Маша ушла.", "Катя ушла.")] * 3 + [("Вижу Машу.", "Вижу Катю."), ("Дай Маше.", "Дай Кате.")],
        [("Pell rows.", "Pellam rows.")] * 20 + [("Pell, or Pellam.", "Pellam, or Pellam.")],
    ],
)
def test_a_rename_covers_the_forms_of_the_name(edits):
    renames = renames_in(edits, {})
    assert [edit for edit in edits if not means_the_same(*edit, renames)] == []


def test_a_swap_of_two_names_differs_from_a_swap_of_roles():
    swap = {"Ann": "Bo", "Bo": "Ann"}
    assert means_the_same("Ann hit Bo.", "Bo hit Ann.", swap)
    assert renames_in([("Ann hit Bo.", "Bo hit Ann.")] * 5, {}) == {}


@pytest.mark.parametrize(
    ("word", "before", "after", "is_ordinary"),
    [
        ("No", "There is no boat.", "No, I did.", True),
        ("死了", "猫死了。", "他死了。", True),
        ("Will", "It will rain.", "She saw Will.", False),
        ("Pellam", "Pell rows.", "Pellam rows.", False),
    ],
)
def test_an_ordinary_word_is_told_from_a_name(word, before, after, is_ordinary):
    assert is_ordinary_word(word, [before], [after]) is is_ordinary
