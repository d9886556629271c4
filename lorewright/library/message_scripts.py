"""Running regex scripts on a chat's messages, one message at a time as SillyTavern does."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.jsontext import JsonObject, digest, list_at
from lorewright.jsregex import RegexFailure
from lorewright.library.chat_settings import settings_of
from lorewright.library.regex_fields import fields_from_sillytavern
from lorewright.library.regex_scripts import REGEX_SCRIPTS, RegexScript, run_steps
from lorewright.text.strings import as_name

_USER_INPUT, _AI_OUTPUT = 1, 2
"""SillyTavern's numbers for a script's placement."""
_PAUSE_AFTER_FAILURE = 60
"""Seconds in which only jobs try the scripts again, so that a runaway pattern does not delay every turn."""
_BYTES_PER_RESULT = 150


class SavedText(NamedTuple):
    text: str
    is_user: bool
    depth: float
    """How many messages follow it."""


@dataclass(frozen=True)
class _PlacedScript:
    script: RegexScript
    from_sillytavern: bool = False
    placement: Sequence[object] = (_USER_INPUT, _AI_OUTPUT)
    min_depth: float = 0
    max_depth: float = float("inf")

    def applies_to(self, saved: SavedText) -> bool:
        role = _USER_INPUT if saved.is_user else _AI_OUTPUT
        return role in self.placement and self.min_depth <= saved.depth <= self.max_depth


@dataclass
class _Results:
    changed: dict[str, str | None] = field(default_factory=dict)
    """By a digest of the text and the scripts that apply to it. `None` if they left it as it was."""
    bytes: int = 0
    failed_at: float = 0


_RESULTS: Derived[_Results] = Derived(lambda results: results.bytes)


@dataclass
class MessageScripts:
    """SillyTavern's prompt-only scripts, then the selected outgoing ones. Each transaction has its own."""

    chat_key: str
    names: dict[str, str]
    placed: list[_PlacedScript]
    version: str
    """Changes with the scripts."""
    strict: bool = False
    """Whether a failure is raised. Otherwise the messages are read as saved, so that a turn still gets its memory."""
    turns: list[Callable[[], Iterator[tuple[str, str]]]] = field(default_factory=list)
    """Each gives the speakers and story texts of messages that were scripted, for a job to find them in its prompt."""

    @classmethod
    def of(cls, tx: Tx, chat: Chat) -> "MessageScripts | None":
        choices = settings_of(tx, chat).regex
        if not (choices.sillytavern or choices.outgoing):
            return None
        key = (cls, chat.key)
        if key not in tx.session.info:
            selected = [script for name in choices.outgoing if (script := REGEX_SCRIPTS.find(tx, name))]
            placed = [*_prompt_only(choices.sillytavern), *map(_PlacedScript, selected)]
            version = digest(choices.sillytavern, [script.model_dump() for script in selected], chat.names)
            tx.session.info[key] = cls(chat.key, chat.names, placed, version)
        found: MessageScripts = tx.session.info[key]
        return found

    def apply(self, texts: Sequence[SavedText]) -> list[str]:
        results = CHAT_CACHE.get(self.chat_key, _RESULTS, self.version, lambda _: _Results())
        keys = [digest(saved.text, [each.applies_to(saved) for each in self.placed]) for saved in texts]
        missing = {key: saved for key, saved in zip(keys, texts, strict=True) if key not in results.changed}
        if missing and (self.strict or time.time() > results.failed_at + _PAUSE_AFTER_FAILURE):
            try:
                for (key, saved), text in zip(missing.items(), self._run(list(missing.values())), strict=True):
                    results.changed[key] = None if text == saved.text else text
                    results.bytes += _BYTES_PER_RESULT + len(results.changed[key] or "")
            except RegexFailure:
                results.failed_at = time.time()
                if self.strict:
                    raise
        found = (results.changed.get(key) for key in keys)
        return [saved.text if text is None else text for saved, text in zip(texts, found, strict=True)]

    def _run(self, texts: Sequence[SavedText]) -> list[str]:
        steps = [
            (each.script, each.script.step(self.names, targets, skip_if_invalid=each.from_sillytavern))
            for each in self.placed
            if (targets := [at for at, saved in enumerate(texts) if each.applies_to(saved)])
        ]
        return run_steps(steps, [saved.text for saved in texts])


def _prompt_only(scripts: Sequence[JsonObject]) -> Iterator[_PlacedScript]:
    """Leave out the other scripts, which change only the display or have already changed the saved text."""
    for theirs in scripts:
        if theirs.get("promptOnly") and not theirs.get("disabled"):
            with suppress(ValidationError):  # SillyTavern skips a script without a pattern too
                name = as_name(theirs.get("scriptName")) or "Unnamed"
                script = RegexScript(name=name, **fields_from_sillytavern(theirs))
                depths = _depth(theirs.get("minDepth"), 0), _depth(theirs.get("maxDepth"), float("inf"))
                yield _PlacedScript(script, True, list_at(theirs, "placement"), *depths)


def _depth(value: object, unlimited: float) -> float:
    return value if isinstance(value, int | float) and value >= 0 else unlimited
