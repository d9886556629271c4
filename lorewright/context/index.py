"""The search index of one chat. It is derived from the database and updated incrementally."""

from collections.abc import Iterator

import numpy as np

from lorewright import limits
from lorewright.batches import batches
from lorewright.chats import chats, message_feed
from lorewright.chats.messages import TextRules
from lorewright.context.corpus import Corpus, Ints
from lorewright.context.notes import EntryNotes, FactNotes
from lorewright.context.transcript import Transcript
from lorewright.context.view import SearchableChat
from lorewright.library.message_scripts import MessageScripts
from lorewright.text.terms import language_of

_ENOUGH_TO_TELL_THE_LANGUAGE = 64
_READ_TOGETHER = 500
_BYTES_A_MESSAGE, _BYTES_A_NOTE = 250, 700


class Index:
    """A chat's searchable messages, facts and entries. The index is not thread-safe."""

    def __init__(self) -> None:
        self._count_at_language_choice = -1
        """How many messages there were when the language was chosen."""
        self._rules: tuple[TextRules, str | None] = TextRules(), None
        self._start("english")

    def _start(self, language: str) -> None:
        self.corpus = Corpus(language)
        self.transcript = Transcript(self.corpus)
        self.facts, self.entries = FactNotes(self.corpus), EntryNotes(self.corpus)

    @property
    def bytes(self) -> int:
        notes = len(self.facts.keys) + len(self.entries.keys)
        return self.corpus.bytes + _BYTES_A_MESSAGE * self.transcript.next_id + _BYTES_A_NOTE * notes

    def follow(self, view: SearchableChat, most: int = limits.INTEGER - 1) -> bool:
        """Index what has changed. Return False, indexing nothing, if that is more than `most` messages and facts."""
        scripts = MessageScripts.of(view.tx, view.chat)
        rules = chats.text_rules(view.chat), scripts.version if scripts else None
        if rules != self._rules:  # every message may now have another story text
            self._rules, self._count_at_language_choice = rules, -1
            self._start(self.corpus.language)
        self._follow_language(view)
        messages = message_feed.since(view.tx, view.chat, self.transcript.next_id, self.transcript.changed, most + 1)
        facts = self.facts.changed_in(view.known)
        if len(messages) + len(facts) > most:
            return False
        unread = set(self.transcript.unread(messages))
        for batch in batches(sorted(messages), _READ_TOGETHER):  # a long chat's text is never in memory all at once
            ids = [row.id for row in batch if row.id in unread]
            texts = chats.messages_by_id(view.tx, view.chat, ids, as_history=True)
            self.transcript.update(batch, {message.id: message for message in texts})
        self.transcript.changed = max([self.transcript.changed, *(row.changed for row in messages)])
        self.facts.update(view.known, facts, view.is_indexed)
        version = [(book.name, book.revision) for book in view.books]
        if version != self.entries.version:
            self.entries.update(version, view.entry_notes())
        self.corpus.postings.pack()
        return True

    def slots(self) -> Ints:
        """Return the slot of every text in use, once each and newest first."""
        used = np.zeros(len(self.corpus.texts), np.bool_)
        for slots in (self.transcript.story().passage_slots, self.facts.current()[1], self.entries.current()[1]):
            used[slots] = True
        return np.flatnonzero(used)[::-1].astype(np.intc)

    def unembedded_notes(self) -> Ints:
        """Return the slots of the facts and entries that a turn may recall and that await a vector."""
        return self.corpus.unembedded(np.concatenate([each.recallable()[1] for each in (self.facts, self.entries)]))

    def texts(self, slots: Ints) -> Iterator[str]:
        """Unpack the texts one by one. This may go on after the index has changed."""
        return map(self.corpus.texts.__getitem__, slots.tolist())

    def _follow_language(self, view: SearchableChat) -> None:
        """Detect the language again while the chat is short, since it may differ from the greeting's."""
        count = view.chat.message_count
        if self._count_at_language_choice < _ENOUGH_TO_TELL_THE_LANGUAGE and count > 2 * self._count_at_language_choice:
            sample = chats.sample(view.tx, view.chat, _ENOUGH_TO_TELL_THE_LANGUAGE)
            self._count_at_language_choice, language = count, language_of(message.text for message in sample)
            if language != self.corpus.language:
                self._start(language)
