"""Removing from a message whatever a reader would not call the story: reasoning, HTML, images and variables."""

import re
from collections.abc import Mapping

from selectolax.lexbor import LexborHTMLParser, LexborNode

_REASONING_TAGS = r"think|thinking|reasoning|reflection|analysis|scratchpad|cot|seed:think|think_nya~?"
_REASONING_MARKER = re.compile(
    rf"""(?P<opens> <(?:{_REASONING_TAGS})(?:\s+[\w-]+=[^<>]*)?> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|>
                  | <\|START_THINKING\|> | <\|channel\|>analysis | <\|channel>thought | \A\s*<thoughts?> )
       | (?P<closes> </(?:{_REASONING_TAGS})> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|> | <\|END_THINKING\|>
                  | <\|channel\|>final<\|message\|> | <channel\|> )
       | </thoughts?>""",
    re.VERBOSE | re.IGNORECASE,
)
_DATA_URI = re.compile(r"\bdata:[\w.+-]+/[\w.+-]+(?:;[\w=-]+)*,[^\s\"')<>]*", re.IGNORECASE)
_MARKDOWN_IMAGE = re.compile(r"!\[([^\[\]\n]*)\]\([^()\n]*\)")
_MACRO = re.compile(
    r"""\{\{\s*(?P<name>char|user)\s*\}\} | <(?P<old_name>BOT|CHAR|USER)>
      | \{\{(?: // | (?:set|get|add|inc|dec|flush)(?:global)?var:: | \w+_variable:: | (?:trim|noop)(?=\}\}) )
            (?:[^{}]|\{\{[^{}]*\}\})*+ \}\}""",
    re.VERBOSE | re.IGNORECASE,
)
_HTML_FENCE = re.compile(r"^```html[ \t]*\n((?:(?!```).)*+)```", re.MULTILINE | re.DOTALL | re.IGNORECASE)

_ATTRIBUTE = r"""[\w:@.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)|open|hidden|controls|autoplay|loop|muted|checked"""
_TAG = re.compile(
    rf"""<!--|<!doctype[^<>]*>
       | <(?P<closing>/)?(?P<name>[^\W\d_][\w:-]*+)(?P<attributes>(?:\s+(?:{_ATTRIBUTE}))*+)\s*(?P<empty>/)?>
       | <""",
    re.VERBOSE | re.IGNORECASE,
)
_MOST_TAGS = 20_000
"""Any further ones stay text, because parsing takes time quadratic in the depth of nesting."""
_DROPPED = frozenset({"style", "script", "svg", "template", "noscript", "iframe", "head", "title", "custom-style"})
_VARIABLES = re.compile(r"variable|placeholder|json_?patch|table_?edit|^(?:set_?)?vars?$", re.IGNORECASE)
_PARAGRAPHS = frozenset({"p", "details", "table", "blockquote", "pre", "ul", "ol", "dl", "hr", "fieldset"})
_BLOCK_NAMES = "br div li tr dt summary section article header footer center caption h1 h2 h3 h4 h5 h6"
_OTHER_NAMES = """a abbr audio b big body button code dd del em figcaption figure font html i img input ins label link
mark marquee meta meter progress q rp rt ruby s small source span strike strong sub sup tbody td tfoot th thead
time u video"""
_LINES = frozenset(_BLOCK_NAMES.split())
_HTML_TAGS = _DROPPED | _PARAGRAPHS | _LINES | set(_OTHER_NAMES.split())
_BOXES = frozenset({"span", "label", "button", "figcaption"})
_FOLDED_REASONING = re.compile(r"\W*(?:thinking|reasoning|thought process|思考|思维链)\W*", re.IGNORECASE)


def without_markup(text: str, names: Mapping[str, str]) -> str:
    """The text as a reader sees it. `names` fills `{{char}}` and `{{user}}`. Plain text comes back unchanged."""
    if "<" not in text and "{{" not in text and "[" not in text and "◁" not in text and "data:" not in text:
        return text
    plain = _MARKDOWN_IMAGE.sub(r"\1", _DATA_URI.sub("", _without_reasoning(text)))
    plain = _MACRO.sub(lambda macro: _macro_value(macro, names), plain)
    if "<" in plain:
        plain = _without_html(plain)
    return text if plain == text else re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, plain.split("\n")))).strip()


def _without_reasoning(text: str) -> str:
    """Reasoning may lack its opening tag, which was part of the prompt, or its closing tag, if it was cut off."""
    kept: list[str] = []
    opened, at = None, 0
    for marker in _REASONING_MARKER.finditer(text):
        if opened is None and marker["opens"]:
            kept.append(text[at : marker.start()])
            opened = at = marker.start()
        elif opened is not None and not marker["opens"]:
            opened, at = None, marker.end()
        elif marker["closes"] and not kept:
            kept, at = [""], marker.end()
    was_cut_off = opened is not None and not "".join(kept).strip()
    return "".join(kept) + ("" if was_cut_off else text[at:])


def _macro_value(macro: re.Match[str], names: Mapping[str, str]) -> str:
    if not (name := (macro["name"] or macro["old_name"] or "").lower()):
        return ""
    return names.get("char" if name == "bot" else name) or macro[0]


def _without_html(text: str) -> str:
    """A parser takes any `<word` for a tag, so each `<` that opens none is escaped first."""
    text = _HTML_FENCE.sub(r"\1", text)
    closed = {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closing"]}
    last_comment_end, tags = text.rfind("-->"), 0

    def escaped_unless_markup(tag: re.Match[str]) -> str:
        nonlocal tags
        if tags >= _MOST_TAGS or not _is_markup(tag, closed, last_comment_end):
            return "&lt;" + tag[0][1:]
        tags += 1
        if (name := tag["name"]) is None or name.lower() in _HTML_TAGS:
            return tag[0]
        if tag["empty"] or name.lower() not in closed:
            return ""
        # A card's own tag may be in any script, which the parser does not accept.
        return f"<{tag['closing'] or ''}{'template' if _VARIABLES.search(name) else 'section'}>"

    html = _TAG.sub(escaped_unless_markup, text)
    return _text_of(LexborHTMLParser(f"<body>{html}")) if tags else text


def _is_markup(tag: re.Match[str], closed: set[str], last_comment_end: int) -> bool:
    """`<b>` and `<status>…</status>` are markup. `<3`, `<Run!>`, `<Time>` and `<i can hear you>` are not."""
    if (name := tag["name"]) is None:
        return tag.start() < last_comment_end if tag[0] == "<!--" else tag[0] != "<"
    if name.lower() in closed or tag["empty"] or "=" in tag["attributes"] or "placeholder" in name.lower():
        return True
    return name in _HTML_TAGS or name in ("BR", "HR", "P")


def _text_of(document: LexborHTMLParser) -> str:
    """Blocks become lines, and a table's rows `label: value`, in which form a status panel is recognised later."""
    for summary in reversed(document.css("details > summary")):
        if _FOLDED_REASONING.fullmatch(summary.text()) and summary.parent:
            summary.parent.decompose()
    document.strip_tags(list(_DROPPED), recursive=True)
    for node in document.css("body *"):
        if before := _separator_before(node):
            node.insert_before(before)
        if node.tag == "img":
            node.insert_after(node.attributes.get("alt") or node.attributes.get("title") or "")
        elif node.tag == "hr":
            node.insert_after("---\n\n")
        elif node.tag in _PARAGRAPHS:
            node.insert_after("\n\n")
        elif node.tag in _LINES and node.tag not in ("br", "dt"):
            node.insert_after("\v")
    text = document.body.text() if document.body else ""
    return re.sub(r"\s++", lambda gap: _one_break(gap[0]) if "\v" in gap[0] else gap[0], text)


def _one_break(gap: str) -> str:
    return "\n\n" if "\n\n" in gap else "\n"


def _separator_before(node: LexborNode) -> str:
    """A vertical tab stands for a line break that merges with its neighbours."""
    if node.tag == "br":
        return "\n"
    if node.tag in _PARAGRAPHS | _LINES:
        return "\n\n" if node.tag in _PARAGRAPHS else "\v"
    previous = node.prev
    if node.tag in ("td", "th", "dd"):
        while previous and previous.is_text_node:
            previous = previous.prev
        return "" if previous is None else " " if previous.text().rstrip().endswith(":") else ": "
    if node.tag in _BOXES and previous and not previous.is_text_node and len(before := previous.text().strip()) > 1:
        return " " if before.endswith(":") else "\v"
    return ""
