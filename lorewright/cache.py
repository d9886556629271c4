"""The one cache of what a process has worked out about the chats in use.

Each value is kept with the version of the data that it was made from. A reader names the version that its transaction
sees. If that differs, the value is built again, from the old one where that helps. So nothing has to tell the cache of
a change, and a change made by another process is noticed like any other.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from lorewright import limits

V = TypeVar("V")

_BYTES_OF_AN_EMPTY_CHAT = 20_000


@dataclass(frozen=True, eq=False)
class Derived(Generic[V]):
    """One sort of cached value, such as a chat's facts or its search index."""

    bytes_of: Callable[[V], int]
    """Estimates a value's size. A value may grow while it is cached."""


@dataclass
class _CachedChat:
    values: dict[Derived[Any], tuple[object, Any]] = field(default_factory=dict)
    bytes: int = 0


class ChatCache:
    """Once it is over `most_bytes`, the least recently used chats are dropped. The latest chat always stays."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._chats: OrderedDict[str, _CachedChat] = OrderedDict()
        self._lock = threading.Lock()

    def get(
        self, chat_key: str, what: Derived[V], version: object, build: Callable[[V | None], V], *, keep: bool = True
    ) -> V:
        """The value for `version`. `build` gets the outdated value, if there is one, and runs outside the lock.

        A transaction that has changed the data passes `keep=False`, because it may yet be rolled back.
        """
        cached = self._lookup(chat_key, what)
        value: V = cached[1] if cached and cached[0] == version else build(cached[1] if cached else None)
        return self._store(chat_key, what, version, value) if keep else value

    def peek(self, chat_key: str, what: Derived[V]) -> V | None:
        """The cached value of whatever version. This does not count as a use."""
        cached = self._lookup(chat_key, what)
        return cached[1] if cached else None

    def drop(self, chat_key: str) -> None:
        """Forget a chat's values at once, because they hold text that was erased."""
        with self._lock:
            self._bytes -= self._chats.pop(chat_key, _CachedChat()).bytes

    def _lookup(self, chat_key: str, what: Derived[V]) -> tuple[object, V] | None:
        with self._lock:
            return self._chats[chat_key].values.get(what) if chat_key in self._chats else None

    def _store(self, chat_key: str, what: Derived[V], version: object, value: V) -> V:
        """Of two threads that built the same version, both go on with the first one's value."""
        with self._lock:
            chat = self._chats.setdefault(chat_key, _CachedChat())
            if what not in chat.values or chat.values[what][0] != version:
                chat.values[what] = version, value
            size = _BYTES_OF_AN_EMPTY_CHAT + sum(each.bytes_of(kept) for each, (_, kept) in chat.values.items())
            self._bytes, chat.bytes = self._bytes + size - chat.bytes, size
            self._chats.move_to_end(chat_key)
            while self._bytes > self._most_bytes and len(self._chats) > 1:
                self._bytes -= self._chats.popitem(last=False)[1].bytes
            stored: V = chat.values[what][1]
            return stored


CHAT_CACHE = ChatCache(limits.CACHE_BYTES)
