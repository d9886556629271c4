"""A model call that is ready to send, and what it costs."""

from dataclasses import dataclass

from lorewright.db.database import Tx
from lorewright.db.tables import Call, JobState, Spending
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.llm.exchange import ModelRequest, Reply
from lorewright.llm.tokens import used_by
from lorewright.queue import calls, jobs, usage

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

    def record_abandoned(self, tx: Tx, job_id: str, call: Call) -> None:
        """Count a call whose run was canceled or taken over. This needs no lease, since it saves no result."""
        job = jobs.find(tx, job_id)
        if job is None:
            self.spending.chat_id = None  # the chat was deleted
        elif calls.find_stored(tx, job, call):
            return
        else:
            # A canceled job keeps a reply that came just in time. One that was taken over has its own by now.
            if call.reply is None or job.state != JobState.CANCELED:
                call.reply, call.error = None, call.error or _CUT_OFF.model_dump()
            calls.record(tx, job, call)
        if call.prompt_tokens or self.metered:
            usage.record(tx, self.spending, call)
