"""Timing how long a server has been silent. A slow model that keeps writing never runs out of time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure

_LONGEST_TICK = 1.0


class Countdown:
    """A timeout that counts ticks instead of reading the clock.

    However long the computer sleeps, one tick passes, so a reply that arrived meanwhile is still read.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._left: float | None = None

    def restart(self) -> None:
        """Count from the full time again. Nothing is counted before the first call."""
        self._left = self._seconds

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` in the block when the time is used up."""
        if self._seconds is None:
            yield
            return
        loop, step = asyncio.get_running_loop(), min(_LONGEST_TICK, self._seconds / 4)

        timer: asyncio.TimerHandle

        def tick() -> None:
            nonlocal timer
            if self._left is not None:
                self._left -= step
            if self._left is not None and self._left < 0:
                deadline.reschedule(loop.time())
            else:
                timer = loop.call_later(step, tick)

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(step, tick)
            try:
                yield
            finally:
                timer.cancel()


class _CallCountdown(Countdown):
    is_writing = False


_current: ContextVar[_CallCountdown] = ContextVar("countdown")


@asynccontextmanager
async def limited_to(seconds: float) -> AsyncIterator[None]:
    """Fail the block with `model_timeout` once the model has written nothing for `seconds`."""
    countdown = _CallCountdown(seconds)
    outer = _current.set(countdown)
    countdown.restart()
    try:
        async with countdown.enforced():
            yield
    except TimeoutError:
        message = f"The model wrote nothing{' more' if countdown.is_writing else ''} for {seconds:g} s."
        # A provider charges for the prompt, however long it then takes.
        failure = ModelFailure("model_timeout", message, paid_for=Reply("", "cut_off"))
        failure.may_have_queued = not countdown.is_writing
        raise failure from None
    finally:
        _current.reset(outer)


def restart(*, writing: bool) -> None:
    """Give the present call its full time again, because the model is `writing` or because a new request begins."""
    countdown = _current.get()
    countdown.is_writing = writing
    countdown.restart()
