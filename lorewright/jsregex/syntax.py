"""What a pattern's source alone says about its matches. Where the syntax is in doubt, the answer promises nothing."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""
      (?P<repeat> (?:[?*+] | \{\d+(?:,\d*)?\}) \?? )
    | (?P<group> \( (?:\?: | \?<\w+> | (?!\?)) )
    | (?P<lookaround> \(\?<?[=!] )
    | (?P<doubt> \(\? | \\[kpP] | \\u\{ | [{}] )
    | (?P<end> \) ) | (?P<bar> \| )
    | (?P<letter> [\w '",:;!@#%&=<>~-] )
    | \[ (?:\\. | [^\]\\])* \] | \\x\w{0,2} | \\u\w{0,4} | \\c. | \\\d+ | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)
_DEEPEST = 50
_LOOKS_AROUND = re.compile(r"\(\?(?!:|<\w)|[$^]|\\[0-9k]")
_ANY_CHARACTER = re.compile(r"\\[WDpPxuc]|[\x00-\x1f]|\\[bt]-")
_LINE_BREAK, _CONTROL_CHARACTER = re.compile(r"\\[sn]"), re.compile(r"\\S|\.")
_ESCAPED_SIGN = re.compile(r"\\[^\w\x00-\x1f]")


def required_texts(source: str) -> set[str]:
    """Return texts of which every match holds at least one, apart from letter case. They may be `{""}`."""
    tokens = [(found.lastgroup, found[0]) for found in _TOKEN.finditer(source)]
    kinds = [kind for kind, _ in tokens]
    opened = kinds.count("group") + kinds.count("lookaround")
    if "doubt" in kinds or opened > _DEEPEST or opened != kinds.count("end"):
        return {""}
    return _required(iter(tokens))


def _required(tokens: Iterator[tuple[str | None, str]]) -> set[str]:
    """Read alternatives up to the end of their group, and return the most telling requirement of each."""
    found: set[str] = set()
    parts: list[str | set[str]] = []
    for kind, text in tokens:
        if kind == "end":
            break
        if kind == "bar":
            found, parts = found | _most_telling(parts), []
        elif kind == "repeat":
            parts[-1:] = [*parts[-1:], {""}] if text.startswith("+") else [{""}]
        elif kind in ("group", "lookaround"):
            inside = _required(tokens)
            parts.append(inside if kind == "group" else {""})
        else:
            parts.append(text if kind == "letter" else {""})
    return found | _most_telling(parts)


def _most_telling(parts: list[str | set[str]]) -> set[str]:
    """Of the runs of letters and the groups in one alternative, return the one whose shortest text is longest."""
    runs = "".join(part if isinstance(part, str) else "\n" for part in parts).split("\n")
    choices = [*({run} for run in runs), *(part for part in parts if isinstance(part, set))]
    return max(choices, key=lambda texts: min(map(len, texts)))


def stays_within_a_part(source: str, flags: str) -> bool:
    r"""Whether a text made of parts joined by `\n\x01` can be searched part by part.

    That is so if the pattern has no anchor or lookaround, and cannot match both of those characters.
    """
    plain = _ESCAPED_SIGN.sub("_", source)
    if "y" in flags or _LOOKS_AROUND.search(plain) or _ANY_CHARACTER.search(plain):
        return False
    crosses_lines = _LINE_BREAK.search(plain) or ("s" in flags and "." in plain)
    return not (crosses_lines and _CONTROL_CHARACTER.search(plain))
