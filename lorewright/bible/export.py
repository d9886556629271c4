"""The bible as a document: Markdown, or one HTML page that needs no other file. Story text stays text in both."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lorewright.bible.models import KINDS, Bible, BibleLine

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@{}=^%]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
"""What Markdown or a common extension reads as markup anywhere in a line. GitHub makes links of addresses."""
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)]|(?<!\d)[-+:])")
_STYLE = """
:root { color-scheme: light dark; }
body { max-width: 42em; margin: 0 auto; padding: 1em 1em 4em; font: 1.1em/1.55 Georgia, serif; }
body { background: Canvas; color: CanvasText; overflow-wrap: anywhere; }
h2 { margin-top: 2em; border-bottom: 1px solid #8886; }
h3, h4 { margin-bottom: 0.3em; break-after: avoid; }
p, li { white-space: pre-line; }
li { margin-block: 0.4em; }
small { opacity: 0.8; font-family: system-ui, sans-serif; }
nav a { display: inline-block; margin-inline-end: 1em; padding-block: 0.6em; }
@media print { nav { display: none; } }
"""


@dataclass(frozen=True)
class DocumentHeading:
    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    note: str = ""


DocumentBlock = DocumentHeading | Paragraph | list[Paragraph]


def as_markdown(bible: Bible, inline_summaries: Sequence[BibleLine]) -> str:
    def paragraph(each: Paragraph, indent: str = "") -> str:
        lines = (_escaped(line) for line in each.text.splitlines() if line.strip())
        return f"  \n{indent}".join(lines) + (f" *({_escaped(each.note)})*" if each.note else "")

    def written(block: DocumentBlock) -> str:
        if isinstance(block, DocumentHeading):
            return f"{'#' * block.level} {_escaped(block.text)}"
        if isinstance(block, Paragraph):
            return paragraph(block)
        return "\n".join(f"- {paragraph(each, '  ')}" for each in block)

    return "\n\n".join(map(written, _blocks(bible, inline_summaries))) + "\n"


def as_html(bible: Bible, inline_summaries: Sequence[BibleLine]) -> str:
    def paragraph(tag: str, each: Paragraph) -> str:
        note = f" <small>({html.escape(each.note)})</small>" if each.note else ""
        return f'<{tag} dir="auto">{html.escape(each.text)}{note}</{tag}>'

    def written(number: int, block: DocumentBlock) -> str:
        if isinstance(block, DocumentHeading):
            return f'<h{block.level} id="s{number}" dir="auto">{html.escape(block.text)}</h{block.level}>'
        if isinstance(block, Paragraph):
            return paragraph("p", block)
        return f"<ul>{''.join(paragraph('li', each) for each in block)}</ul>"

    blocks = list(enumerate(_blocks(bible, inline_summaries)))
    title, *body = (written(number, block) for number, block in blocks)
    chapters = ((number, block) for number, block in blocks if isinstance(block, DocumentHeading) and block.level == 2)
    contents = "".join(f'<a href="#s{number}">{html.escape(block.text)}</a>' for number, block in chapters)
    page = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{html.escape(bible.title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<main>",
        title,
        f'<nav aria-label="Contents">{contents}</nav>',
        *body,
        "</main>\n</body>\n</html>\n",
    ]
    return "\n".join(page)


def _escaped(text: str) -> str:
    """One line of text, which Markdown shows as it is."""
    return _BLOCK_START.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def _blocks(bible: Bible, inline_summaries: Sequence[BibleLine]) -> Iterator[DocumentBlock]:
    yield DocumentHeading(1, bible.title)
    if bible.continues:
        yield Paragraph(f"This chat continues “{bible.continues}”.")
    if bible.spoilers:
        yield Paragraph("Spoilers are left out.")
    now = bible.now
    setting = [Paragraph(f"{label}: {each.text}") for label, each in (("Time", now.time), ("Place", now.place)) if each]
    people = [Paragraph("\n".join([each.name, *(line.text for line in each.lines)])) for each in now.people]
    yield from _section(2, "Now", [setting, *_section(3, "Who is there", [people])])
    yield from _section(2, "The story so far", _prose(bible.summary) if bible.summary else [])
    for title, lines in (("Deadlines", bible.deadlines), ("Open threads", bible.threads), ("Settled", bible.settled)):
        yield from _section(2, title, [_items(lines)])
    for kind, title in KINDS.items():
        pages: list[DocumentBlock] = []
        for page in (page for page in bible.pages if page.kind == kind):
            aliases = [Paragraph(f"Also called {', '.join(page.aliases)}.")] if page.aliases else []
            past = _section(4, "No longer so", [_items(page.past)])
            pages += _section(3, page.name, [*aliases, _items(page.true), *past])
        yield from _section(2, title, pages)
    for title, lines in (("Scenes", bible.scenes), ("Inline summaries", list(inline_summaries))):
        yield from _section(2, title, [block for line in lines for block in _scene(line)])
    yield from _section(2, "Your wishes", [_items(bible.wishes)])


def _section(level: int, title: str, blocks: Sequence[DocumentBlock]) -> list[DocumentBlock]:
    """A heading and its blocks, or nothing if they are empty."""
    filled = [block for block in blocks if block]
    return [DocumentHeading(level, title), *filled] if filled else []


def _items(lines: Sequence[BibleLine]) -> list[Paragraph]:
    return [Paragraph(line.text, "; ".join(line.notes)) for line in lines]


def _prose(line: BibleLine) -> list[DocumentBlock]:
    *first, last = [text for text in re.split(r"\n\s*\n", line.text) if text.strip()] or [""]
    return [*map(Paragraph, first), Paragraph(last, "; ".join(line.notes))]


def _scene(line: BibleLine) -> list[DocumentBlock]:
    start, end = (line.source.start, line.source.end) if line.source else (None, None)
    messages = "A scene" if start is None else f"Message {start}" if start == end else f"Messages {start}–{end}"
    return [DocumentHeading(3, line.title or messages), *_prose(line)]
