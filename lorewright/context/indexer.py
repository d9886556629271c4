"""The indexes of the chats in use, and the work on them that nobody should wait for.

That work is no job: it has nothing to lose, since every vector is stored as it is made, and nothing to show.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import TypeVar

import structlog

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.chats.cache import CHAT_CACHE, Derived
from lorewright.context import embeddings
from lorewright.context.embeddings.cache import VectorCache
from lorewright.context.embeddings.embedder import Embedder, Floats, Unavailable
from lorewright.context.index import Index
from lorewright.context.view import SearchableChat
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Chat

T = TypeVar("T")

log = structlog.get_logger()

_QUICK = 300
"""So many changes are taken in within a turn."""
_A_ROUND = 512


class IndexStatus(embeddings.EmbeddingStatus):
    ready: bool
    """Whether keywords can be searched yet."""
    embedded: int
    total: int
    """Distinct passages of messages, facts and entries."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that, unlike an executor's, does not keep the service from stopping while a server hangs."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            if not (isinstance(error, Unavailable) or is_outage(error)):
                log.exception("indexing failed")
            future.set_exception(error)

    threading.Thread(target=run, name="recall", daemon=True).start()
    return future


class Indexer:
    def __init__(self, chat_key: str) -> None:
        self._chat_key = chat_key
        self._index = Index()
        self._lock = threading.Lock()
        self._vectors: VectorCache | None = None
        self._reading: Future[None] | None = None
        self._embedding: Future[None] | None = None
        self._pruned = False
        self._asked: tuple[Embedder, str, Future[Floats]] | None = None
        self._counts: tuple[int, int] | None = None

    @property
    def bytes(self) -> int:
        return self._index.corpus.bytes

    @contextmanager
    def complete(self, view: SearchableChat) -> Iterator[Index]:
        """The index with all that `view` has, and every vector that any process has stored."""
        with self._lock:
            self._follow(view)
            yield self._index
            self._embed_the_rest()

    @contextmanager
    def at_once(self, view: SearchableChat, patience: float, *, embed: bool) -> Iterator[Index | None]:
        """The index with the story in `view`, or nothing if that takes longer than `patience`."""
        for last_try in (False, True):
            if not self._lock.acquire(timeout=patience):
                break
            try:
                self._use(view.vectors)
                if self._index.follow_story(view, _QUICK):
                    yield self._index
                    if embed:
                        self._embed_the_rest()
                    return
                reading = self._read_in_background(view)
            finally:
                self._lock.release()
            if last_try or not wait([reading], patience).done:
                break
        yield None

    def ask_meaning(self, view: SearchableChat, text: str) -> Future[Floats] | None:
        """Start embedding a query. A swipe asks the same again, and does not pay again."""
        if not (view.vectors and text) or (embedder := view.vectors.embedder).resting:
            return None
        asked = self._asked
        if asked is None or asked[:2] != (embedder, text) or (asked[2].done() and asked[2].exception()):
            asked = self._asked = embedder, text, in_background(lambda: embedder.embed([text])[0])
        return asked[2]

    def wait_for_embeddings(self, patience: float) -> None:
        """Only if they are nearly done."""
        embedded, total = self._counts or (0, 0)
        if self._embedding and total - embedded <= _QUICK:
            wait([self._embedding], patience)

    def status(self, view: SearchableChat) -> IndexStatus:
        embedded, total = self._counts or (0, 0)
        general = dict(embeddings.status(view.choice))
        return IndexStatus(**general, ready=self._counts is not None, embedded=embedded, total=total)

    def survey(self, view: SearchableChat) -> IndexStatus:
        with self._lock:
            self._follow(view)
        return self.status(view)

    def _follow(self, view: SearchableChat) -> None:
        self._use(view.vectors)
        self._index.follow(view)
        if (missing := self._missing()) and self._vectors:
            self._index.corpus.put_vectors(self._vectors.stored(missing))
            self._missing(0)

    def _use(self, vectors: VectorCache | None) -> None:
        if vectors != self._vectors:
            self._vectors, self._pruned = vectors, False
            self._index.corpus.forget_vectors()

    def _read_in_background(self, view: SearchableChat) -> Future[None]:
        config, database, workspace_id, key = view.config, view.database, view.tx.workspace.id, view.chat.key

        def read() -> None:
            with self._lock, database.read(workspace_id) as tx:
                if chat := chats.with_key(tx, key):
                    self._follow(SearchableChat(config, database, tx, chat))

        if self._reading is None or self._reading.done():
            self._reading = in_background(read)
        return self._reading

    def _missing(self, most: int | None = None) -> list[str]:
        slots = self._index.slots()
        missing = self._index.corpus.unembedded(slots)
        self._counts = len(slots) - len(missing), len(slots)
        return self._index.texts(missing[:most]) if self._vectors else []

    def _embed_the_rest(self) -> None:
        idle = self._embedding is None or self._embedding.done()
        if self._missing(1) and idle:
            self._embedding = in_background(self._embed)

    def _embed(self) -> None:
        """The lock is held only between batches, so a turn never waits for the model."""
        with self._lock:
            vectors, missing = self._vectors, self._missing()
        for batch in batches(missing, _A_ROUND):
            if vectors and not self._put(vectors, vectors.stored(batch)):
                return
        with suppress(Unavailable):
            while vectors and not vectors.embedder.resting:
                with self._lock:
                    missing = self._missing(_A_ROUND)
                if not missing:
                    break
                if not all(self._put(vectors, made) for made in vectors.make(missing)):
                    return
        self._prune()

    def _put(self, vectors: VectorCache, made: dict[str, Floats]) -> bool:
        """False if they are no longer wanted: the model was changed, or the chat deleted or dropped from the cache."""
        with self._lock:
            if wanted := vectors == self._vectors and CHAT_CACHE.peek(self._chat_key, _INDEXER) is self:
                self._index.corpus.put_vectors(made)
        return wanted and vectors.chat_exists()

    def _prune(self) -> None:
        """Once each time that the chat is opened, and only if the entries' vectors would not go as well."""
        with self._lock:
            if self._pruned or not self._vectors or self._index.entries.version is None:
                return
            self._pruned, vectors, texts = True, self._vectors, self._index.texts(self._index.slots())
        vectors.keep_only(texts)


def meaning_of(asked: Future[Floats] | None, patience: float) -> Floats | None:
    return asked.result() if asked and wait([asked], patience).done and not asked.exception() else None


_INDEXER = Derived[Indexer](attrgetter("bytes"))


def indexer_of(chat: Chat) -> Indexer:
    """The chat's indexer. It has one version, because its index compares versions itself under the indexer's lock."""
    return CHAT_CACHE.get(chat.key, _INDEXER, None, lambda _: Indexer(chat.key))
