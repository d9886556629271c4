"""Turning a file's bytes into text and JSON, with errors that say where it is broken."""

import io
import json
from collections.abc import Generator
from typing import IO, Any

from lorewright import jsontext, limits
from lorewright.errors import Invalid, LorewrightError, TooLarge


def decode(raw: bytes, code: str) -> str:
    """Decode UTF-8, -16 or -32, with or without a byte order mark. Guessing other encodings would garble names."""
    try:
        return raw.decode(json.detect_encoding(raw), "surrogatepass").lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise _not_unicode(error, code) from None


def filled_lines(file: IO[bytes], code: str) -> Generator[tuple[int, str], None, None]:
    """Like `decode`, a line at a time. Yield each line that is not blank, with its number."""
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    text, number = io.TextIOWrapper(file, encoding, "surrogatepass"), 0
    try:
        while line := text.readline(limits.REQUEST_BYTES + 1):
            number += 1
            if len(line) > limits.REQUEST_BYTES:
                raise _too_large()
            if line := (line.lstrip("\ufeff") if number == 1 else line).rstrip():
                yield number, line
    except UnicodeDecodeError as error:
        raise _not_unicode(error, code, number) from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def read_whole(file: IO[bytes]) -> bytes:
    if file.seek(0, io.SEEK_END) > limits.REQUEST_BYTES:
        raise _too_large()
    file.seek(0)
    return file.read()


def _too_large() -> TooLarge:
    return TooLarge(
        "request_too_large", "The file is over the limit of 200 MB.", "Only a chat in JSON lines may be larger."
    )


def _not_unicode(error: UnicodeDecodeError, code: str, lines_before: int = 0) -> Invalid:
    line = lines_before + error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
    hint = "Export the file from SillyTavern again, or save it with the UTF-8 encoding."
    return Invalid(code, f"Line {line} is not Unicode text.", hint)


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
