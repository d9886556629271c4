"""The process that runs patterns: a line of JSON in, a line out. It imports nothing of ours, so it starts at once."""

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
        found = map(self._regex.find, texts)
        return [match is not None and not ("y" in self._flags and match.range().start) for match in found]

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


def _start_the_clock() -> None:
    """Start the time limit. The watchdog needs neither the interpreter's lock nor a signal, nor a living service."""
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)


_last_texts: list[str] = []


def _matches(source: str, flags: str, texts: list[str] | None) -> list[bool]:
    """Without `texts`, those of the last search are searched again."""
    if texts is not None:
        _last_texts[:] = [_utf8(text).decode() for text in texts]
    _start_the_clock()
    return Matcher(source, flags).matches(_last_texts)


def _replace(steps: list[dict[str, Any]], texts: list[str], most_added: int) -> list[str]:
    for number, step in enumerate(steps):
        print(f"step {number}", file=sys.stderr, flush=True)
        _start_the_clock()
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
    for line in sys.stdin:
        answer = _answer(**json.loads(line))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
