"""Giving a long-running process's unused memory back to the system."""

import ctypes
import gc
import platform
import sys
import time
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
_SECONDS_OF_WORK, _SHARE_OF_WORK = 0.1, 0.05
_GROWTH, _LEAST_NEW_OBJECTS = 0.1, 30_000
_SPARE_SHARE, _SPARE_SECONDS = 0.05, 10
"""How much freed memory may stay with the process, and for how long."""


def share_between_threads() -> None:
    """Otherwise glibc keeps a heap for each thread, though Python's threads take turns anyway."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    """Python seldom collects old cycles, which may hold what has left the cache, and glibc keeps what is freed."""

    def __init__(self) -> None:
        self._at_start = self._after_collecting = sys.getallocatedblocks()
        self._note_trim(cost=0)

    def trim_if_due(self) -> None:
        """Trim after work, but not at once: it holds up every thread, and the next request needs the pages again."""
        worked = time.process_time() - self._processor_time
        has_grown = _resident_pages() > (1 + _SPARE_SHARE) * self._pages
        is_overdue = time.monotonic() - self._trimmed_at > _SPARE_SECONDS
        if worked >= _SECONDS_OF_WORK and (is_overdue or (has_grown and worked * _SHARE_OF_WORK >= self._cost)):
            began = time.thread_time()
            self._collect()
            if _GLIBC:
                _GLIBC.malloc_trim(0)
            self._note_trim(time.thread_time() - began)

    def _note_trim(self, cost: float) -> None:
        self._processor_time, self._trimmed_at = time.process_time(), time.monotonic()
        self._pages, self._cost = _resident_pages(), cost

    def _collect(self) -> None:
        gc.collect(1)  # young garbage must not count as growth, since a full collection takes long
        objects = sys.getallocatedblocks()
        if objects - self._after_collecting > max(_LEAST_NEW_OBJECTS, _GROWTH * (objects - self._at_start)):
            gc.collect()
            objects = self._after_collecting = sys.getallocatedblocks()
        self._after_collecting = min(self._after_collecting, objects)


def _resident_pages() -> int:
    """Zero where it is not known. The time alone then decides."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) if _GLIBC else 0
    except OSError:  # a burst of connections can use up the file descriptors, which must not end the service
        return 0
