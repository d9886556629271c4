"""The story bible as a file: complete, without spoilers unless asked for, and with story text as text."""

from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lorewright.bible.export import as_html, as_markdown
from lorewright.bible.models import Bible, BibleLine, BiblePage, Now
from tests.support.chats import story
from tests.support.extraction import add
from tests.support.folds import carrying, fold
from tests.support.lighthouse import MEMORY, SECRET, play

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = [*"\\`*_[]()<>&|~#!+-=:.1 \n\t", "<script>", "&amp;", "1. ", "---", "    ", "[a](b)", "word", "\n\n"]


class Reading(HTMLParser):
    """A page as a browser reads it."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags += [] if tag == "br" else [(tag, [name for name, _ in attrs])]

    def handle_data(self, data):
        self.words += data.split()


def saying(text):
    line, empty = BibleLine(id="a", text=text, notes=[text]), {"deadlines": [], "settled": [], "wishes": []}
    return Bible(
        title=text,
        continues=None,
        now=Now(time=None, place=None, people=[], scene=None),
        threads=[line],
        pages=[BiblePage(name=text, kind="people", true=[line])],
        summary=None,
        scenes=[BibleLine(id="b", title=text, text=text.replace("\n", "\na"))],
        people=[],
        spoilers=0,
        **empty,
    )


@pytest.mark.parametrize("page_of", [lambda bible: as_html(bible, []), lambda b: MARKDOWN.render(as_markdown(b, []))])
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=8).map("".join).filter(str.strip))
@example('<img src=x onerror="alert(1)"> ![a](b)\n# Title\n===\n| a |\n|---|')
def test_story_text_adds_no_element_and_loses_no_character(page_of, text):
    plain, marked = (Reading(page_of(saying(each))) for each in ("word", text))
    assert marked.tags == plain.tags
    assert "".join(marked.words).count("".join(text.split())) >= 7


@pytest.mark.parametrize("format_", ["markdown", "html"])
def test_the_file_has_every_part_and_no_spoilers_unless_asked_for(api, model, format_):
    play(api, model)
    fold(api, 6, 9, f"They lit the lamp. {SECRET}")
    add(api, "No spiders.", "wishes")
    hidden, shown = (
        api.request("GET", "/chats/tale/bible/export", format=format_, spoilers=spoilers) for spoilers in (False, True)
    )
    assert hidden.headers["content-type"] == f"text/{format_}; charset=utf-8"
    words = " ".join(Reading(hidden.text if format_ == "html" else MARKDOWN.render(hidden.text)).words)
    parts = ["Day 3, dusk", "a cut hand", "In 2 days", "Why has the lamp", "No longer so Ivo carries", MEMORY]
    assert [part for part in (*parts, "Messages 6–9 They lit the lamp.", "No spiders.") if part not in words] == []
    assert ("smuggles" in hidden.text, shown.text.count(SECRET)) == (False, 3)
    assert not {"src", "srcset"} & {name for _, names in Reading(hidden.text).tags for name in names}


def test_the_summaries_of_inline_summary_are_in_the_file(api):
    api.put_chat([carrying("They crossed by night.", story(3)), *story(2, start=3)])
    assert "They crossed by night." in api.request("GET", "/chats/tale/bible/export").text
