"""The process that runs patterns: JSON in, JSON out. It imports nothing of ours, so that it starts at once."""

import faulthandler
import json
import sys
from collections.abc import Iterator
from typing import Any

import regress


class Matcher:
    """A wrapper for `regress`, which leaves the `g` and `y` flags to its caller and counts in UTF-8 bytes."""

    def __init__(self, source: str, flags: str) -> None:
        self._regex, self._flags = regress.Regex(_utf8(source).decode(), flags), flags

    def matches(self, texts: list[str]) -> list[bool]:
        return [next(self._find(_utf8(text)), None) is not None for text in texts]

    def replace(self, text: str, replacement: list[Any], trim: list[str], most: int) -> str:
        data, pieces, done, length = _utf8(text), [], 0, 0
        for match in self._find(data):
            pieces.append(data[done : match.range().start].decode())
            done = match.range().stop
            for part in replacement:
                pieces.append(part if isinstance(part, str) else _group(data, match, part["group"], trim))
                if (length := length + len(pieces[-1])) > most:
                    raise OverflowError
        return "".join(pieces) + data[done:].decode()

    def _find(self, data: bytes) -> Iterator[regress.Match]:
        text = data.decode()
        if "g" in self._flags:
            found = self._regex.find_iter(text) or ()
        else:
            found = [first] if (first := self._regex.find(text)) else []
        previous = None
        for match in found:
            if "y" in self._flags and not _follows(data, previous, match.range()):
                return
            previous = match.range()
            yield match


def _follows(data: bytes, previous: slice | None, current: slice) -> bool:
    """After an empty match, the search goes on one character later."""
    if previous is None:
        return not current.start
    return len(data[previous.stop : current.start].decode()) == int(previous.start == previous.stop)


def _group(data: bytes, match: regress.Match, which: int | str, trim: list[str]) -> str:
    where = match.group(which) if isinstance(which, int) else match.named_group(which)
    text = data[where].decode() if where else ""
    for unwanted in trim:
        text = text.replace(unwanted, "")
    return text


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _begin(step: int) -> None:
    """Start the time limit. The watchdog needs neither the interpreter's lock nor a signal, nor a living service."""
    print(f"step {step}", file=sys.stderr, flush=True)
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)


def _matches(pattern: dict[str, str], texts: list[str]) -> list[bool]:
    _begin(0)
    return Matcher(**pattern).matches(texts)


def _replace(steps: list[dict[str, Any]], texts: list[str], most_added: int) -> list[str]:
    for number, step in enumerate(steps):
        _begin(number)
        try:
            matcher = Matcher(**step["pattern"])
        except regress.RegressError:
            if step["skip_if_invalid"]:
                continue
            raise
        for at in step["targets"]:
            if text := texts[at]:
                texts[at] = matcher.replace(text, step["parts"], step["trim"], len(text) + most_added)
    return texts


def _answer(task: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": _matches(**arguments) if task == "matches" else _replace(**arguments)}
    except regress.RegressError as error:
        code, message = "regex_invalid", f"The pattern is not a JavaScript regular expression: {error}."
    except OverflowError:
        code, message = "regex_output_too_large", "The replacement adds millions of characters to the text."
    return {"error": {"code": code, "message": message, "hint": "Correct it, then try again."}}


def main() -> None:
    answer = _answer(**json.load(sys.stdin))
    faulthandler.cancel_dump_traceback_later()
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
