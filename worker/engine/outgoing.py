"""Applying the outgoing regex scripts to a prompt, whose messages they have already rewritten one by one."""

import re
from collections.abc import Iterable, Iterator

from lorewright.errors import Failed
from lorewright.library.regex_scripts import ScriptChain

_STRUCTURE = re.compile(r"(^</?\w+>$|^\[\d+\] )", re.MULTILINE)
"""A section's tag, or the number before a message."""


def rewritten_prompt(prompt: str, scripts: ScriptChain, turns: Iterable[tuple[str, str]]) -> str:
    """Rewrite the text between the tags and the messages piece by piece, so that no match can reach across them.

    `turns` has the speaker and text of each message that the prompt may hold.
    """
    if not scripts.scripts:
        return prompt
    pieces = list(_pieces(prompt, turns))
    open_texts = [text.strip() for text, is_open in pieces if is_open and text.strip()]
    rewritten = dict(zip(open_texts, scripts.apply_to_each(open_texts), strict=True))
    if rewritten and not any(text.strip() for text in rewritten.values()):
        message = "The outgoing regex scripts leave nothing of the prompt."
        raise Failed("regex_emptied_prompt", message, "Correct or deselect them, then retry.")
    return "".join(
        text.replace(text.strip(), rewritten[text.strip()], 1) if is_open and text.strip() else text
        for text, is_open in pieces
    )


def _pieces(prompt: str, turns: Iterable[tuple[str, str]]) -> Iterator[tuple[str, bool]]:
    """Cut the prompt into texts, each with whether the scripts may change it."""
    found = [(at, speaker, text) for speaker, text in set(turns) for at in _starts(prompt, f"{speaker}: {text}")]
    done = 0
    for start, speaker, text in sorted(found, key=lambda turn: (turn[0], -len(turn[2]))):
        if start >= done:
            yield from _around_structure(prompt[done:start])
            yield from ((speaker, True), (f": {text}", False))
            done = start + len(f"{speaker}: {text}")
    yield from _around_structure(prompt[done:])


def _starts(prompt: str, turn: str) -> Iterator[int]:
    at = -1
    while (at := prompt.find(turn, at + 1)) >= 0:
        yield at


def _around_structure(text: str) -> Iterator[tuple[str, bool]]:
    return ((piece, index % 2 == 0) for index, piece in enumerate(_STRUCTURE.split(text)))
