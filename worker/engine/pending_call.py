"""A model call that is ready to send, and what it costs."""

from dataclasses import dataclass

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Job, JobState, Spending
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.llm.exchange import ModelRequest, Reply
from lorewright.llm.tokens import used_by
from lorewright.queue import calls, jobs, usage
from worker.engine.heartbeat import Lease

_CUT_OFF = Problem(code="call_canceled", message="The call was canceled after its prompt had been sent.")


@dataclass
class PendingCall:
    """It holds all that the call needs, so that it can be sent outside any transaction."""

    model_request: ModelRequest
    model: profiles.MeasuredProfile
    rejected: set[str]
    spending: Spending
    metered: bool
    has_more_room: bool
    """Whether the reply's size limit was raised, because an earlier reply was cut off."""

    def charge(self, call: Call, reply: Reply) -> None:
        used = used_by(self.model_request.prompt, reply, self.model.token_scale)
        call.prompt_tokens, call.cached_tokens, call.completion_tokens = used
        call.cost = usage.cost_of(self.model.configured.prices, *used)

    def record_abandoned(self, tx: Tx, lease: Lease, call: Call) -> None:
        """Count a call that was cut off by a cancel or a shutdown. A worker whose job was taken over writes nothing."""
        job = jobs.find(tx, lease.job_id)
        if job is None:
            self.spending.chat_id = None  # the chat was deleted
        elif calls.find_stored(tx, job, call) or not (job.lease == lease.token or _was_canceled(tx, job, call)):
            return
        else:
            # A reply that came just in time is kept, unless the job has been retried and has its own by now.
            if call.reply is None or job.state != JobState.CANCELED:
                call.reply, call.error = None, call.error or _CUT_OFF.model_dump()
            calls.record(tx, job, call)
        if call.prompt_tokens or self.metered:
            usage.record(tx, self.spending, call)


def _was_canceled(tx: Tx, job: Job, call: Call) -> bool:
    """Whether the job was canceled during the call, even if it has been retried since."""
    since = (event.state for event in jobs.history(tx, job) if event.at >= call.started_at)
    return job.state == JobState.CANCELED or JobState.CANCELED in since
