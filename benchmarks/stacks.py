"""A running service in either mode, for as long as a benchmark needs it."""

import math
import tempfile
from contextlib import ExitStack, closing, contextmanager

from tests.support.programs import Postgres, Redis
from tests.support.service import Installation

MODES = ("embedded", "server")


def p95(values):
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


@contextmanager
def running(mode, **settings):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if mode == "embedded":
            service = stack.enter_context(closing(Installation(folder, **settings)))
            service.up()
        else:
            redis, postgres = stack.enter_context(closing(Redis())), stack.enter_context(closing(Postgres()))
            urls = {"broker_url": redis.url, "database_url": postgres.new_database()}
            service = stack.enter_context(closing(Installation(folder, **urls, **settings)))
            service.start("worker")
            service.start_api()
        yield service
