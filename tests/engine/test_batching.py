"""The order in which a worker's waiting writes are committed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.hosting import open_engine
from lorewright.config import Config
from lorewright.db.workspaces import DEFAULT_ID
from tests.support.waiting import wait_until
from worker.engine.batching import Batcher

CHECKPOINT = None


@pytest.fixture
def order_of(tmp_path):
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

    with open_engine(Config(data_dir=tmp_path)) as engine:
        batcher = Batcher(engine)
        yield run


def test_a_checkpoint_goes_before_saves_and_they_go_in_their_jobs_order(order_of):
    assert order_of([3, 1, 2, CHECKPOINT]) == [CHECKPOINT, 1, 2, 3]


def test_saves_stop_giving_way_when_many_wait_and_a_new_jobs_is_not_put_last(order_of):
    written = order_of([1000, *range(1, 70), CHECKPOINT])
    assert written[:17] == [*range(1, 16), 1000, CHECKPOINT]
    assert written[17:] == list(range(16, 70))
