"""The order in which a worker's waiting writes are committed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from cli.hosting import open_engine
from lorewright.config import Config
from lorewright.db.workspaces import DEFAULT_ID
from tests.support.waiting import wait_until
from worker.engine.batching import Batcher
from worker.engine.heartbeat import Lease
from worker.engine.waiting_room import Waiter
from worker.engine.work_limiter import WorkLimiter

CHECKPOINT = None


@pytest.fixture
def engine(tmp_path):
    with open_engine(Config(data_dir=tmp_path)) as opened:
        yield opened


@pytest.fixture
def order_of(engine):
    """Queues a write for each place behind one that is under way, and returns the places in the order of writing."""

    def run(places):
        written, under_way, may_end = [], threading.Event(), threading.Event()
        with ThreadPoolExecutor(len(places) + 1) as pool:
            pool.submit(batcher.write, DEFAULT_ID, "first", lambda _: (under_way.set(), may_end.wait()))
            under_way.wait()
            for count, place in enumerate(places, 1):
                pool.submit(batcher.write, DEFAULT_ID, "job", lambda _, place=place: written.append(place), place)
                wait_until(lambda count=count: len(batcher._waiting[DEFAULT_ID]) == count)
            may_end.set()
        return written

    batcher = Batcher(engine, WorkLimiter())
    return run


def test_a_checkpoint_goes_before_saves_and_they_go_in_their_jobs_order(order_of):
    assert order_of([3, 1, 2, CHECKPOINT]) == [CHECKPOINT, 1, 2, 3]


def test_a_full_batch_of_saves_does_not_give_way_and_a_new_jobs_is_not_put_last(order_of):
    assert order_of([1000, *range(1, 20), CHECKPOINT]) == [*range(1, 16), 1000, CHECKPOINT, *range(16, 20)]


@pytest.mark.parametrize(("saves", "before_the_checkpoint"), [(29, 0), (30, 16)])
def test_more_saves_give_way_while_many_jobs_wait_for_slots(engine, order_of, saves, before_the_checkpoint):
    with ExitStack() as stack:
        for n in range(30):
            waiter = Waiter(Lease(DEFAULT_ID, f"prepared {n}", "token"), "worker", 60, lambda tx, job: None)
            stack.enter_context(engine.waiting_room.entered(waiter, 100))
        assert order_of([*range(saves), CHECKPOINT]).index(CHECKPOINT) == before_the_checkpoint
