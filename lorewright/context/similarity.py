"""How alike short texts are: by meaning where embeddings work, by shared terms where they do not."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from lorewright.config import Config
from lorewright.context import embeddings
from lorewright.context.embeddings.cache import VectorCache
from lorewright.context.embeddings.embedder import Floats, Unavailable
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Chat
from lorewright.text.terms import language_of, terms


@dataclass(frozen=True)
class Comparer:
    cache: VectorCache | None = None

    @classmethod
    def of(cls, config: Config, database: Database, tx: Tx, chat: Chat) -> Self:
        embedder = embeddings.embedder_for(embeddings.choice_of(config, tx))
        return cls(VectorCache(database, tx.workspace.id, chat.id, embedder) if embedder else None)

    def compare(self, left: Sequence[str], right: Sequence[str]) -> Floats:
        """Return a cosine for each pair (1 for equal texts), with one row for each text on the left.

        Shared terms are the fallback. This may wait for embeddings, so call it outside any transaction.
        """
        if self.cache and left and right:
            with suppress(Unavailable):
                both = self.cache.of([*left, *right])
                if (readable := np.count_nonzero(both, axis=1) > 0).any():
                    matrix = both[: len(left)] @ both[len(left) :].T
                    if not readable.all():
                        by_meaning = np.outer(readable[: len(left)], readable[len(left) :])
                        matrix = np.where(by_meaning, matrix, shared_terms(left, right))
                    return matrix
        return shared_terms(left, right)


def shared_terms(left: Sequence[str], right: Sequence[str]) -> Floats:
    language = language_of([*left[:100], *right[:100]])
    rows, columns = ([set(terms(text, language)) or {text} for text in side] for side in (left, right))
    holders = defaultdict(list)
    for column, held in enumerate(columns):
        for term in held:
            holders[term].append(column)
    shared = np.zeros((len(rows), len(columns)), np.float32)
    for row, held in enumerate(rows):
        for term in held & holders.keys():
            shared[row, holders[term]] += 1
    shared /= np.sqrt(np.outer([len(held) for held in rows], [len(held) for held in columns]))
    return shared
