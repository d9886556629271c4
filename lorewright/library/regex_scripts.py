"""Regex scripts: find-and-replace rules for what is sent to a model and for what it answers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from lorewright import jsregex
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.documented import Documented
from lorewright.jsontext import JsonObject
from lorewright.jsregex import Group, Pattern, RegexFailure, ReplaceStep
from lorewright.library.documents import Collection
from lorewright.text.strings import Name

_GROUP = re.compile(r"\$([0-9]{1,9})|\$<([^<>]+)>|\{\{match\}\}", re.IGNORECASE)
_MACRO = re.compile(r"\{\{(\w+)\}\}")
_NAMES_WITHOUT_A_CHAT = {"char": "Character", "user": "User", "chat": "Chat"}

Text = Annotated[str, Field(max_length=100_000)]


class RegexScript(Documented, extra="forbid"):
    """A JavaScript regex with its replacement. It runs in a separate process, for 2 seconds at most.

    The macros are `{{char}}`, `{{user}}`, `{{chat}}` and `{{newline}}`. Unlike in SillyTavern, a macro inside matched
    text is not expanded, and an emoji is one character even without the `u` flag. A script that is too slow, or adds
    more than about 8 million characters (`regex_output_too_large`), fails its job, and a turn's context is made without
    scripts.
    """

    name: Name
    find: Text = Field(min_length=1)
    """`/pattern/flags`, or a bare pattern, which replaces its first match only. SillyTavern calls it `findRegex`."""
    replace: Text = ""
    """May use `$1`, `$<name>`, `{{match}}` and macros. `$0` is the whole match too. SillyTavern calls it
    `replaceString`.
    """
    trim: list[Text] = Field([], max_length=1000)
    """Removed from a match or group before `replace` inserts it. SillyTavern calls it `trimStrings`."""
    substitute: Literal["none", "raw", "escaped"] = "none"
    """How macros in `find` are filled: not at all, as a pattern, or as literal text. SillyTavern calls it
    `substituteRegex`.
    """
    sillytavern: JsonObject = {}
    """The other fields of an imported script. They change nothing here, and go back into an export. A selected script
    runs whatever its `disabled`, `placement` or depth.
    """

    def check(self) -> None:
        """Raise `RegexFailure` if the pattern is invalid.

        This is not a pydantic validator, because it starts a process.
        """
        self.apply("")

    def apply(self, text: str, names: Mapping[str, str] = _NAMES_WITHOUT_A_CHAT) -> str:
        return ScriptChain([self], names).apply(text)

    def step(self, names: Mapping[str, str], targets: Iterable[int], *, skip_if_invalid: bool = False) -> ReplaceStep:
        trim = [_with_macros(unwanted, names) for unwanted in self.trim]
        return ReplaceStep(self._pattern(names), list(self._replacement(names)), trim, list(targets), skip_if_invalid)

    def _pattern(self, names: Mapping[str, str]) -> Pattern:
        written = Pattern.parse(self.find) or Pattern(self.find)
        if self.substitute == "none":
            return written
        if self.substitute == "escaped":
            names = {macro: jsregex.escape(value) for macro, value in names.items()}
        return Pattern(_with_macros(written.source, names), written.flags)

    def _replacement(self, names: Mapping[str, str]) -> Iterator[str | Group]:
        """Yield the replacement in parts, so that a name or matched story text is never expanded as a template."""
        done = 0
        for token in _GROUP.finditer(self.replace):
            yield _with_macros(self.replace[done : token.start()], names)
            yield Group(group=token[2] or int(token[1] or 0))
            done = token.end()
        yield _with_macros(self.replace[done:], names)


def _with_macros(template: str, names: Mapping[str, str]) -> str:
    """Fill in the macros. Their case is ignored, as in SillyTavern."""
    values = {"newline": "\n", **names}
    return _MACRO.sub(lambda macro: values.get(macro[1].lower(), macro[0]), template)


REGEX_SCRIPTS = Collection("regex_script", RegexScript)


@dataclass(frozen=True)
class ScriptChain:
    """The scripts that a chat has selected for one direction, in order."""

    scripts: list[RegexScript]
    names: Mapping[str, str]

    @classmethod
    def of(cls, tx: Tx, chat: Chat, keys: Iterable[str]) -> "ScriptChain":
        """Load the scripts. A missing one is an error, because it may be meant to keep text from the provider."""
        return cls([REGEX_SCRIPTS.get(tx, key) for key in keys], chat.names)

    def apply(self, text: str) -> str:
        return self.apply_to_each([text])[0]

    def apply_to_each(self, texts: Sequence[str]) -> list[str]:
        return run_steps([(script, script.step(self.names, range(len(texts)))) for script in self.scripts], texts)


def run_steps(steps: Sequence[tuple[RegexScript, ReplaceStep]], texts: Sequence[str]) -> list[str]:
    """Run the scripts in one process. A failure names the script."""
    try:
        return jsregex.replace([step for _, step in steps], texts) if steps else list(texts)
    except RegexFailure as failure:
        failure.problem.message = f"Regex script {steps[failure.step][0].name!r}: {failure.problem.message}"
        raise
