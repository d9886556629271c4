"""One chat as search and context need it, inside one transaction."""

from dataclasses import dataclass

from lorewright.config import Config
from lorewright.lazy import cached_property
from lorewright.recall import embeddings
from lorewright.recall.embeddings.cache import VectorCache
from lorewright.recall.notes import EntryNote
from lorewright.store import books, casts, entries
from lorewright.store.database import Database, Tx
from lorewright.store.embedding_choice import EmbeddingChoice
from lorewright.store.living import reading
from lorewright.store.tables import Book, Chat
from lorewright.story.entries import content_of, keywords_of, title_of
from lorewright.story.living.recollection import Recollection


@dataclass
class View(reading.AboutAChat):
    config: Config
    database: Database
    tx: Tx
    chat: Chat

    @cached_property
    def known(self) -> Recollection:
        return reading.recollection(self.tx, self.chat, self.settings, self.stores)

    @cached_property
    def choice(self) -> EmbeddingChoice:
        return embeddings.choice_of(self.config, self.tx)

    @cached_property
    def vectors(self) -> VectorCache | None:
        embedder = embeddings.embedder_for(self.choice)
        return VectorCache(self.database, self.tx.workspace.id, self.chat.id, embedder) if embedder else None

    @cached_property
    def books(self) -> list[Book]:
        found = (books.find(self.tx, name) for name in casts.book_names(self.tx, self.chat, self.settings))
        return [book for book in found if book]

    def entry_notes(self) -> list[EntryNote]:
        """A disabled entry counts, since consolidation disables what it sums up. One whose story is gone does not."""
        return [
            EntryNote(book.name, entry.uid, title_of(entry.data), content_of(entry.data), (*keywords_of(entry.data),))
            for book in self.books
            for entry in entries.of(self.tx, book)
            if not entry.retired
        ]
