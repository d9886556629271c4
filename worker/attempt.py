"""What a kind's `run` works with: a view of the story, and model calls that are paid for once."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, cast

from sqlalchemy.exc import OperationalError

from lorewright import resources
from lorewright.errors import Failed
from lorewright.jsontext import JsonObject, digest
from lorewright.jsregex import RegexFailure
from lorewright.llm.exchange import Finish, Question, Reply
from lorewright.llm.failures import ModelFailure, Next
from lorewright.llm.profile import Profile
from lorewright.llm.providers import PROVIDERS
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.transport import Transport
from lorewright.store import profiles
from lorewright.store.ledger import calls, dispatch, leases
from lorewright.store.regex_scripts import Chain
from lorewright.store.tables import Call
from lorewright.story.prompts import assemble
from lorewright.story.text import well_formed
from worker.engine import Engine
from worker.heartbeat import Lease
from worker.kind import Kind, P, Request

T = TypeVar("T")

_LONGEST_GIVING_WAY = 0.5


@dataclass(frozen=True)
class _Step:
    """One question with all that it needs, so that it can be asked outside any transaction."""

    call: Call
    question: Question | None
    """Nothing, if `call` is a checkpoint that holds the answer."""
    profile: Profile
    rejected: set[str]
    incoming: Chain


@dataclass
class Attempt(Generic[P]):
    engine: Engine
    transport: Transport
    kind: Kind[P]
    lease: Lease
    _request: Request[P] | None = None
    _snapshot: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def read(self) -> Iterator[Request[P]]:
        """The story as it is now. Until the next model call, every read sees the moment that preflight checked."""
        if self._request is None:
            tx = self._snapshot.enter_context(self.engine.read(self.lease.workspace_id))
            self._request = self.kind.request_for(tx, leases.holder(tx, self.lease.job_id, self.lease.token))
        yield self._request

    def close(self) -> None:
        """No transaction stays open while a model thinks."""
        self._request = None
        self._snapshot.close()

    def ask(
        self,
        step: str,
        prompt: str,
        read: Callable[[Reply], T],
        schema: JsonObject | None = None,
        room: int | None = None,
    ) -> T:
        """The model's answer to `prompt`, from the checkpoint if this step has already been answered.

        `room` is the reply's size in tokens, for a kind with a length setting. It stands in for the profile's.
        """
        prepared = self._prepare(step, prompt, schema, room)
        self.close()
        return self._answer(prepared, read, last=self.kind.asks_once)

    def ask_all(
        self,
        prompts: Mapping[str, str],
        read: Callable[[Reply], T],
        schema: JsonObject | None = None,
        room: int | None = None,
    ) -> dict[str, T]:
        """`ask` for several steps, side by side as far as the connection has idle slots.

        After a failure no further call starts, and those in flight finish, so that a retry finds their replies.
        """
        if len(prompts) == 1:
            return {step: self.ask(step, prompt, read, schema, room) for step, prompt in prompts.items()}
        steps = [self._prepare(step, prompt, schema, room) for step, prompt in prompts.items()]
        self.close()
        with self.engine.write(self.lease.workspace_id) as tx:
            job = leases.holder(tx, self.lease.job_id, self.lease.token)
            borrowed = dispatch.borrow_slots(tx, job, sum(step.question is not None for step in steps) - 1)
        failed = threading.Event()

        def answer(step: _Step) -> dict[str, T]:
            try:
                return {} if failed.is_set() else {step.call.step: self._answer(step, read, last=False)}
            except Exception:
                failed.set()
                raise

        with ThreadPoolExecutor(1 + borrowed, thread_name_prefix="ask") as pool:
            return {name: value for answered in pool.map(answer, steps) for name, value in answered.items()}

    def _prepare(self, step: str, prompt: str, schema: JsonObject | None, room: int | None) -> _Step:
        with self.read() as request:
            assert request.job
            name = request.profile_name or ""
            profile, rejected = profiles.get(request.tx, name), profiles.rejected_fields(request.tx, name)
            outgoing = Chain.of(request.tx, request.chat, request.settings.regex.outgoing)
            incoming = Chain.of(request.tx, request.chat, request.settings.regex.incoming)
            prompt = _rewritten_prompt(prompt, outgoing)
            input_hash = digest(prompt, schema, request.job.generation)
            earlier = calls.replies_to(request.tx, request.job, step, input_hash)
        if earlier and earlier[0].error is None:
            return _Step(earlier[0], None, profile, rejected, incoming)
        question = _question(prompt, schema, room or profile.reply_tokens, profile, earlier)
        call = Call(step=step, input_hash=input_hash, profile=name, model=profile.model, prompt=question.prompt)
        return _Step(call, question, profile, rejected, incoming)

    def _answer(self, step: _Step, read: Callable[[Reply], T], *, last: bool) -> T:
        """The reply to a run's `last` call frees its slot."""
        call = step.call
        if step.question:
            self._send(call, step.question, step.profile, step.rejected, last)
        try:
            return _read_rewritten(Reply(call.reply or "", cast(Finish, call.finish)), step.incoming, read)
        except ModelFailure as failure:
            self._discard(call, failure)
            raise

    def _send(self, call: Call, question: Question, profile: Profile, rejected: set[str], last: bool) -> None:
        call.started_at = time.time()
        asking = PROVIDERS[profile.provider].ask(self.transport, profile, question, rejected)
        try:
            reply = self.lease.wait_for(self.transport.start(asking, profile.timeout_seconds))
        except ModelFailure as failure:
            call.error = failure.problem.model_dump()
            self._record(call, rejected, frees_slot=False)
            raise
        call.reply, call.finish = well_formed(reply.text), reply.finish
        call.prompt_tokens = reply.prompt_tokens or estimate_tokens(question.prompt)
        call.completion_tokens = reply.completion_tokens or estimate_tokens(reply.text)
        self._record(call, rejected, frees_slot=last)

    def _record(self, call: Call, rejected: set[str], *, frees_slot: bool) -> None:
        """The reply is paid for, so a database that is restarting is waited for as long as a lease lasts."""
        call.seconds = time.time() - call.started_at
        give_up_at = time.monotonic() + self.engine.config.lease_seconds
        while True:
            try:
                with self.engine.write(self.lease.workspace_id) as tx:
                    job = leases.holder(tx, self.lease.job_id, self.lease.token)
                    calls.record(tx, job, call)
                    if frees_slot:
                        dispatch.free_slot(tx, job)
                    profiles.remember_rejected(tx, call.profile or "", rejected)
                if tx.outbox:
                    # Other jobs are starting in this one's place. Saving can be done while their model thinks.
                    time.sleep(min(call.seconds / 2, _LONGEST_GIVING_WAY))
                return
            except OperationalError:
                if time.monotonic() > give_up_at:
                    raise
                time.sleep(0.5)

    def _discard(self, call: Call, failure: ModelFailure) -> None:
        if call.profile is None:
            failure.next = Next.GIVE_UP  # the user's own correction: they did not ask to pay for another call
        with self.engine.write(self.lease.workspace_id) as tx:
            leases.holder(tx, self.lease.job_id, self.lease.token)
            tx.session.get_one(Call, call.id).error = failure.problem.model_dump()


def _rewritten_prompt(prompt: str, scripts: Chain) -> str:
    if not (rewritten := _rewritten(prompt, scripts)).strip():
        message = "The outgoing regex scripts leave nothing of the prompt."
        raise Failed("regex_emptied_prompt", message, "Correct or deselect them, then retry.")
    return rewritten


def _read_rewritten(reply: Reply, scripts: Chain, read: Callable[[Reply], T]) -> T:
    """Where a script is at fault, the reply is not discarded: asking again would pay for the same damage."""
    text = _rewritten(reply.text, scripts)
    try:
        return read(replace(reply, text=text))
    except ModelFailure as failure:
        if text == reply.text:
            raise
        read(reply)  # raises in its turn if the model is at fault
        message = f"The reply was usable until the incoming regex scripts changed it. {failure.problem.message}"
        hint = "Correct or deselect them, then retry. The reply is kept, so that costs nothing."
        raise Failed("regex_broke_reply", message, hint) from None


def _rewritten(text: str, scripts: Chain) -> str:
    try:
        return scripts.apply(text)
    except RegexFailure as failure:
        raise Failed(**failure.problem.model_dump()) from None


def _question(prompt: str, schema: JsonObject | None, room: int, profile: Profile, unusable: list[Call]) -> Question:
    """Asking in the very same way would mostly buy the very same reply."""
    if any(call.finish == "cut_off" for call in unusable):
        left = profile.context_tokens - estimate_tokens(prompt) if profile.context_tokens else room * 2
        room = max(room, min(room * 2, left))
    return Question(assemble(prompt, resources.prompt("parts/ask_again") if unusable else ""), room, schema)
