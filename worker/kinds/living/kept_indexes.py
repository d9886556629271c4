"""Keeping a chat's extraction indexes in the cache from one passage to the next."""

from collections.abc import Iterator
from contextlib import contextmanager

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.living.extraction.indexes import ExtractionIndexes

_IDLE = Derived[list[ExtractionIndexes]](lambda idle: sum(each.bytes for each in idle[:]))


@contextmanager
def borrowed(chat_key: str, *, has_more_to_read: bool) -> Iterator[ExtractionIndexes]:
    """Take the indexes out of the cache, because a canceled job's thread may still run beside the next job's."""
    idle, reading = CHAT_CACHE.get(chat_key, _IDLE, None, lambda _: []), ("being read", chat_key)
    if has_more_to_read:  # several chats of one story may be read in turns
        CHAT_CACHE.join(chat_key, reading, 1)
    else:
        CHAT_CACHE.leave(chat_key, reading)
    try:
        indexes = idle.pop()
    except IndexError:
        indexes = ExtractionIndexes()
    try:
        yield indexes
    finally:
        if indexes.is_whole:
            idle[:] = [indexes]
            CHAT_CACHE.measure_again(chat_key, _IDLE)
