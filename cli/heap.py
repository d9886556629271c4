"""Giving a long-running process's unused memory back to the system."""

import ctypes
import gc
import platform
import sys
import time

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
_SECONDS_OF_WORK = 0.1
_GROWTH, _LEAST_NEW_OBJECTS = 0.1, 30_000


def share_between_threads() -> None:
    """Otherwise glibc keeps a heap for each thread, though Python's threads take turns anyway."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    """Python seldom collects old cycles, which may hold what has left the cache, and glibc keeps what is freed."""

    def __init__(self) -> None:
        self._trimmed_at = time.process_time()
        self._at_start = self._after_collecting = sys.getallocatedblocks()

    def trim_if_due(self) -> None:
        if time.process_time() - self._trimmed_at < _SECONDS_OF_WORK:
            return
        gc.collect(1)  # young garbage must not count as growth, since a full collection holds up every thread
        objects = sys.getallocatedblocks()
        if objects - self._after_collecting > max(_LEAST_NEW_OBJECTS, _GROWTH * (objects - self._at_start)):
            gc.collect()
            objects = self._after_collecting = sys.getallocatedblocks()
        self._after_collecting = min(self._after_collecting, objects)
        if _GLIBC:
            _GLIBC.malloc_trim(0)
        self._trimmed_at = time.process_time()
