"""Splitting a prompt into the parts that its reply is compared with."""

import re
from collections import Counter
from dataclasses import dataclass

from lorewright.lazy import cached_property
from lorewright.text.sections import assemble
from lorewright.text.terms import language_of, terms

_STORY_TAG = "scene"
_EARLIER_TAGS = ("summary_so_far", "history_so_far", "tracker", "existing_note", "entry_to_shorten")
_FORMAT_TAG = "response_format"
_SECTION = re.compile(r"<(\w+)>\n(.*?)\n</\1>", re.DOTALL)
_SPEAKER = re.compile(r"(?:\A|(?<=\n\n))(?:\[\d+\] )?([^\W\d][^:\n.!?*\"]{0,40}): ")
_WORD = re.compile(r"[^\W\d_]{3,}")
_IN_MID_SENTENCE = re.compile(r"(?<=[^\W\d_]|[,;]) ([^\W\d_]{3,})")
_MOST_NAMES = 40


@dataclass
class Material:
    story: str
    """The transcript that the reply should tell of."""
    earlier: str
    """The text that the reply replaces."""
    notes: list[str]
    """Each other section of data, such as facts and memories."""
    instructions: str
    tags: set[str]

    @classmethod
    def of(cls, prompt: str, story: str = "") -> "Material":
        """`story` is needed only if the prompt does not hold it in the usual tags."""
        prompt = prompt.replace(story, "") if story else prompt
        sections = _SECTION.findall(prompt)

        def within(*tags: str) -> str:
            return assemble(*(text for tag, text in sections if tag in tags))

        return cls(
            story or within(_STORY_TAG),
            within(*_EARLIER_TAGS),
            [text for tag, text in sections if tag not in (_STORY_TAG, _FORMAT_TAG, *_EARLIER_TAGS)],
            assemble(_SECTION.sub("", prompt), within(_FORMAT_TAG)),
            {tag for tag, _ in sections},
        )

    @cached_property
    def sources(self) -> str:
        return assemble(self.story, self.earlier, *self.notes)

    @cached_property
    def story_without_speakers(self) -> str:
        return _SPEAKER.sub("", self.story)

    @cached_property
    def speakers(self) -> list[str]:
        return [name for name, _ in Counter(_SPEAKER.findall(self.story)).most_common(_MOST_NAMES)]

    @cached_property
    def names(self) -> list[str]:
        """The speakers, then the words that are capitalised mid-sentence and never in lower case, commonest first."""
        written = set(_WORD.findall(self.sources))
        spoken = [part for name in self.speakers for part in name.split() if len(part) > 1]
        capitalised = Counter(word for word in _IN_MID_SENTENCE.findall(self.sources) if word.istitle())
        found = dict.fromkeys([*spoken, *(word for word, _ in capitalised.most_common(_MOST_NAMES))])
        return [name for name in found if name in self.speakers or not (name.istitle() and name.lower() in written)]

    @cached_property
    def language(self) -> str:
        return language_of([self.story, self.earlier, *self.notes])

    @cached_property
    def vocabulary(self) -> set[str]:
        return self.terms_in(self.sources)

    def terms_in(self, text: str) -> set[str]:
        """Return the terms that can show a topic. Numbers, lone signs and negations are in any text."""
        found = set(terms(text, self.language)) - {"no", "not"}
        return {term for term in found if len(term) > 1 and not term.isdigit()}
