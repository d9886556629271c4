"""SillyTavern's config.yaml. One value is edited in the text, so that comments and layout stay as they are."""

import re

_FIRST_CONTENT = re.compile(r"(?m)^\ufeff?( *)(?!---)([^\s#%\ufeff])")
_SCALAR = r""""(?:[^"\\\r\n]|\\.)*"|'[^'\r\n]*'"""


def _find(text: str, key: str) -> re.Match[str] | None:
    """The top-level `key`. Its value is the group `value`."""
    first = _FIRST_CONTENT.search(text)
    indent, opening = first.groups() if first else ("", "")
    if opening == "{":  # the file is written as JSON
        before, plain = r"[{,]\s*", r"[^\s,}]*"
    else:
        before, plain = rf"^\ufeff?{indent}", r"(?:[^\s#](?:[^\r\n]*?\S)??(?=[ \t]+#|[ \t]*\r?$))?"
    return re.search(rf"""(?m){before}["']?{key}["']?[ \t]*:(?P<gap>[ \t]*)(?P<value>{_SCALAR}|{plain})""", text)


def read_value(text: str, key: str) -> str:
    """The value of a top-level key without its quotes, or nothing if it is not set."""
    value = found["value"] if (found := _find(text, key)) else ""
    if value.startswith('"'):
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value[1:-1] if value.startswith("'") else value


def with_value(text: str, key: str, value: str) -> str:
    if found := _find(text, key):
        rest = text[found.end() :]
        return text[: found.start("gap")] + (found["gap"] or " ") + value + " " * rest.startswith("#") + rest
    first = _FIRST_CONTENT.search(text)
    if first and first[2] == "{":
        return f'{text[: first.end()]}"{key}": {value}, {text[first.end() :]}'
    newline = "\r\n" if "\r\n" in text else "\n"
    ended = text if not text or text.endswith("\n") else text + newline
    return f"{ended}{first[1] if first else ''}{key}: {value}{newline}"
