"""Turning a file's bytes into text and JSON, with errors that say where it is broken."""

import json
from typing import Any

from lorewright import jsontext
from lorewright.errors import Invalid, LorewrightError, TooLarge


def decode(raw: bytes, code: str) -> str:
    """Decode UTF-8, -16 or -32, with or without a byte order mark. Guessing other encodings would garble names."""
    encoding = json.detect_encoding(raw)
    try:
        return raw.decode(encoding, "surrogatepass").lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Invalid(
            code,
            f"Line {line} is not Unicode text.",
            "Export the file from SillyTavern again, or save it with the UTF-8 encoding.",
        ) from None


def parse(text: str, code: str, *, line: int | None = None) -> Any:
    """Parse JSON. `line` is the line number to report when `text` is one line of a file."""
    try:
        return jsontext.loads(text)
    except ValueError as error:
        raise _explain(error, code, line) from None


def _explain(error: ValueError, code: str, line: int | None) -> LorewrightError:
    where = f"Line {line}" if line else "The file"
    if isinstance(error, jsontext.TooDeep):
        return TooLarge("json_too_deep", f"{where} is {error}.")
    if isinstance(error, json.JSONDecodeError):
        message = (
            f"Line {line or error.lineno} is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        )
    else:
        message = f"{where} is not valid JSON: {error}."
    return Invalid(code, message, "Repair or remove that line, or export the file again. Nothing was imported.")
