"""Removing from a message whatever a reader would not call the story: reasoning, HTML, images and variables."""

import re
from collections.abc import Mapping
from html import entities, unescape

from selectolax.lexbor import LexborHTMLParser, LexborNode

_REASONING_TAGS = r"(?:\w+:)?think(?:ing|_\w+~?)?|reasoning|scratchpad|cot|思考|思维链"
_AMBIGUOUS_TAGS = r"thoughts?|reflection|analysis"
"""A story uses these tags too, so they are reasoning only at the start of a message."""
_REASONING_MARKER = re.compile(
    rf"""(?P<opens> <(?:{_REASONING_TAGS})(?:\s+[\w-]+=[^<>]*)?> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|>
                  | <\|START_THINKING\|> | <\|channel\|>analysis | <\|channel>thought )
       | (?P<closes> </(?:{_REASONING_TAGS})> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|> | <\|END_THINKING\|>
                  | <\|channel\|>final<\|message\|> | <channel\|> )
       | (?P<may_open> <(?:{_AMBIGUOUS_TAGS})> ) | </(?:{_AMBIGUOUS_TAGS})>""",
    re.VERBOSE | re.IGNORECASE,
)
_TAG_OPENING_A_LINE = re.compile(r"^<(\w+)>", re.MULTILINE)
_NEVER_SHOWN = re.compile(
    rf"""<\|start\|>assistant | <[|｜][\w▁]+[|｜]>                  # a model's control tokens
       | ^```(?:{_REASONING_TAGS})\n (?>(?!```).)*+ ```
       | <%(?>(?!<%|%>).)*+%>                                      # template code
       | \bimage\#\#\#[^#]*\#\#\# | <img="[^"<>]*">                # requests for a picture
       | \[\]\(\#[^()]*\)                                          # a comment in Markdown
       | <[a-z]+\s+[\w-]+=["'][^<>\n]*+\Z                          # a tag that was cut off""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_MAY_BE_MARKUP = re.compile(r"[<\[◁&]|\{\{|data:|```|###")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
_DATA_URI = re.compile(r"\bdata:[\w.+-]+/[\w.+-]+(?:;[\w=-]+)*,[^\s\"')<>]*", re.IGNORECASE)
_MARKDOWN_IMAGE = re.compile(r"!\[([^\[\]\n]*)\]\((?>[^()\n]|\([^()\n]*\))*+\)")
_MACRO = re.compile(
    r"""\{\{\s*(?P<name>char|user)\s*\}\} | <(?P<old_name>BOT|CHAR|USER)>
      | \{\{(?: // | (?:set|get|add|inc|dec|flush)(?:global)?var:: | (?:\w+_variable|img):: | (?:trim|noop)(?=\}\}) )
            (?>[^{}]|\{\{[^{}]*\}\})*+ \}\}""",
    re.VERBOSE | re.IGNORECASE,
)
_HTML_FENCE = re.compile(r"^```html[ \t]*\n((?>(?!```).)*+)```", re.MULTILINE | re.DOTALL | re.IGNORECASE)

_ATTRIBUTE = r"""[\w:@.-]++\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)"""
_ATTRIBUTES = rf"(?>\s+(?:open|hidden|controls)\b)*+(?:\s+{_ATTRIBUTE}(?>\s*{_ATTRIBUTE}|\s+[\w-]+)*+)?"
"""Bare words count as attributes only after one with a value, so that `<i can hear you>` is no tag."""
_TAG = re.compile(
    rf"""<!--|<!doctype[^<>]*>
       | <(?P<closing>/)?(?P<name>[^\W\d_][\w:-]*+)(?P<attributes>{_ATTRIBUTES})\s*(?P<empty>/)?>
       | <""",
    re.VERBOSE | re.IGNORECASE,
)
_MOST_TAGS = 10_000
"""Any further ones stay text, because parsing takes time quadratic in the depth of nesting."""
_DROPPED = frozenset({"style", "script", "svg", "template", "noscript", "iframe", "custom-style", "rt", "rp"})
_VARIABLES = re.compile(
    r"variable|placeholder|json_?patch|table_?edit|im(?:g|age)_?(?:think|prompt)|^(?:set_?)?vars?$", re.IGNORECASE
)
_HEAD = re.compile(r"<head>(?>(?!</?head>).)*+</head>", re.DOTALL)
_PARAGRAPHS = frozenset({"p", "details", "table", "blockquote", "pre", "ul", "ol", "dl", "hr", "fieldset"})
_BLOCK_NAMES = "br div li tr dt summary section article header footer center caption h1 h2 h3 h4 h5 h6"
_OTHER_NAMES = """a abbr audio b big body button code dd del em figcaption figure font html i img input ins label link
mark marquee meta meter progress q ruby s small source span strike strong sub sup tbody td tfoot th thead
time u video"""
_LINES = frozenset(_BLOCK_NAMES.split())
_HTML_TAGS = _PARAGRAPHS | _LINES | set(_OTHER_NAMES.split())
_BOXES = frozenset({"span", "label", "button", "figcaption"})
_FOLDED_REASONING = re.compile(
    rf"\W*+(?:{_REASONING_TAGS}|thought process|thinking process|thought for \d.*|思考过程)\W*", re.IGNORECASE
)


def without_markup(text: str, names: Mapping[str, str]) -> str:
    """The text as a reader sees it. `names` fills `{{char}}` and `{{user}}`. Plain text comes back unchanged."""
    if not _MAY_BE_MARKUP.search(text):
        return text
    plain = _NEVER_SHOWN.sub("", _without_reasoning(text))
    plain = _MARKDOWN_IMAGE.sub(r"\1", _DATA_URI.sub("", plain))
    plain = _without_html(_MACRO.sub(lambda macro: _macro_value(macro, names), plain))
    plain = _ENTITY.sub(_decoded, plain)
    return text if plain == text else re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, plain.split("\n")))).strip()


def _without_reasoning(text: str) -> str:
    """Reasoning may lack its opening tag, which was part of the prompt, or its closing tag, if it was cut off."""
    kept: list[str] = []
    opened, at, story_began = None, 0, False
    for marker in _REASONING_MARKER.finditer(text):
        if opened:
            if marker["closes"] or (opened["may_open"] and marker.lastgroup is None):
                opened, at = None, marker.end()
        elif marker["opens"] or (marker["may_open"] and not story_began):
            before = _NEVER_SHOWN.sub("", text[at : marker.start()])
            story_began = story_began or bool(before.strip())
            if marker["opens"] or not story_began:
                kept.append(before)
                opened, at = marker, marker.start()
        elif marker["closes"] and not kept:
            kept, at = [""], marker.end()
    if opened and not story_began:
        at = _end_of_unclosed_reasoning(text, opened)
    return "".join(kept) + text[at:]


def _end_of_unclosed_reasoning(text: str, opened: re.Match[str]) -> int:
    """It ends where a card's tag around the story begins. `<Think> he said` is speech, and so has no length."""
    if re.match(r" [a-z]", text[opened.end() :]):
        return opened.start()
    closed = set(re.findall(r"</(\w+)>", text))
    tags = (tag for tag in _TAG_OPENING_A_LINE.finditer(text, opened.end()) if tag[1] in closed)
    return next((tag.start() for tag in tags if text.endswith(f"</{tag[1]}>")), len(text))


def _decoded(entity: re.Match[str]) -> str:
    return unescape(entity[0]) if entity[0][1] == "#" else entities.html5.get(entity[0][1:], entity[0])


def _macro_value(macro: re.Match[str], names: Mapping[str, str]) -> str:
    if not (name := (macro["name"] or macro["old_name"] or "").lower()):
        return ""
    return names.get("char" if name == "bot" else name) or macro[0]


def _without_html(text: str) -> str:
    """A parser takes any `<word` for a tag, so each `<` that opens none is escaped first."""
    text = _HEAD.sub("", _HTML_FENCE.sub(r"\1", text))
    closed = {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closing"]}
    last_comment_end, last_brace, tags = text.rfind("-->"), text.rfind("{"), 0

    def escaped_unless_markup(tag: re.Match[str]) -> str:
        nonlocal tags
        name = (tag["name"] or "").lower()
        holds_code = name in _DROPPED or bool(_VARIABLES.search(name))
        # A block of code that was cut off runs to the end. A mere mention of `<script>` must not take the story along.
        code_follows = tag.end() <= last_brace and text[tag.end()] != " "
        is_cut_off = holds_code and code_follows and name not in closed and not tag["empty"]
        if tags >= _MOST_TAGS or not (is_cut_off or _is_markup(tag, closed, last_comment_end)):
            return "&lt;" + tag[0][1:].replace("<", "&lt;")
        tags += 1
        if is_cut_off and "placeholder" not in name:
            return "<template>"
        if not name or name in _HTML_TAGS or name in _DROPPED & closed:
            return tag[0]
        if tag["empty"] or name not in closed:
            return ""
        # A card's own tag may be in any script, which the parser does not accept.
        return f"<{tag['closing'] or ''}{'template' if holds_code else 'section'} name='{name}'>"

    # Entities are decoded later, because the parser would also decode the `&not` of `this&not that`.
    html = _TAG.sub(escaped_unless_markup, text.replace("&", "\0"))
    return _text_of(LexborHTMLParser("<body>" + html.replace("\0", "&amp;"))) if tags else text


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
    for table in reversed(document.css("table")):
        _label_single_row(table)
    for node in document.css("section > section[name]"):
        if (
            node.child
            and not node.child.next
            and re.fullmatch(r"[^\n.!?…。！？\"”」]{1,40}", node.child.text_content or "")
        ):
            node.child.insert_before(f"{node.attributes['name']}: ")
    for node in document.css("body *"):
        if before := _separator_before(node):
            node.insert_before(before)
        if node.tag == "img":
            node.insert_after(node.attributes.get("alt") or node.attributes.get("title") or "")
        elif node.tag in ("s", "del", "strike"):
            node.insert_before("~~")
            node.insert_after("~~")
        elif node.tag == "hr":
            node.insert_after("---\n\n")
        elif node.tag in _PARAGRAPHS:
            node.insert_after("\n\n")
        elif node.tag in _LINES and node.tag not in ("br", "dt"):
            node.insert_after("\v")
    text = document.body.text() if document.body else ""
    return re.sub(r"\s++", lambda gap: _one_break(gap[0]) if "\v" in gap[0] else gap[0], text)


def _label_single_row(table: LexborNode) -> None:
    """A table with one row of values under its headings becomes a `heading: value` line for each."""
    rows = [list(row.iter()) for group in table.iter() for row in group.iter()]
    has_headings = len(rows) == 2 and len(rows[0]) == len(rows[1]) and all(cell.tag == "th" for cell in rows[0])
    if has_headings and not table.css_first("caption, td *"):
        lines = (f"{heading.text().strip()}: {cell.text().strip()}" for heading, cell in zip(*rows, strict=True))
        table.insert_before("\n\n" + "\n".join(lines) + "\n\n")
        table.decompose()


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
