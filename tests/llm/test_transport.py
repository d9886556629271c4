import gc
import threading
from contextlib import closing

from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Transport


def test_a_call_that_fails_as_it_is_canceled_logs_nothing(caplog):
    under_way, canceled = threading.Event(), threading.Event()

    async def call():
        under_way.set()
        canceled.wait()
        raise ModelFailure("bad_response", "Too late.")

    with closing(Transport()) as transport:
        future = transport.start(call(), 60)
        under_way.wait()
        future.cancel()
        canceled.set()
    del future
    gc.collect()
    # A service in this process may be logging the end of an earlier test's jobs.
    assert [record for record in caplog.records if record.name != "lorewright"] == []
