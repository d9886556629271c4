"""A chat's embeddings, as extraction uses them to compare facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from lorewright.config import Config
from lorewright.context import embeddings
from lorewright.context.embeddings.cache import VectorCache
from lorewright.context.embeddings.embedder import Unavailable
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Chat
from lorewright.text.vectors import Floats


@dataclass(frozen=True)
class ChatEmbeddings:
    cache: VectorCache

    @classmethod
    def find(cls, config: Config, database: Database, tx: Tx, chat: Chat) -> Self | None:
        embedder = embeddings.embedder_for(embeddings.choice_of(config, tx))
        return cls(VectorCache(database, tx.workspace.id, chat.id, embedder)) if embedder else None

    def of(self, texts: Sequence[str]) -> Floats | None:
        """Return a vector for each text, or `None` if they cannot be made now. Call this outside any transaction."""
        try:
            return self.cache.of(texts)
        except Unavailable:
            return None
