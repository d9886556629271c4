"""A text is embedded once: its vector is stored, and found again by any process and any chat of the workspace."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.context.embeddings import vectors
from lorewright.context.embeddings.embedder import Embedder, Unavailable
from lorewright.db.database import Database
from lorewright.text.vectors import Floats

_STORED_AS = "<f2"


@dataclass(frozen=True)
class VectorCache:
    """A chat's stored vectors. The cache opens its own transactions, and holds none while the model runs."""

    database: Database
    workspace_id: int
    chat_id: int
    embedder: Embedder

    def stored(self, texts: Iterable[str]) -> dict[str, Floats]:
        text_of = {self.embedder.hash_of(text): text for text in texts}
        with self.database.read(self.workspace_id) as tx:
            return {text_of[hash_]: _unpacked(data) for hash_, data in vectors.held(tx, text_of).items()}

    def of(self, texts: Sequence[str]) -> Floats:
        """Return one vector for each text, embedding the missing ones. Raises `Unavailable`."""
        found = self.stored(texts)
        for made in self.make(text for text in dict.fromkeys(texts) if text not in found):
            found |= made
        if len({len(vector) for vector in found.values()}) > 1:
            raise Unavailable("embeddings_malformed", "The server has put another model behind the same name.")
        return np.stack([found[text] for text in texts])

    def make(self, texts: Iterable[str]) -> Iterator[dict[str, Floats]]:
        """Embed the texts, storing each batch before yielding it. Raises `Unavailable`."""
        for batch in batches(texts, self.embedder.batch_size):
            text_of = {self.embedder.hash_of(text): text for text in batch}
            with self.embedder.batch_lock:
                with self.database.read(self.workspace_id) as tx:
                    found = vectors.held(tx, text_of)
                if new := [hash_ for hash_ in text_of if hash_ not in found]:
                    made = self.embedder.embed([text_of[hash_] for hash_ in new]).astype(_STORED_AS)
                    found |= {hash_: vector.tobytes() for hash_, vector in zip(new, made, strict=True)}
                    with self.database.write(self.workspace_id) as tx:
                        vectors.add(tx, self.chat_id, found)
            yield {text_of[hash_]: _unpacked(data) for hash_, data in found.items()}

    def chat_exists(self) -> bool:
        with self.database.read(self.workspace_id) as tx:
            return chats.exists(tx, self.chat_id)

    def keep_only(self, texts: Iterable[str]) -> None:
        """Delete this chat's vectors of all other texts, and those made by other models."""
        wanted = {self.embedder.hash_of(text) for text in texts}
        with self.database.read(self.workspace_id) as tx:
            unwanted = vectors.hashes_of(tx, self.chat_id) - wanted
        if unwanted:
            with self.database.write(self.workspace_id) as tx:
                vectors.remove(tx, self.chat_id, unwanted)


def _unpacked(data: bytes) -> Floats:
    return np.frombuffer(data, _STORED_AS).astype(np.float32)
