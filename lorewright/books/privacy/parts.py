"""Separating a model's memory of a scene into what is public and what only some of the speakers know."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lorewright.books.cast.members import Member
from lorewright.books.entry_fields import MemoryDraft, PrivatePart, SceneDraft
from lorewright.books.excerpts import distinctive_words
from lorewright.books.privacy.leaks import MESSAGE_BREAK, NOTHING_PUBLIC, SECRECY, LeakFinder, Secret
from lorewright.books.privacy.speakers import Speakers
from lorewright.chats.messages import Message
from lorewright.llm.prose.signals import script_of
from lorewright.text.terms import language_of, words

_UNWITNESSED = re.compile(
    r"""\b(?: hid(?:es?|den|ing)? | whisper\w* | murmur\w* | alone | private | no\ one | nobody | soul | unseen
            | unnoticed | unknown | admit\w* | lie[ds]? | lying | pretend\w* | spy | spies | st(?:eal|ole)\w* | slip\w*
            | thinks? | thought | \w+self | real(?:ly)? | tru(?:e|th) | asleep | behind | between\ us | only )\b
        | (?:\bnot|n['’]t|\bnever|\bwithout)\ (?:\w+\ )?(?:mention|say|see|notic|hear|look)""",
    re.VERBOSE | re.IGNORECASE,
)
_PERSON = re.compile(r"\b(?:she|he|they|her|his|him|their|I|my)\b", re.IGNORECASE)
_SEVERAL = 3
_MANY = 5
_KEYWORDS_IN_A_TITLE = 3


@dataclass(frozen=True)
class SceneSecrets:
    speakers: Speakers
    messages: Sequence[Message]

    def separate(self, draft: SceneDraft) -> SceneDraft:
        """Return the draft with its real secrets in `private`, and in no other field."""
        parts = list({part.text: part for part in draft.private}.values())
        public = [part for part in parts if self.speakers.is_everyone(part.known_to)]
        public += self._marked_without_cause(draft.content, [part for part in parts if part not in public])
        private = [part for part in parts if part not in public]
        shared = self._without(self._with(draft, public), private)
        moved = [keyword for keyword in draft.keywords if keyword not in shared.keywords]
        return SceneDraft(**dict(shared), private=[self._with_keywords(part, moved) for part in private])

    def version_for(self, member: str, draft: SceneDraft, scene_parts: Sequence[PrivatePart]) -> MemoryDraft:
        """Return one member's own memory of the scene, without the parts that they do not know."""

        def is_known(part: PrivatePart) -> bool:
            return any(each.id == member for each in self.speakers.knowing(part.known_to))

        saved_anyway = "\n".join(part.text for part in scene_parts)
        own = [p for p in draft.private if is_known(p) and not self._finder([p]).restated_in(saved_anyway)]
        return self._without(self._with(draft, own), [p for p in (*scene_parts, *draft.private) if not is_known(p)])

    def sources_of(self, text: str, knowers: Sequence[Member]) -> list[Message]:
        """Return the messages that hold a secret. If its words show none, they are all that its knowers wrote."""
        return self._matching(text, knowers) or [m for m in self.messages if self._may_know(m, knowers)]

    def _matching(self, text: str, knowers: Sequence[Member]) -> list[Message]:
        finder = LeakFinder([Secret(text)], self.speakers.names)
        wanted = finder.terms_in(text)
        shared = [wanted & finder.terms_in(message.text) for message in self.messages]
        counts = Counter(term for terms in shared for term in terms)
        enough = max(min(2, len(wanted) - 1), len(wanted) / 6, 1)
        scores = [sum(1 / counts[term] for term in terms) if len(terms) >= enough else 0 for terms in shared]
        possible = [at for at, message in enumerate(self.messages) if self._may_know(message, knowers)]
        if not any(scores[at] for at in possible):  # a card may narrate what its own character does not know
            possible = list(range(len(scores)))
        best = max((scores[at] for at in possible), default=0)
        found = {at for at in possible if scores[at] and scores[at] >= best / 3}
        replies = {at for at in possible if at - 1 in found and SECRECY.search(self.messages[at].text)}
        return [self.messages[at] for at in sorted(found | replies)]

    def _may_know(self, message: Message, knowers: Sequence[Member]) -> bool:
        return message.is_user or all(author in knowers for author in self.speakers.named([message.speaker]))

    def _sources(self, part: PrivatePart) -> list[Message]:
        return self._matching(part.text, self.speakers.knowing(part.known_to))

    def _finder(self, parts: Sequence[PrivatePart]) -> LeakFinder:
        sources = [self._sources(part) for part in parts]
        hidden = {message.id for messages in sources for message in messages}
        public = "\n".join(message.text for message in self.messages if message.id not in hidden)
        texts = (MESSAGE_BREAK.join(message.text for message in messages) for messages in sources)
        secrets = [Secret(part.text, public=public, source=text) for part, text in zip(parts, texts, strict=True)]
        return LeakFinder(secrets, self.speakers.names)

    def _marked_without_cause(self, content: str, parts: Sequence[PrivatePart]) -> list[PrivatePart]:
        """Return the parts that a small model marked only because the field was there.

        They must show no sign of secrecy, and be either scenery or among marks that cover most of the scene.
        """
        plain = [part for part in parts if self._happened_openly(part)]
        if not plain:
            return []
        left = self._finder(parts).redact(content)
        marked = {message.id for part in parts for message in self._sources(part)}
        takes_most_text = len(parts) >= _SEVERAL and len(left) < len(content) / 2
        if takes_most_text or (len(parts) >= _MANY and len(marked) > len(self.messages) / 2):
            return plain
        return [part for part in plain if self._names_nobody(part) and self._finder([part]).redact(content) != content]

    def _happened_openly(self, part: PrivatePart) -> bool:
        """Whether the part's messages are found and show no secrecy. Only English can be judged."""
        texts = [part.text, *(message.text for message in self._sources(part))]
        if len(texts) == 1 or language_of(texts) != "english" or script_of(part.text) != "LATIN":
            return False
        return not any(SECRECY.search(text) or _UNWITNESSED.search(text) for text in texts)

    def _names_nobody(self, part: PrivatePart) -> bool:
        names = words(" ".join([*self.speakers.names, *part.known_to]))
        return set(names).isdisjoint(words(part.text)) and not _PERSON.search(part.text)

    def _with(self, draft: MemoryDraft, parts: Sequence[PrivatePart]) -> MemoryDraft:
        missing = [part.text for part in parts if not self._finder([part]).restated_in(draft.content)]
        kept = [] if missing and draft.content == NOTHING_PUBLIC else [draft.content]
        return MemoryDraft(title=draft.title, content="\n".join([*kept, *missing]), keywords=draft.keywords)

    def _without(self, draft: MemoryDraft, parts: Sequence[PrivatePart]) -> MemoryDraft:
        if not parts:
            return draft
        finder = self._finder(parts)
        content = finder.redact(draft.content)
        hidden = finder.terms_in("\n".join(message.text for part in parts for message in self._sources(part)))
        hidden -= finder.terms_in(f"{finder.secrets[0].public}\n{content}")

        def is_safe(label: str) -> bool:
            is_plain = finder.redact(label) == label and not SECRECY.search(label)
            return is_plain and not finder.hints(label, content) and not hidden & finder.terms_in(label)

        keywords = list(filter(is_safe, draft.keywords)) or distinctive_words(content)
        title = draft.title if is_safe(draft.title) else ", ".join(keywords[:_KEYWORDS_IN_A_TITLE]) or "A scene"
        return MemoryDraft(title=title, content=content or NOTHING_PUBLIC, keywords=keywords or [title])

    def _with_keywords(self, part: PrivatePart, offered: Sequence[str]) -> PrivatePart:
        finder = self._finder([part])
        about = finder.terms_in("\n".join([part.text, *(message.text for message in self._sources(part))]))
        own = [keyword for keyword in offered if finder.terms_in(keyword) & about]
        return part.model_copy(update={"keywords": list(dict.fromkeys([*part.keywords, *own]))})
