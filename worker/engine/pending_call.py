"""A model call that is ready to send, and what it costs."""

from dataclasses import dataclass, field
from functools import partial

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Job, JobState, Spending
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.llm import thinking_room
from lorewright.llm.exchange import ModelRequest, Reply, TokensUsed
from lorewright.llm.failures import ModelFailure, Recovery
from lorewright.llm.providers import Provider
from lorewright.llm.tokens import used_by
from lorewright.llm.transport import Transport
from lorewright.llm.truncation import TruncationCheck
from lorewright.queue import calls, jobs, usage
from worker.engine import model_requests
from worker.engine.heartbeat import Lease

_CUT_OFF = Problem(code="call_canceled", message="The call was canceled after its prompt had been sent.")


@dataclass
class PendingCall:
    """It holds all that the call needs, so that it can be sent outside any transaction."""

    model_request: ModelRequest
    model: profiles.MeasuredProfile
    provider: Provider
    rejected: set[str]
    spending: Spending
    metered: bool
    has_more_room: bool
    """Whether the reply's size limit was raised, because an earlier reply was cut off."""
    target: str | None
    verified_tokens: int
    thinking_tokens: int = 0
    probes: list[TokensUsed] = field(default_factory=list)
    truncation: ModelFailure | None = None
    """Set if the reply must not be used, because the server may not have read the whole prompt."""

    async def send(self, transport: Transport) -> Reply:
        profile = self.model.configured
        ask = partial(self.provider.ask, transport, profile, rejected=self.rejected)
        send = partial(thinking_room.within_the_models_limit, ask)
        if profile.check_prompt_size:
            knows_context = self.model.profile.context_tokens is not None
            check = TruncationCheck(
                send,
                partial(self.provider.target, transport, profile),
                knows_context,
                self.verified_tokens,
                self.probes,
            )
            reply = await check.ask(self.model_request)
            self.truncation, self.verified_tokens = check.failure, check.verified_tokens
        else:
            reply = await send(self.model_request)
        self.thinking_tokens = thinking_room.used_by(self.model_request, reply)
        return reply

    def recovery_from_cut_off(self) -> Recovery:
        """Another try is worth paying for once, and for as long as the room for thinking can still grow."""
        limit, prompt = self.model_request.max_tokens, self.model_request.prompt
        if self.thinking_tokens >= limit / 2 and not self.model.profile.max_tokens:
            left, context = model_requests.room_beside(prompt, self.model), self.model.profile.context_tokens
            if context and left is not None and left < limit * 1.25:
                return Recovery.SHORTEN if left < context * 0.75 else Recovery.GIVE_UP
            if limit < thinking_room.MOST_TOKENS:
                return Recovery.ASK_AGAIN
        return Recovery.GIVE_UP if self.has_more_room else Recovery.ASK_AGAIN

    def charge(self, call: Call, reply: Reply | None) -> None:
        """Count the reply, if there was one, and the probes that went with the call."""
        own = [used_by(self.model_request.prompt, reply, self.model.token_scale)] if reply else []
        if not (own or self.probes):
            return
        used = TokensUsed(*map(sum, zip(*own, *self.probes, strict=True)))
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
