"""The indexes of the chats in use, and their background work.

That work is not a job, because it has no result to show and loses nothing: each vector is stored as it is made.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import TypeVar

import structlog

from lorewright.batches import batches
from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats import chats
from lorewright.context import embeddings
from lorewright.context.corpus import Ints
from lorewright.context.embeddings.cache import VectorCache
from lorewright.context.embeddings.embedder import Embedder, Unavailable
from lorewright.context.index import Index
from lorewright.context.view import SearchableChat
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Chat
from lorewright.living import loading
from lorewright.text.vectors import Floats

T = TypeVar("T")

log = structlog.get_logger()

_MOST_CHANGES_IN_A_TURN = 300
"""More changes than this are indexed in the background."""
_TEXTS_PER_BATCH = 512
_SECONDS_FOR_A_TURN = 0.1
"""How long new messages wait to be embedded, so that the turn that brought them has the processor to itself."""


class IndexStatus(embeddings.EmbeddingStatus):
    ready: bool
    """Whether keyword search is available yet."""
    embedded: int
    total: int
    """The number of distinct passages in messages, facts and entries."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread. An executor's thread would block shutdown while a server hangs."""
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
    def __init__(self, chat_key: str, *, is_earlier: bool) -> None:
        self._chat_key, self._is_earlier = chat_key, is_earlier
        self._index = Index()
        self._lock = threading.Lock()
        self._vectors: VectorCache | None = None
        self._reading: Future[None] | None = None
        self._embedding: Future[None] | None = None
        self._embedding_notes: Future[bool] | None = None
        self._awaited = threading.Event()
        self._pruned = False
        self._last_query: tuple[Embedder, Hashable, Future[Floats]] | None = None
        self._counts: tuple[int, int] | None = None

    @property
    def bytes(self) -> int:
        return self._index.bytes

    @contextmanager
    def complete(self, view: SearchableChat) -> Iterator[Index]:
        """Yield the index, updated with everything in `view` and every vector that any process has stored."""
        with self._lock:
            self._follow(view)
            yield self._index
            if len(self._missing(1)):
                self._start_embedding()

    @property
    def is_cold(self) -> bool:
        """Whether the chat has yet to be read for the first time since the start."""
        return self._counts is None

    def catch_up(self, view: SearchableChat, timeout: float, *, embed: bool) -> bool:
        """Bring the index up to date with `view`. Return False if that takes longer than `timeout`."""
        deadline = time.monotonic() + timeout
        for last_try in (False, True):
            if not self._lock.acquire(timeout=max(0, deadline - time.monotonic())):
                break
            try:
                self._use(view)
                if self._index.follow(view, _MOST_CHANGES_IN_A_TURN):
                    missing = self._load_vectors(None if self.is_cold else _MOST_CHANGES_IN_A_TURN)
                    if embed and missing:
                        self._start_embedding_notes()
                        self._start_embedding(_SECONDS_FOR_A_TURN)
                    return True
                reading = self._read_in_background(view)
            finally:
                self._lock.release()
            if last_try or not wait([reading], max(0, deadline - time.monotonic())).done:
                break
        return False

    def warm_up(self, view: SearchableChat) -> None:
        """Start reading the chat and its stored vectors, unless that is done or under way."""
        if self.is_cold and self._lock.acquire(blocking=False):
            try:
                self._read_in_background(view)
            finally:
                self._lock.release()

    @contextmanager
    def as_it_is(self) -> Iterator[Index]:
        with self._lock:
            yield self._index

    def embed_query(self, view: SearchableChat, text: str) -> Future[Floats] | None:
        """Start embedding a query. The last result is reused, because a swipe repeats the query."""
        return self._embed_once(view, text, lambda embedder: embedder.embed([text])[0])

    def embed_queries(self, view: SearchableChat, texts: Sequence[str]) -> Future[Floats] | None:
        """Like `embed_query`, with a row for each text."""
        return self._embed_once(view, tuple(texts), lambda embedder: embedder.embed(texts, are_queries=True))

    @property
    def has_been_asked(self) -> bool:
        """Whether a query has been embedded for this chat. Before that, the model may still have to be loaded."""
        return self._last_query is not None

    def wait_for_embeddings(self, timeout: float) -> None:
        """Wait for the background embedding, but only if it is nearly done."""
        if self._embedding and self._is_nearly_embedded:
            self._awaited.set()
            wait([self._embedding], timeout)

    def wait_for_notes(self, timeout: float) -> None:
        """Like `wait_for_embeddings`, for the facts and entries alone."""
        if self._embedding_notes and self._is_nearly_embedded:
            wait([self._embedding_notes], timeout)

    @property
    def _is_nearly_embedded(self) -> bool:
        embedded, total = self._counts or (0, 0)
        return total - embedded <= _MOST_CHANGES_IN_A_TURN

    def status(self, view: SearchableChat) -> IndexStatus:
        embedded, total = self._counts or (0, 0)
        general = dict(embeddings.status(view.choice))
        return IndexStatus(**general, ready=self._counts is not None, embedded=embedded, total=total)

    def refreshed_status(self, view: SearchableChat) -> IndexStatus:
        with self._lock:
            self._follow(view)
        return self.status(view)

    def _follow(self, view: SearchableChat) -> None:
        self._use(view)
        self._index.follow(view)
        self._load_vectors()

    def _load_vectors(self, most: int | None = None) -> bool:
        """Load the vectors that any process has stored, the newest first. Return whether some are still missing."""
        missing = self._missing(most)
        for batch in batches(self._index.texts(missing), _TEXTS_PER_BATCH):
            self._index.corpus.put_vectors(self._vectors.stored(batch) if self._vectors else {})
        CHAT_CACHE.measure_again(self._chat_key, _INDEXERS[self._is_earlier])
        return bool(len(missing) and len(self._missing(1)))

    def _embed_once(
        self, view: SearchableChat, query: Hashable, embed: Callable[[Embedder], Floats]
    ) -> Future[Floats] | None:
        if not (view.vectors and query) or (embedder := view.vectors.embedder).cooling_down:
            return None
        pending = self._last_query
        if pending is None or pending[:2] != (embedder, query) or (pending[2].done() and pending[2].exception()):
            pending = self._last_query = embedder, query, in_background(lambda: embed(embedder))
        return pending[2]

    def _use(self, view: SearchableChat) -> None:
        if not self._is_earlier and view.known.histories:
            loading.keep_for_play(view.chat)
        if view.vectors != self._vectors:
            self._vectors, self._pruned = view.vectors, False
            self._index.corpus.forget_vectors()

    def _read_in_background(self, view: SearchableChat) -> Future[None]:
        config, database, workspace_id, key = view.config, view.database, view.tx.workspace.id, view.chat.key
        view_type = type(view)

        def read() -> None:
            with self._lock, database.read(workspace_id) as tx:
                if chat := chats.with_key(tx, key):
                    self._follow(view_type(config, database, tx, chat))

        if self._reading is None or self._reading.done():
            self._reading = in_background(read)
        return self._reading

    def _missing(self, most: int | None = None) -> Ints:
        """Return the slots that await a vector, the newest first."""
        slots = self._index.slots()
        missing = self._index.corpus.unembedded(slots)
        self._counts = len(slots) - len(missing), len(slots)
        return missing[: most if self._vectors else 0]

    def _start_embedding(self, delay: float = 0) -> None:
        if self._embedding is None or self._embedding.done():
            self._awaited.clear()
            self._embedding = in_background(lambda: self._embed(delay))

    def _start_embedding_notes(self) -> None:
        """New facts and entries are embedded at once and by themselves, because a turn waits for them."""
        is_idle, vectors = self._embedding_notes is None or self._embedding_notes.done(), self._vectors
        if is_idle and vectors and 0 < len(self._index.unembedded_notes()) <= _MOST_CHANGES_IN_A_TURN:
            self._embedding_notes = in_background(lambda: self._embed_all(vectors, self._index.unembedded_notes))

    def _embed(self, delay: float) -> None:
        self._awaited.wait(delay)
        with self._lock:
            vectors, missing = self._vectors, self._index.texts(self._missing())
        for batch in batches(missing, _TEXTS_PER_BATCH):
            if vectors and not self._put(vectors, vectors.stored(batch)):
                return
        if vectors and self._embed_all(vectors, self._missing):
            self._prune()

    def _embed_all(self, vectors: VectorCache, missing: Callable[[], Ints]) -> bool:
        """Embed texts until none is `missing`. Return False if they are no longer wanted.

        The lock is held only between batches, so a turn never waits for the model.
        """
        with suppress(Unavailable):
            while not vectors.embedder.cooling_down:
                with self._lock:
                    batch = list(self._index.texts(missing()[:_TEXTS_PER_BATCH]))
                if not batch:
                    break
                if not all(self._put(vectors, made) for made in vectors.make(batch)):
                    return False
        return True

    def _put(self, vectors: VectorCache, made: dict[str, Floats]) -> bool:
        """Add vectors to the index. Return False if the model changed, or the chat was deleted or left the cache."""
        with self._lock:
            if (
                wanted := vectors == self._vectors
                and CHAT_CACHE.peek(self._chat_key, _INDEXERS[self._is_earlier]) is self
            ):
                self._index.corpus.put_vectors(made)
                CHAT_CACHE.measure_again(self._chat_key, _INDEXERS[self._is_earlier])
        return wanted and vectors.chat_exists()

    def _prune(self) -> None:
        """Delete unused vectors, once per opening of the chat. An earlier chat's index lacks facts that are in use."""
        with self._lock:
            if self._pruned or self._is_earlier or not self._vectors or self._index.entries.version is None:
                return
            self._pruned, vectors, texts = True, self._vectors, self._index.texts(self._index.slots())
        vectors.keep_only(texts)


def query_vector(pending: Future[Floats] | None, timeout: float) -> Floats | None:
    return pending.result() if pending and wait([pending], timeout).done and not pending.exception() else None


_INDEXERS = {is_earlier: Derived[Indexer](attrgetter("bytes"), is_earlier) for is_earlier in (False, True)}


def indexer_of(chat: Chat, *, is_earlier: bool = False) -> Indexer:
    """The chat's indexer. It has one version, because its index compares versions itself under the indexer's lock."""
    return CHAT_CACHE.get(chat.key, _INDEXERS[is_earlier], None, lambda _: Indexer(chat.key, is_earlier=is_earlier))
