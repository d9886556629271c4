"""A cache of what a process has worked out about the chats in use."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_MOST_KEPT = 256


class Recent(Generic[K, V]):
    """The latest value, however large, and as many before it as fit into `room`. A value may grow while it is kept."""

    def __init__(self, room: int, size_of: Callable[[V], int], on_drop: Callable[[V], None] = lambda _: None) -> None:
        self._room, self._size_of, self._on_drop = room, size_of, on_drop
        self._kept: OrderedDict[K, V] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._kept.get(key)

    def put(self, key: K, value: V) -> V:
        with self._lock:
            self._kept.pop(key, None)
            taken = sum(map(self._size_of, self._kept.values()))
            while self._kept and (taken > self._room or len(self._kept) >= _MOST_KEPT):
                _, oldest = self._kept.popitem(last=False)
                taken -= self._size_of(oldest)
                self._on_drop(oldest)
            self._kept[key] = value
            return value

    def use(self, key: K, make: Callable[[], V]) -> V:
        with self._lock:
            return self.put(key, self._kept[key] if key in self._kept else make())

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
