"""Which sentences give a secret away, whom a name means, and what is kept of a model's private parts."""

import json

import pytest

from lorewright.books.cast.members import Cast, Member
from lorewright.books.memory_reply import read_scene
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, LeakFinder, Secret
from lorewright.books.privacy.parts import SceneSecrets
from lorewright.books.privacy.speakers import Speakers
from lorewright.chats.messages import Message
from lorewright.llm.exchange import Reply
from tests.support.casts import CREW
from tests.support.secrets import KILLING, LINES, PUBLIC, SECRETS, scene

GROUP = Speakers(Cast("group", "Crew", [Member(f"{name}.png", name) for name in CREW]), Member("", "Maren"), "Ivo Reed")
BLINDNESS = "Maren is losing her sight and will be blind by spring. She has told no one."
FINDER = LeakFinder([Secret(text, public=PUBLIC) for text in (*(s["text"] for s in SECRETS), BLINDNESS)], GROUP.names)


def separated(private, content=PUBLIC, lines=LINES, **fields):
    reply = {"title": "Dusk", "content": content, "keywords": ["Joss"], "private": private} | fields
    messages = [Message(data, id=n, position=n, hash="", hidden_by_us=False) for n, data in enumerate(scene(lines))]
    return SceneSecrets(GROUP, messages).separate(read_scene(Reply(json.dumps(reply))))


@pytest.mark.parametrize(
    "line",
    [
        "Ivo killed Joss.",
        "- Mysteries: who killed Joss (it was Ivo)",
        "- Joss was kicked off the parapet.",
        "**Odo**: is paid in silver by Lusk",
        "Maren: slowly going blind",
        "- Odo reports to Lusk every market day.",
        "Maren: failing eyesight, hidden from the others",
        "- Ivo feels guilty for lying to Odo.",
        "Belongings: Ivo has a knife, a lamp, a purse, a coil of rope and a forged will.",
    ],
)
def test_a_line_that_gives_a_secret_away_is_dropped(line):
    assert FINDER.redact(f"Place: the ferry\n{line}\nTime: dusk") == "Place: the ferry\nTime: dusk"


@pytest.mark.parametrize(
    "line",
    [
        "Joss fell from the customs roof.",
        "Ivo asked the secretary about Joss.",
        "- Odo mourns Joss, and wants to know why he fell.",
        "Ivo wears a wet coat.",
        "Ivo and Maren keep the cargo hidden from the excise men.",
        "Maren hopes to repaint the ferry in spring.",
        "Pell told no one about the porridge.",
        "Ivo and Maren:",
    ],
)
def test_a_line_that_only_shares_a_word_stays(line):
    assert FINDER.redact(line) == line


def test_a_leak_may_use_the_words_of_the_secrets_message():
    source = "The stew is cold. He caught my ankle and I kicked. I killed him. You cannot tell Odo. Pass the salt."
    secret = Secret("Ivo kicked Joss off the roof when Joss caught his ankle.", public=PUBLIC, source=source)
    kept = "Ivo found the stew cold. Odo wonders who killed Joss, and why."
    assert LeakFinder([secret], GROUP.names).redact(f"{kept} Ivo killed Joss.") == kept


def test_only_the_offending_sentences_of_a_paragraph_go():
    text = "Odo went ashore. Ivo admitted that he had killed Joss. Maren swore not to tell. The tide turned."
    assert FINDER.redact(text) == "Odo went ashore. The tide turned."


@pytest.mark.parametrize(
    ("secret", "kept", "leak"),
    [
        ("Ivo hat den Wächter vom Dach gestoßen.", "Ivo ist mit der Fähre gekommen.", "Den Wächter hat Ivo gestoßen."),
        ("美咲は毒薬を井戸に入れた。", "美咲は市場へ行った。", "井戸の毒薬は美咲のものだ。"),
    ],
)
def test_other_languages(secret, kept, leak):
    assert LeakFinder([Secret(secret)], ["Ivo", "美咲"]).redact(f"{kept}\n{leak}") == kept


@pytest.mark.parametrize(
    ("names", "members"),
    [
        (["maren", "Odo Hale", "Pell.png"], CREW),
        (["Captain Maren (the pilot)"], ("Maren",)),
        (["Odo's wife", "everyone but Pell", "Lusk", "Ivo"], ()),
        (["Everyone"], CREW),
    ],
)
def test_whom_names_mean(names, members):
    assert tuple(member.name for member in GROUP.knowing(names)) == members


def test_a_repeated_secret_leaves_the_content_the_title_and_the_keywords():
    draft = separated(
        SECRETS,
        f"{PUBLIC} Ivo told Maren that he had killed Joss. Odo was selling gossip to Lusk.",
        title="The Killing",
        keywords=["Joss", "parapet", "Lusk", "ankle", "Saltmarsh"],
    )
    assert (draft.title, draft.content, draft.keywords) == ("Joss, Saltmarsh", PUBLIC, ["Joss", "Saltmarsh"])
    assert [part.keywords for part in draft.private] == [["parapet", "ankle"], ["Lusk"], []]


@pytest.mark.parametrize("content", ["", KILLING["text"]])
def test_a_scene_may_be_private_throughout(content):
    draft = separated([KILLING], content)
    assert (draft.content, len(draft.private)) == (NOTHING_PUBLIC, 1)


def test_what_everyone_knows_is_public():
    draft = separated([{"text": "A gull stole the bread.", "known_to": ["Ivo", *CREW]}])
    assert (draft.content, draft.private) == (f"{PUBLIC}\nA gull stole the bread.", [])


def test_a_model_that_marks_everything_keeps_only_the_real_secret():
    plain = [
        "Rain drummed on the wheelhouse.",
        "The ferry left for Saltmarsh at dusk.",
        "Pell had porridge on the hob.",
    ]
    marked = [{"text": text, "known_to": ["Maren"]} for text in plain]
    draft = separated([*marked, KILLING], " ".join([*plain, KILLING["text"]]))
    assert (draft.content, [part.text for part in draft.private]) == (" ".join(plain), [KILLING["text"]])


def test_scenery_is_no_secret():
    rain = "Rain drummed on the wheelhouse."
    draft = separated([{"text": rain, "known_to": ["Maren"]}], f"{rain} {PUBLIC}")
    assert (draft.content, draft.private) == (f"{rain} {PUBLIC}", [])


@pytest.mark.parametrize(
    ("private", "expected"),
    [
        (None, []),
        ("none", []),
        ([{"text": "...", "known_to": []}, 7, {}], []),
        ({"text": "Odo is a spy.", "knownTo": "Odo and Lusk"}, [("Odo is a spy.", ["Odo", "Lusk"])]),
        (["Odo is a spy."], [("Odo is a spy.", [])]),
    ],
)
def test_loose_forms_of_the_private_field(private, expected):
    assert [(part.text, part.known_to) for part in separated(private).private] == expected
