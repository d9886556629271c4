import gc
import weakref
from pathlib import Path

import pytest

from cli import heap


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def clock(monkeypatch):
    """The seconds that have passed, and those of work, as the trimmer sees them."""
    now = {"passed": 0.0, "worked": 0.0}

    class Time:
        monotonic = staticmethod(lambda: now["passed"])
        process_time = thread_time = staticmethod(lambda: now["worked"])

    monkeypatch.setattr(heap, "time", Time)
    gc.disable()
    yield now
    gc.enable()


def test_garbage_is_collected_some_time_after_work_even_if_no_file_can_be_opened(clock, monkeypatch):
    def refuse(_):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(Path, "read_bytes", refuse)
    trimmer, garbage = heap.Trimmer(), weakref.ref(Cycle())
    clock.update(passed=1, worked=1)
    trimmer.trim_if_due()
    assert garbage()
    clock.update(passed=11)
    trimmer.trim_if_due()
    assert garbage() is None


def test_growth_is_trimmed_at_once_and_an_idle_process_is_left_alone(clock, monkeypatch):
    pages = [1000]
    monkeypatch.setattr(heap, "_resident_pages", lambda: pages[0])
    trimmer, garbage = heap.Trimmer(), weakref.ref(Cycle())
    pages[0] = 1100
    trimmer.trim_if_due()
    assert garbage()
    clock.update(passed=1, worked=1)
    trimmer.trim_if_due()
    assert garbage() is None
