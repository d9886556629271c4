import pytest

from lorewright.books.excerpts import write_excerpts
from lorewright.chats.messages import Line


def lines(*texts):
    return [Line({"name": "Maren", "mes": text}) for text in texts]


def test_the_central_sentences_and_rare_names_are_chosen():
    everyday = lines(*["The ferry creaks on the river."] * 30)
    scene = lines(
        "The ferry creaks on the river. Well, fine.",
        "Mr. Quill hid the ledger at Tallow Point. Maren nods.",
        "We must fetch the ledger from Tallow before Quill does.",
    )
    draft = write_excerpts(scene, everyday + scene)
    assert "Maren: Mr. Quill hid the ledger at Tallow Point." in draft.content.split("\n")
    assert "Well, fine." not in draft.content
    assert set(draft.keywords[:4]) == {"Quill", "Tallow", "Point", "ledger"}
    assert "Maren" not in draft.keywords


@pytest.mark.parametrize("text", ["阿岚把铜铃交给船夫。船夫收下了铜铃。", "...", "🚪", "no " * 5000])
def test_any_scene_gives_a_quotation_and_a_keyword(text):
    draft = write_excerpts(lines(text), [])
    assert draft.content.split("\n")[1].removeprefix("Maren: ") in text
    assert draft.keywords
