"""Which of a worker's threads may compute, and in which order."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.waiting import wait_until
from worker.engine import work_limiter
from worker.engine.work_limiter import MOST_AT_ONCE, WorkLimiter


class Crowd:
    """Named pieces of work, each of which goes on until it is finished by name."""

    def __init__(self, pool):
        self.limiter, self.pool, self.now = WorkLimiter(), pool, 0
        self.begun, self.urgent, self.endings = [], set(), {}

    def add(self, name, group="one"):
        def work():
            with self.limiter.admit(group, lambda: name in self.urgent):
                self.begun.append(name)
                self.endings[name].wait()

        self.endings[name] = threading.Event()
        self.pool.submit(work)
        wait_until(lambda: len(self.begun) + self.waiting == len(self.endings))
        self.now += 0.01

    @property
    def waiting(self):
        return len(self.limiter._waiting)

    def finish_all(self):
        for ending in self.endings.values():
            ending.set()
        wait_until(lambda: len(self.begun) == len(self.endings))


@pytest.fixture
def crowd(monkeypatch):
    with ThreadPoolExecutor(10) as pool:
        crowd = Crowd(pool)
        monkeypatch.setattr(work_limiter, "time", SimpleNamespace(monotonic=lambda: crowd.now))
        yield crowd
        crowd.finish_all()


def test_a_few_groups_work_at_once_and_one_groups_queue_holds_up_no_other(crowd):
    crowd.add(0, group=0)
    crowd.add("same group", group=0)
    for number in range(1, MOST_AT_ONCE + 1):
        crowd.add(number, group=number)
    assert (crowd.begun, crowd.waiting) == ([*range(MOST_AT_ONCE)], 2)
    crowd.endings[1].set()
    wait_until(lambda: len(crowd.begun) > MOST_AT_ONCE)
    assert (crowd.begun[-1], crowd.waiting) == (MOST_AT_ONCE, 1)


def test_work_that_has_become_urgent_goes_first(crowd):
    for name in ("under way", "a plan", "another plan", "a prompt"):
        crowd.add(name)
    crowd.urgent.add("a prompt")
    crowd.finish_all()
    assert crowd.begun == ["under way", "a prompt", "a plan", "another plan"]


def test_work_gives_way_only_for_a_while(crowd, monkeypatch):
    monkeypatch.setattr(work_limiter, "_COUNTED_FOR", 3600)
    crowd.urgent |= {"soon after", "long after"}
    for name in ("under way", "a plan", "soon after"):
        crowd.add(name)
    crowd.now += 60
    crowd.add("long after")
    crowd.finish_all()
    assert crowd.begun == ["under way", "soon after", "a plan", "long after"]


def test_work_that_is_stuck_stops_holding_up_the_rest(crowd):
    crowd.add("stuck")
    crowd.add("next")
    assert crowd.begun == ["stuck"]
    crowd.now += 60
    wait_until(lambda: crowd.begun == ["stuck", "next"])


def test_work_that_fails_makes_room(crowd):
    with pytest.raises(ZeroDivisionError), crowd.limiter.admit("one", lambda: True):
        raise ZeroDivisionError
    crowd.add("next")
    assert crowd.begun == ["next"]
