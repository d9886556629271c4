"""Start-up and shutdown of a long-running process."""

import gc
import signal
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from cli import heap
from lorewright.errors import LorewrightError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_stops: SimpleQueue[int] = SimpleQueue()  # unlike an Event, safe to use from a signal handler


def begin_start_up() -> None:
    heap.share_between_threads()
    gc.disable()  # imports create many objects and little garbage


def end_start_up() -> None:
    gc.collect()
    gc.freeze()  # otherwise every full collection scans the imported objects, in the middle of a job
    gc.enable()


def defer_stop_signals() -> None:
    """Ctrl-C and SIGTERM wait for `serve_until_stopped`, since a part interrupted while it starts is never cleaned up.

    A second one does not wait.
    """

    def note(number: int, _: object) -> None:
        treat_sigterm_as_ctrl_c()
        _stops.put(number)

    for number in _STOP_SIGNALS:
        signal.signal(number, note)


def request_stop() -> None:
    """Does what a stop signal does, from any thread."""
    _stops.put(signal.SIGTERM)


def wait_for_stop(seconds: float) -> bool:
    with suppress(Empty):
        _stops.get(timeout=seconds)
        return True
    return False


def serve_until_stopped(*parts: threading.Thread) -> None:
    """Wait for a stop signal. If one part dies, the whole process ends, so that it can be restarted."""
    end_start_up()
    trimmer = heap.Trimmer()
    while not wait_for_stop(0.5):
        if dead := next((part.name for part in parts if not part.is_alive()), None):
            raise LorewrightError("part_stopped", f"The part {dead} stopped.", "The log above says why.")
        trimmer.trim_if_due()


def treat_sigterm_as_ctrl_c() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
