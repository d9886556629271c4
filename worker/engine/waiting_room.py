"""Where a worker's prepared jobs wait for their slots.

The transaction that frees a slot also claims the next job, if this process has prepared it. Otherwise the job is woken,
here or in another process, and claims its slot itself. Either claim first checks that the job's inputs are unchanged.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lorewright.db.database import Tx
from lorewright.db.tables import Job, Stage
from lorewright.library import profiles
from lorewright.queue import jobs, leases, meter
from worker.engine.heartbeat import Lease


def _setup_of(tx: Tx, job: Job) -> tuple[object, ...]:
    """What a request is built from, besides its sources. A change to the library withdraws the ticket instead."""
    chat, profile = jobs.chat_of(tx, job), profiles.row(tx, job.caller or "")
    return (
        (job.span, job.params, job.caller, tx.workspace.settings),
        (chat.settings, chat.names, chat.panel_labels, bool(chat.book and chat.book.read_only)),
        profile and (profile.data, profile.secrets, profile.rejected_fields, meter.applies(tx, profile.connection)),
        profile and (profile.context_tokens, not profile.context_asked_at, profile.token_scale, profile.target),
        profile and (profile.thinking_tokens, profile.verified_tokens),
    )


@dataclass(eq=False)
class Waiter:
    """A job that is being prepared ahead of its slot, or is prepared and waits for it."""

    lease: Lease
    worker: str
    lease_seconds: float
    version_of_sources: Callable[[Tx, Job], object]
    woken: threading.Event = field(default_factory=threading.Event)
    has_slot: bool = False
    """Set once its claim has been committed."""
    is_ready: bool = False
    """Whether it stands waiting with its prompt, so that another thread may claim the job for it."""
    _inputs: tuple[object, ...] = ()

    def note_inputs(self, tx: Tx, job: Job) -> None:
        """Remember the inputs as the snapshot has them from which the prompt is built."""
        self._inputs = self._inputs_of(tx, job)
        if job.stage != Stage.SLOT:  # its slot came before anyone could wake it
            self.woken.set()

    def wait_for_slot(self, write: Callable[[Callable[[Tx], bool]], bool]) -> None:
        """Raise `LeaseLost` if the job has lost its ticket, or its prompt is out of date by the time of its slot."""
        self.is_ready = True
        self.woken.wait()
        self.is_ready = False
        if not (self.has_slot or write(self.claim)):
            raise leases.LeaseLost
        self.has_slot = True

    def claim(self, tx: Tx) -> bool:
        """Start the job, if it has been given a slot and its inputs are unchanged. Returns whether it has started."""
        job = jobs.find(tx, self.lease.job_id)
        if job is None or job.lease != self.lease.ticket:
            return job is not None and job.lease == self.lease.token
        if job.stage != Stage.SENT or not leases.may_start(tx, job):
            return False
        if is_current := self._inputs == self._inputs_of(tx, job):
            leases.start(tx, job, self.worker, self.lease_seconds, self.lease.token)
        return is_current

    def _inputs_of(self, tx: Tx, job: Job) -> tuple[object, ...]:
        return self.version_of_sources(tx, job), _setup_of(tx, job)


class WaitingRoom:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiters: dict[str, Waiter] = {}

    def __contains__(self, job_id: str) -> bool:
        return job_id in self._waiters

    @contextmanager
    def entered(self, waiter: Waiter, capacity: int) -> Iterator[bool]:
        """Yield whether there was room. The waiter leaves when its slot comes, or else at the end of the block."""
        with self._guard:
            if admitted := len(self._waiters) < capacity and waiter.lease.job_id not in self._waiters:
                self._waiters[waiter.lease.job_id] = waiter
        waiter.lease.on_interrupt(waiter.woken.set)
        try:
            yield admitted
        finally:
            self._remove(waiter)

    def count(self, workspace_id: int) -> int:
        with self._guard:
            return sum(waiter.lease.workspace_id == workspace_id for waiter in self._waiters.values())

    def among(self, job_ids: Iterable[str]) -> list[Waiter]:
        return [waiter for job_id in job_ids if (waiter := self._waiters.get(job_id))]

    def wake(self, waiters: Iterable[Waiter]) -> None:
        for waiter in waiters:
            self._remove(waiter)
            waiter.woken.set()

    def _remove(self, waiter: Waiter) -> None:
        with self._guard:
            if self._waiters.get(waiter.lease.job_id) is waiter:
                del self._waiters[waiter.lease.job_id]
