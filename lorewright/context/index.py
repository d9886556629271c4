"""Everything in one chat that can be found. It is derived from the database, and topped up by asking what is new."""

import numpy as np

from lorewright import limits
from lorewright.chats import chats, message_feed
from lorewright.context.corpus import Corpus, Ints
from lorewright.context.notes import EntryNotes, FactNotes
from lorewright.context.transcript import Transcript
from lorewright.context.view import SearchableChat
from lorewright.text.terms import language_of

_ENOUGH_TO_TELL_THE_LANGUAGE = 64


class Index:
    """Not for two threads at once."""

    def __init__(self) -> None:
        self._judged_by = -1
        """How many messages there were when the language was chosen."""
        self._start("english")

    def _start(self, language: str) -> None:
        self.corpus = Corpus(language)
        self.transcript = Transcript(self.corpus)
        self.facts, self.entries = FactNotes(self.corpus), EntryNotes(self.corpus)

    def follow_story(self, view: SearchableChat, most: int = limits.INTEGER - 1) -> bool:
        """Take in the messages and facts that changed, unless there are more than `most`."""
        self._follow_language(view)
        messages = message_feed.since(view.tx, view.chat, self.transcript.next_id, self.transcript.changed, most + 1)
        facts = self.facts.news_in(view.known)
        if len(messages) + len(facts) > most:
            return False
        unread = chats.messages_by_id(view.tx, view.chat, self.transcript.unread(messages))
        self.transcript.update(messages, {message.id: message for message in unread})
        self.facts.update(view.known, facts)
        return True

    def follow(self, view: SearchableChat) -> None:
        self.follow_story(view)
        version = [(book.name, book.revision) for book in view.books]
        if version != self.entries.version:
            self.entries.update(version, view.entry_notes())

    def slots(self) -> Ints:
        """Of every text in use, each once, the newest first."""
        used = np.zeros(len(self.corpus.texts), np.bool_)
        for slots in (self.transcript.story().passage_slots, self.facts.current()[1], self.entries.current()[1]):
            used[slots] = True
        return np.flatnonzero(used)[::-1].astype(np.intc)

    def texts(self, slots: Ints) -> list[str]:
        return [self.corpus.texts[slot] for slot in slots.tolist()]

    def _follow_language(self, view: SearchableChat) -> None:
        """A young chat may yet turn out to be in another language than its greeting."""
        count = view.chat.message_count
        if self._judged_by < _ENOUGH_TO_TELL_THE_LANGUAGE and count > 2 * self._judged_by:
            sample = chats.sample(view.tx, view.chat, _ENOUGH_TO_TELL_THE_LANGUAGE)
            self._judged_by, language = count, language_of(message.text for message in sample)
            if language != self.corpus.language:
                self._start(language)
