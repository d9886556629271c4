"""The one cache of what a process has worked out about the chats in use.

Each value is kept with the version of the data that it was made from. A reader names the version that its transaction
sees. If that differs, the value is built again, from the old one where that helps. So nothing has to tell the cache of
a change, and a change made by another process is noticed like any other.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar

from lorewright import limits
from lorewright.fair_lock import FairLocks
from lorewright.text.terms import term_set

V = TypeVar("V")

_BYTES_OF_AN_EMPTY_CHAT = 4000


@dataclass(frozen=True, eq=False)
class Derived(Generic[V]):
    """One sort of cached value, such as a chat's facts or its search index."""

    bytes_of: Callable[[V], int]
    """Estimates a value's size. A value may grow while it is cached, and is measured again at its next use."""
    for_later_chats: bool = False
    """Whether it serves the story's later chats. Such values are used and dropped apart from the chat's others."""


@dataclass
class _CachedChat:
    values: dict[Derived[Any], tuple[object, Any]] = field(default_factory=dict)
    bytes: int = 0
    groups: dict[Hashable, int] = field(default_factory=dict)
    """When it last joined each group."""


class ChatCache:
    """Once it is over `most_bytes`, the least recently used chats are dropped.

    The latest chat always stays, and so do the chats of the latest turn's story, which its next turn needs again.
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._chats: OrderedDict[tuple[str, bool], _CachedChat] = OrderedDict()
        self._in_play: frozenset[tuple[str, bool]] = frozenset()
        self._clock = count()
        self._lock, self._building = threading.Lock(), FairLocks()

    @property
    def bytes(self) -> int:
        return self._bytes

    def get(
        self, chat_key: str, what: Derived[V], version: object, build: Callable[[V | None], V], *, keep: bool = True
    ) -> V:
        """The value for `version`. `build` gets the outdated value, if there is one, and runs outside the lock.

        A transaction that has changed the data passes `keep=False`, because it may yet be rolled back. Others take
        turns to build, so that one who arrives during a build of the same version gets its result.
        """
        if (cached := self._lookup(chat_key, what)) and cached[0] == version:
            return self._store(chat_key, what, *cached) if keep else cached[1]
        if not keep:
            return build(cached[1] if cached else None)
        with self._building.take((chat_key, what)):
            cached = self._lookup(chat_key, what)
            value: V = cached[1] if cached and cached[0] == version else build(cached[1] if cached else None)
            return self._store(chat_key, what, version, value)

    def peek(self, chat_key: str, what: Derived[V]) -> V | None:
        """The cached value of whatever version. This does not count as a use."""
        cached = self._lookup(chat_key, what)
        return cached[1] if cached else None

    def measure_again(self, chat_key: str, what: Derived[Any]) -> None:
        """Count a value that has grown since it was last used."""
        with self._lock:
            if (key := (chat_key, what.for_later_chats)) in self._chats:
                self._measure(key)

    def note_turn(self, chat_key: str, earlier_keys: Iterable[str]) -> None:
        self._in_play = frozenset({(chat_key, False), *((key, True) for key in earlier_keys)})

    def join(self, chat_key: str, group: Hashable, most: int) -> None:
        """Make a cached chat the newest of a group of `most`. A chat that is pushed out of its last group is dropped.

        Each chat of a story holds the facts of all the earlier ones, so only a few of them may stay.
        """
        with self._lock:
            if (chat := self._chats.get((chat_key, False))) is None:
                return
            is_new, chat.groups[group] = group not in chat.groups, next(self._clock)
            members = [key for key, each in self._chats.items() if group in each.groups] if is_new else []
            for key in sorted(members, key=lambda key: self._chats[key].groups[group])[:-most]:
                self._leave(key, group)

    def leave(self, chat_key: str, group: Hashable) -> None:
        """Take a chat out of a group, and keep it cached."""
        with self._lock:
            self._chats.get((chat_key, False), _CachedChat()).groups.pop(group, None)

    def drop(self, chat_key: str) -> None:
        """Forget a chat's values at once, because they hold text that was erased."""
        with self._lock:
            for for_later_chats in (False, True):
                self._remove((chat_key, for_later_chats))

    def _lookup(self, chat_key: str, what: Derived[V]) -> tuple[object, V] | None:
        with self._lock:
            chat = self._chats.get((chat_key, what.for_later_chats))
            return chat.values.get(what) if chat else None

    def _store(self, chat_key: str, what: Derived[V], version: object, value: V) -> V:
        with self._lock:
            chat = self._chats.setdefault(key := (chat_key, what.for_later_chats), _CachedChat())
            if what not in chat.values or chat.values[what][0] != version:
                chat.values[what] = version, value
            self._chats.move_to_end(key)
            self._measure(key)
            stored: V = chat.values[what][1]
            return stored

    def _measure(self, key: tuple[str, bool]) -> None:
        chat = self._chats[key]
        size = _BYTES_OF_AN_EMPTY_CHAT + sum(each.bytes_of(kept) for each, (_, kept) in chat.values.items())
        self._bytes, chat.bytes = self._bytes + size - chat.bytes, size
        for oldest in list(self._chats) if self._bytes > self._most_bytes else ():
            if self._bytes > self._most_bytes and oldest != key and oldest not in self._in_play:
                self._remove(oldest)

    def _leave(self, key: tuple[str, bool], group: Hashable) -> None:
        del self._chats[key].groups[group]
        if not self._chats[key].groups:
            self._remove(key)

    def _remove(self, key: tuple[str, bool]) -> None:
        if chat := self._chats.pop(key, None):
            self._bytes -= chat.bytes
            term_set.cache_clear()  # it holds the chat's sentences too, and is not counted


CHAT_CACHE = ChatCache(limits.CACHE_BYTES)
