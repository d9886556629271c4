"""Giving a long-running process's unused memory back to the system."""

import ctypes
import gc
import platform
import sys
import time
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
_SECONDS_OF_WORK = 0.1
_GROWTH, _LEAST_NEW_OBJECTS = 0.1, 30_000
_SPARE_SHARE, _SPARE_SECONDS = 0.05, 15
"""How much freed memory may stay, and for how long. The next request would only have to fetch its pages again."""


def share_between_threads() -> None:
    """Otherwise glibc keeps a heap for each thread, though Python's threads take turns anyway."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    """Python seldom collects old cycles, which may hold what has left the cache, and glibc keeps what is freed."""

    def __init__(self) -> None:
        self._worked, self._trimmed_at, self._pages = time.process_time(), 0.0, 0
        self._may_have_spare = False
        self._at_start = self._after_collecting = sys.getallocatedblocks()

    def trim_if_due(self) -> None:
        if time.process_time() - self._worked >= _SECONDS_OF_WORK:
            self._collect()
            self._worked, self._may_have_spare = time.process_time(), True
        if _GLIBC and self._may_have_spare and self._has_kept_enough():
            _GLIBC.malloc_trim(0)
            self._trimmed_at, self._pages, self._may_have_spare = time.monotonic(), _resident_pages(), False

    def _has_kept_enough(self) -> bool:
        is_long_ago = time.monotonic() - self._trimmed_at > _SPARE_SECONDS
        return is_long_ago or _resident_pages() > (1 + _SPARE_SHARE) * self._pages

    def _collect(self) -> None:
        gc.collect(1)  # young garbage must not count as growth, since a full collection holds up every thread
        objects = sys.getallocatedblocks()
        if objects - self._after_collecting > max(_LEAST_NEW_OBJECTS, _GROWTH * (objects - self._at_start)):
            gc.collect()
            objects = self._after_collecting = sys.getallocatedblocks()
        self._after_collecting = min(self._after_collecting, objects)


def _resident_pages() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1])
