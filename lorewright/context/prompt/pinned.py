"""What the user has pinned: facts and scene memories that are in every prompt whose speaker may know them."""

from dataclasses import dataclass, field, replace
from typing import Self

from sqlalchemy import Text, select, type_coerce

from lorewright.books.entry_fields import PINNED_FIELD, EntryKind, content_of
from lorewright.books.privacy.known_secrets import may_read
from lorewright.context.prompt.candidates import candidate_of
from lorewright.context.prompt.packing import Candidate, RetoldEntry, cost_of
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.context.view import SearchableChat
from lorewright.db.tables import Entry
from lorewright.living.facts import Fact


@dataclass(frozen=True)
class Pins:
    facts: dict[str, Fact] = field(default_factory=dict)
    entries: dict[int, Entry] = field(default_factory=dict)

    @classmethod
    def of(cls, view: SearchableChat) -> Self:
        marked = type_coerce(Entry.data, Text).contains(f'"{PINNED_FIELD}"', autoescape=True)
        query = select(Entry).filter_by(chat_id=view.chat.id, deleted=False).where(marked).order_by(Entry.id)
        found = view.tx.all(query) if view.chat.book_id else []
        return cls(
            {fact.id: fact for fact in view.known.pinned},
            {entry.id: entry for entry in found if entry.data.get(PINNED_FIELD) is True and is_in_use(entry)},
        )

    @property
    def ids(self) -> list[str | int]:
        return [*self.facts, *self.entries]

    def holds(self, item: Candidate) -> bool:
        return bool((item.fact and item.fact.id in self.facts) or (item.entry and item.entry.id in self.entries))

    def told_to(self, view: SearchableChat, speaker: SpeakerView) -> list[Candidate]:
        facts = (fact for fact in self.facts.values() if not speaker.tell(fact).objection)
        told = [replace(candidate_of(speaker, fact, "pinned"), important=True) for fact in facts]
        readable = (
            each for each in self.entries.values() if may_read(view.tx, view.chat, each, speaker.audience.names)
        )
        for entry in {entry.hash: entry for entry in readable}.values():  # a member's book holds a copy
            whole = content_of(entry.data)
            if text := whole if entry.kind == EntryKind.PRIVATE else speaker.prose_without_secrets(whole):
                source = RetoldEntry(entry.id, entry.hash, entry.book.name, entry.uid, text == whole)
                item = Candidate(text, cost_of(text), "pinned", (1, entry.start or 0), position=entry.start)
                told.append(replace(item, entry=source, important=True))
        return told
