"""One chat as search and context need it, inside one transaction."""

from dataclasses import dataclass
from typing import ClassVar

from lorewright.books import books, entries
from lorewright.books.cast import chat_cast
from lorewright.books.entry_fields import EntryKind, content_of, keywords_of, title_of
from lorewright.chats import chats
from lorewright.config import Config
from lorewright.context import embeddings
from lorewright.context.embeddings.cache import VectorCache
from lorewright.context.embeddings.embedding_choice import EmbeddingChoice
from lorewright.context.notes import EntryNote
from lorewright.context.settings import Settings
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Book, Chat
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.tiers.base import Tier

_RECALLED = (EntryKind.MEMORY, EntryKind.SUMMARY, EntryKind.CLIP, EntryKind.PRIVATE)


@dataclass
class SearchableChat(loading.ChatContext):
    config: Config
    database: Database
    tx: Tx
    chat: Chat
    swiping: bool = False
    """Whether the last message is being written again. What was learnt from it is then not known."""
    is_earlier: ClassVar[bool] = False
    """Whether the chat is read for a later chat of its story."""

    @cached_property
    def settings(self) -> Settings:
        return settings_as(Settings, self.tx, self.chat)

    @cached_property
    def known(self) -> ChatMemory:
        known = loading.memory_of(self.tx, self.chat, self.settings, self.stores)
        if not self.swiping:
            return known
        swiped = chats.ids_from(self.tx, self.chat, self.chat.message_count - 1).values()
        return known.without(each for each in known.by_source.reading(set(swiped)) if any(map(each.read.get, swiped)))

    @cached_property
    def choice(self) -> EmbeddingChoice:
        return embeddings.choice_of(self.config, self.tx)

    @cached_property
    def vectors(self) -> VectorCache | None:
        embedder = embeddings.embedder_for(self.choice)
        return VectorCache(self.database, self.tx.workspace.id, self.chat.id, embedder) if embedder else None

    @cached_property
    def books(self) -> list[Book]:
        found = (books.find(self.tx, name) for name in chat_cast.book_names(self.tx, self.chat, self.settings))
        return [book for book in found if book]

    @cached_property
    def private_entries(self) -> set[tuple[str, int]]:
        """The book and uid of each entry that holds a secret."""
        found = (entry for book in self.books for entry in entries.of(self.tx, book))
        return {(entry.book.name, entry.uid) for entry in found if entry.kind == EntryKind.PRIVATE}

    def is_indexed(self, tier: Tier) -> bool:
        return tier.searchable

    def entry_notes(self) -> list[EntryNote]:
        """Return the entries to index.

        Disabled ones count, since consolidation disables its sources; retired ones do not.
        """
        return [
            EntryNote(
                entry.id,
                book.name,
                entry.uid,
                title_of(entry.data),
                content_of(entry.data),
                (*keywords_of(entry.data),),
                is_recallable=entry.kind in _RECALLED and not entry.excerpt,
            )
            for book in self.books
            for entry in entries.of(self.tx, book)
            if not entry.retired
        ]
