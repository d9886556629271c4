"""Deciding whether prose is accepted, held for review or rejected.

A check returns `None` to accept, returns its doubt to hold the job, and raises `ModelFailure` to reject.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from lorewright.errors import Problem
from lorewright.lazy import cached_property
from lorewright.llm.failures import ModelFailure
from lorewright.llm.prose import signals
from lorewright.llm.prose.material import Material
from lorewright.llm.prose.signals import copied, length, units_of
from lorewright.text.terms import language_of

# Lengths in words.
_TERSE = 4
_SHORTEST_COPY = 8
_ONE_SENTENCE = 12
_LONGEST_QUOTATION = 20
_SUBSTANTIAL = 30
_LONGEST_REFUSAL = 120

# Counts of distinct terms.
_ENOUGH_TO_COMPARE = 15
_RICH_PASSAGE = 40
_MATCHES_ANYTHING = 800
"""Sources with this many terms hold most everyday words, so sharing a few of them shows nothing."""

_NEARLY_ALL = 0.85
_LITTLE = 0.2


@dataclass(frozen=True)
class ProseCheck:
    is_entry: bool = False
    """Whether the text is a reference entry, which may be a list or say little."""
    may_repeat_notes: bool = False
    """Whether the text gathers facts, and so may keep their wording."""
    may_stay: bool = False
    """Whether the earlier text may come back unchanged."""
    story: str = ""
    """The transcript, if the prompt does not hold it in the usual tags."""

    def __call__(self, text: str, prompt: str, language: str) -> Problem | None:
        """`language` is the output language that the prompt asks for, or blank for the story's own."""
        reply = _ProseComparison(self, text, Material.of(prompt, self.story), language)
        reply.reject_copy()
        reply.reject_error()
        doubts = [reply.role_play(), reply.topic(), reply.loss()]
        if doubt := next(filter(None, doubts), None):
            hint = "Nothing has been saved. Approve the draft if it is right, or edit, regenerate or reject it."
            return Problem(code="reply_doubtful", message=doubt, hint=hint)
        return None


ACCOUNT = ProseCheck()
"""For a summary or a recap."""
REPAIR = ProseCheck(may_stay=True)
"""For a summary that is corrected after an edit, which it may not have told of."""
HISTORY = ProseCheck(may_repeat_notes=True)
"""For a canon."""
ENTRY = ProseCheck(is_entry=True, may_repeat_notes=True, may_stay=True)
"""For a tracker, a clip or a compacted entry."""


def reject_copy(text: str, prompt: str) -> None:
    """The only check for text that came in well-formed JSON, which no refusal or error page does."""
    _ProseComparison(ACCOUNT, text, Material.of(prompt), "").reject_copy()


@dataclass
class _ProseComparison:
    check: ProseCheck
    text: str
    material: Material
    language: str

    @cached_property
    def size(self) -> float:
        return length(self.text)

    @cached_property
    def own_terms(self) -> set[str]:
        """The reply's terms, without the names."""
        return self.material.terms_in(self.text) - self.material.terms_in(" ".join(self.material.names))

    @cached_property
    def support(self) -> float:
        """The share of the reply's terms that the sources have too."""
        return len(self.own_terms & self.material.vocabulary) / max(1, len(self.own_terms))

    @property
    def chance(self) -> float:
        """The support that an unrelated text may get, which grows with the sources."""
        return min(_NEARLY_ALL, len(self.material.vocabulary) / _MATCHES_ANYTHING)

    @property
    def is_well_supported(self) -> bool:
        return len(self.own_terms) > _TERSE and self.support > 0.6 + self.chance / 2

    @cached_property
    def is_foreign(self) -> bool:
        """Whether the reply's language is not the story's, so that their terms cannot be compared."""
        return self._differs_in_language(self.material.story or self.material.sources)

    @property
    def can_compare_terms(self) -> bool:
        return not (self.is_foreign or self.language) and len(self.material.vocabulary) >= _ENOUGH_TO_COMPARE

    def reject_copy(self) -> None:
        if self._has_few_words_of_its_own() and (self._copies_story() or self._copies_rest_of_prompt()):
            raise self._failure("reply_copied", "The reply only copies what the model was given")

    def reject_error(self) -> None:
        if signals.has_protocol_error(self.text, self.material.sources):
            raise self._error_text()

    def role_play(self) -> str | None:
        if self.check.is_entry and not self.material.story:
            return None  # an entry that is made from other entries may keep their quotations
        parts = signals.acted_parts(self.text, self.material.speakers)
        if parts == [self.text] and (self.size <= _TERSE or self.support >= 0.5):
            return None  # the whole answer in quotation marks or italics
        if self.check.is_entry and signals.is_list(self.text) and all(part.startswith("*") for part in parts):
            return None  # values in italics
        known = " ".join(units_of(self.material.sources)) if parts else ""
        share = sum(length(part) for part in parts if " ".join(units_of(part)) not in known) / max(1, self.size)
        if share >= 0.5:
            raise self._failure("reply_role_play", "The reply continues the role-play")
        if share >= _LITTLE:
            return "The reply has speech or actions that are not in the story, so it may be more role-play."
        return None

    def topic(self) -> str | None:
        if not signals.mentions_any(self.text, self.material.names):
            return self._topic_without_names()
        nameless = re.sub(r"\w+", lambda word: "" if word[0] in self.material.names else word[0], self.text)
        if self.size <= _LONGEST_REFUSAL and not self.is_well_supported and signals.speaks_of_itself(nameless):
            return "The reply speaks in the first person and tells little of the story, so it may be a refusal."
        is_long_prose = len(self.own_terms) >= _ENOUGH_TO_COMPARE and not signals.is_list(self.text)
        if is_long_prose and self.can_compare_terms and self.support < _LITTLE:
            return "The reply uses the story's names, but tells little of what it was given."
        return None

    def loss(self) -> str | None:
        material = self.material
        if (before := length(material.earlier)) < _ONE_SENTENCE or not (material.story or material.notes):
            return None
        old, new = material.terms_in(material.earlier), material.terms_in(self.text)
        if units_of(self.text) == units_of(material.earlier):
            unread = material.vocabulary - old
            if not self.check.may_stay and before >= _SUBSTANTIAL and len(unread) >= _RICH_PASSAGE:
                return "The reply repeats the earlier text, and adds nothing from the new material."
            return None
        kept = len(old & new) / max(1, len(old))
        if before < _SUBSTANTIAL:
            lost = not kept and self.size < before / 3
        elif self.check.is_entry or self._differs_in_language(material.earlier):
            lost = kept < _LITTLE and self.size < before / 3
        else:
            lost = kept < _LITTLE and len(old & new) < _ENOUGH_TO_COMPARE
        return "The reply drops most of the text that it would replace." if lost else None

    def _topic_without_names(self) -> str | None:
        material, text = self.material, self.text
        is_list = signals.is_list(text)
        if self.is_well_supported or units_of(text) == units_of(material.earlier):
            return None
        if signals.has_technical_markup(text, f"{material.sources} {material.instructions}"):
            raise self._error_text()
        unrelated = "The reply names nobody from the story and shares little with it"
        if signals.speaks_of_itself(text) or signals.addresses_reader(text):
            if is_list and "\n" in text:
                return f"{unrelated}."
            raise self._failure("reply_unrelated", "The reply talks to the reader and tells nothing of the story")
        if is_list and (self.check.is_entry or self.size <= _TERSE):
            return None
        if self.is_foreign and not self.language and not self.support:
            raise self._failure("reply_unrelated", "The reply is in another language and tells nothing of the story")
        return None if self._may_be_on_topic() else f"{unrelated}, so it may be a refusal or an error message."

    def _may_be_on_topic(self) -> bool:
        """Whether a reply without names is too short to judge, or shares more with the prompt than chance would."""
        material = self.material
        if self.size <= _TERSE and (self.check.is_entry or len(material.vocabulary) < _ENOUGH_TO_COMPARE):
            return True
        is_one_sentence = not re.search(r"[.!?] \S|[。！？].", self.text)
        if self.size <= _ONE_SENTENCE and not self.is_foreign:
            about_the_task = self.own_terms & material.terms_in(material.instructions)
            is_label = is_one_sentence and self.size <= 2 * _TERSE and re.search(r"\d", self.text)
            spare = _TERSE if self.check.is_entry and about_the_task else 2  # as in "No injuries in this scene."
            if is_label or len(self.own_terms - about_the_task) <= spare:
                return True
        if len(material.vocabulary) >= _ENOUGH_TO_COMPARE and len(self.own_terms & material.vocabulary) < 2:
            return False
        return self.support > max(self.chance, 0 if is_one_sentence else 0.5)

    @cached_property
    def _units(self) -> list[str]:
        return units_of(self.text)

    @cached_property
    def _added(self) -> set[int]:
        """The indexes of the units that are not carried over from the earlier text."""
        return set(range(len(self._units))) - self._copied_from(self.material.earlier)

    @cached_property
    def _units_in(self) -> Callable[[str], list[str]]:
        return cache(units_of)

    def _copied_from(self, source: str) -> set[int]:
        return copied(self._units, self._units_in(source))

    def _has_few_words_of_its_own(self) -> bool:
        """A quick test that every copy passes, so that most replies need no search for copied runs."""
        material = self.material
        given = set().union(*map(self._units_in, [material.instructions, material.story, *material.notes]))
        return sum(self._units[at] in given for at in self._added) >= _NEARLY_ALL * len(self._added)

    def _copy_of(self, *sources: str) -> str:
        """Return what the reply adds to the earlier text, if nearly all of that is copied from `sources`."""
        found = self._added & set().union(*map(self._copied_from, set(sources)))
        if len(found) < _NEARLY_ALL * len(self._added):
            return ""
        return " ".join(self._units[at] for at in sorted(found))

    def _copies_story(self) -> bool:
        material = self.material
        unnumbered = re.sub(r"(?m)^\[\d+\] ", "", material.story)
        size = length(self._copy_of(material.story, unnumbered, material.story_without_speakers))
        if size < _SHORTEST_COPY:
            return False
        is_bulleted = bool(re.search(r"(?m)^\s*[-*•] ", self.text))
        is_transcript = any(f"{name}: " in self.text for name in material.speakers)
        return not self.check.is_entry or (not is_bulleted and (is_transcript or size > _LONGEST_QUOTATION))

    def _copies_rest_of_prompt(self) -> bool:
        material = self.material
        if not (copy := self._copy_of(material.instructions, material.story, *material.notes)):
            return False
        if length(copy) >= _SHORTEST_COPY and any(f"<{tag}>" in self.text for tag in material.tags):
            return True
        if len(self._added & self._copied_from(material.instructions)) >= _SUBSTANTIAL:
            return not (self.check.is_entry and signals.is_list(self.text) and self.size < _LONGEST_REFUSAL)
        if self.check.may_repeat_notes:
            return any(length(note) >= _SHORTEST_COPY and note in self.text for note in material.notes)
        return len(material.terms_in(copy)) >= _ENOUGH_TO_COMPARE

    def _differs_in_language(self, other: str) -> bool:
        script = signals.script_of(self.text)
        if script and script != signals.script_of(other):
            return True
        return language_of([self.text]) not in ("english", language_of([other]))  # too few words read as English

    def _error_text(self) -> ModelFailure:
        return self._failure("reply_unrelated", "The reply is an error message")

    def _failure(self, code: str, reason: str) -> ModelFailure:
        return ModelFailure(code, f"{reason}: {' '.join(self.text.split())[:200]}")
