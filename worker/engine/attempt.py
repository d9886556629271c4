"""`Attempt` gives a kind's `run` a snapshot of the database, and model calls that are paid for only once."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar, cast

from lorewright.db.database import Tx
from lorewright.db.tables import Call, Spending
from lorewright.errors import Failed, Problem
from lorewright.jsontext import JsonObject, digest
from lorewright.library import profiles
from lorewright.library.message_scripts import MessageScripts
from lorewright.library.regex_scripts import ScriptChain
from lorewright.llm.exchange import Finish, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.transport import Transport
from lorewright.queue import calls, dispatch, holds, leases, meter, reuse, usage
from lorewright.queue.leases import LeaseLost
from lorewright.text.strings import well_formed
from worker.engine import measurements, model_requests
from worker.engine.batching import Batcher
from worker.engine.engine import Engine
from worker.engine.faults import Point, reach
from worker.engine.heartbeat import Interrupted, Lease
from worker.engine.kind import Kind, P, Request
from worker.engine.outgoing import rewritten_prompt
from worker.engine.pending_call import PendingCall
from worker.engine.tab_exchange import provider_for
from worker.engine.waiting_room import Waiter

T = TypeVar("T")
AnswerCheck = Callable[[T, str, str], Problem | None]
"""Judges an answer, given its prompt and output language. It raises `ModelFailure`, or returns its doubt if unsure."""

_CONTEXT_TRUSTED_FOR = 600
"""Seconds before the context size is asked for again, since a local server may restart with another model."""
_CONTEXT_QUERY_TIMEOUT = 10


@dataclass(frozen=True)
class _CallStep:
    call: Call
    incoming: ScriptChain
    prompt: str
    language: str
    pending: PendingCall | None = None
    """`None` if `call` already holds the reply."""
    is_copy: bool = False
    """Whether the reply comes from another job, and has yet to be saved as a checkpoint of this one."""


@dataclass
class Attempt(Generic[P]):
    engine: Engine
    batcher: Batcher
    transport: Transport
    kind: Kind[P]
    lease: Lease
    may_have_checkpoints: bool
    """False until a job's first call, so that its first run need not look for saved replies."""
    waiter: Waiter | None = None
    """Set if the job is prepared ahead of its slot. It then only reads until its first call has the slot."""
    doubt: Problem | None = None
    """Why a check was unsure of one of this run's answers."""
    _request: Request[P] | None = None
    _snapshot: ExitStack = field(default_factory=ExitStack)
    _message_scripts: list[MessageScripts] = field(default_factory=list)
    """One for each snapshot, since a prompt may hold messages from an earlier one."""
    _stale_context: bool = False
    """Whether the server must be asked for its context size. Recording the next reply notes that it was asked."""

    @contextmanager
    def read(self) -> Iterator[Request[P]]:
        """Yield the job's inputs. All reads before the first model call share the snapshot that preflight checked."""
        if self._request is None:
            tx = self._snapshot.enter_context(self.engine.read(self.lease.workspace_id))
            if self.waiter and not self.waiter.has_slot:
                job = leases.holder(tx, self.lease.job_id, self.lease.ticket or "")
                self.waiter.note_inputs(tx, job)
            else:
                job = leases.holder(tx, self.lease.job_id, self.lease.token)
            self._request = self.kind.request_for(tx, job)
            if scripts := MessageScripts.of(tx, self._request.chat):
                scripts.strict = True
                self._message_scripts.append(scripts)
        yield self._request

    def hold_with_snapshot(self, turn: AbstractContextManager[None]) -> None:
        self._snapshot.enter_context(turn)

    def close(self) -> None:
        """End the snapshot, so that no transaction stays open during a model call."""
        self._request = None
        self._snapshot.close()

    def ask(
        self,
        step: str,
        prompt: str,
        read: Callable[[Reply], T],
        schema: JsonObject | None = None,
        room: int | None = None,
        check: AnswerCheck[T] | None = None,
    ) -> T:
        """Return the model's reply to `prompt`, parsed by `read`. A step that was answered before uses its checkpoint.

        `room` is the reply's size limit in tokens, for a kind with a length setting. It replaces the profile's limit.
        """
        prepared = self._prepare(step, prompt, schema, room)
        self.close()
        self._wait_for_slot()
        self._check_context([prepared])
        return self._answer(prepared, read, check, last=self.kind.asks_once)

    def ask_all(
        self,
        prompts: Mapping[str, str],
        read: Callable[[Reply], T],
        schema: JsonObject | None = None,
        room: int | None = None,
        check: AnswerCheck[T] | None = None,
    ) -> dict[str, T]:
        """Like `ask` for several steps, which run in parallel as far as the connection has idle slots.

        After a failure or a hold, no more calls start. Those in progress finish, so that a retry finds their replies.
        """
        if len(prompts) == 1:
            return {step: self.ask(step, prompt, read, schema, room, check) for step, prompt in prompts.items()}
        steps = [self._prepare(step, prompt, schema, room) for step, prompt in prompts.items()]
        self.close()
        self._wait_for_slot()
        self._check_context(steps)
        with self.engine.write(self.lease.workspace_id) as tx:
            job = leases.holder(tx, self.lease.job_id, self.lease.token)
            borrowed = dispatch.borrow_slots(tx, job, sum(step.pending is not None for step in steps) - 1)
        failed = threading.Event()

        def answer(step: _CallStep) -> dict[str, T]:
            try:
                if failed.is_set():
                    return {}
                self._check_holds(step)
                return {step.call.step: self._answer(step, read, check, last=False)}
            except Exception:
                failed.set()
                raise

        with ThreadPoolExecutor(1 + borrowed, thread_name_prefix="ask") as pool:
            return {name: value for answered in pool.map(answer, steps) for name, value in answered.items()}

    def _wait_for_slot(self) -> None:
        if self.waiter:
            self.waiter.wait_for_slot(self._write)

    def _check_holds(self, step: _CallStep) -> None:
        """Raise `Interrupted` if a hold began while the step waited for earlier steps."""
        if step.pending:
            with self.engine.read(self.lease.workspace_id) as tx:
                if holds.hold(tx, step.pending.spending.profile):
                    raise Interrupted

    def _prepare(self, step: str, prompt: str, schema: JsonObject | None, room: int | None) -> _CallStep:
        with self.read() as request:
            tx, job = request.tx, request.job
            assert job
            name = job.caller or ""
            profiles.get(tx, name)
            profiles.require_keys(tx, name)
            model, stored = request.model, profiles.row(tx, name)
            assert model and stored
            outgoing = ScriptChain.of(tx, request.chat, request.settings.regex.outgoing)
            incoming = ScriptChain.of(tx, request.chat, request.settings.regex.incoming)
            turns = (turn for scripts in self._message_scripts for batch in scripts.turns for turn in batch())
            prompt = rewritten_prompt(prompt, outgoing, turns)
            input_hash = digest(prompt, schema, job.generation)
            earlier = calls.replies_to(tx, job, step, input_hash) if self.may_have_checkpoints else []
            if earlier and earlier[0].error is None:
                return _CallStep(earlier[0], incoming, prompt, request.settings.language)
            call = Call(step=step, input_hash=input_hash, profile=name, model=model.profile.model)
            call.fallback_for = job.fallback and job.profile
            call.reuse_key = reuse.key_of(request.chat, name, model.configured, prompt, schema)
            if not (earlier or job.generation) and reuse.fill_in(tx, call, self.kind.reuse(request)):
                return _CallStep(call, incoming, prompt, request.settings.language, is_copy=True)
            if holds.hold(tx, name):
                raise Interrupted  # the job waits without a thread, and later resumes from its checkpoints
            self._stale_context = (stored.context_asked_at or 0) < tx.now - _CONTEXT_TRUSTED_FOR
            model_request = model_requests.build(prompt, schema, room, model, earlier, stored.thinking_tokens)
            call.prompt = model_request.prompt
            expected = estimate_tokens(model_request.prompt, model.token_scale)
            spending = Spending(
                workspace_id=job.workspace_id,
                connection_id=stored.connection_id,
                chat_id=job.chat_id,
                kind=job.kind,
                profile=name,
                model=model.profile.model,
                prompt_tokens=expected,
                completion_tokens=model_request.max_tokens,
                cost=usage.cost_of(model.profile.prices, expected),
            )
            pending = PendingCall(
                model_request,
                model,
                provider_for(model.configured, self.engine.database, job.workspace_id, job.seq, step),
                set(stored.rejected_fields),
                spending,
                metered=meter.applies(tx, stored.connection),
                has_more_room=model_requests.was_cut_off(earlier),
                target=stored.target,
                verified_tokens=stored.verified_tokens or 0,
            )
            return _CallStep(call, incoming, prompt, request.settings.language, pending)

    def _check_context(self, steps: list[_CallStep]) -> None:
        """Ask for the model's context size. If the run was planned for another size or model, start it again."""
        pending = next((step.pending for step in steps if step.pending), None)
        if pending is None:
            return
        profile, target, told = pending.model.configured, None, None
        if profile.provider == "sillytavern":  # its user may have switched models since the last call
            asking_which = pending.provider.target(self.transport, profile)
            target = self.lease.wait_for(self.transport.start(asking_which, profile.timeout_seconds)).name
        has_switched = target != pending.target
        if has_switched or self._stale_context:
            with suppress(ModelFailure):  # the call itself will say what is wrong
                asking = pending.provider.context_size(self.transport, profile)
                told = self.lease.wait_for(self.transport.start(asking, _CONTEXT_QUERY_TIMEOUT))
        if has_switched or (told and min(told, profile.context_tokens or told) != pending.model.profile.context_tokens):
            with self.engine.write(self.lease.workspace_id) as tx:
                measurements.note_model(tx, pending.spending.profile, target, told)
            raise Interrupted

    def _answer(self, step: _CallStep, read: Callable[[Reply], T], check: AnswerCheck[T] | None, *, last: bool) -> T:
        """Send the call unless it is a checkpoint, and parse the reply. With `last`, the reply frees the job's slot."""
        call = step.call
        if step.pending:
            self._send(call, step.pending, last)
        elif step.is_copy:
            self._record_copy(call)

        def read_and_check(reply: Reply) -> T:
            answer = read(reply)
            is_correction = call.profile is None
            if check and not is_correction and (doubt := check(answer, step.prompt, step.language)):
                self.doubt = doubt
            return answer

        try:
            return model_requests.read_rewritten(
                Reply(call.reply or "", cast(Finish, call.finish)), step.incoming, read_and_check
            )
        except ModelFailure as failure:
            self._discard(call, failure)
            if call.profile is None:  # the user's own correction: they did not ask to pay for another call
                raise Failed(**failure.problem.model_dump()) from None
            if call.finish == "cut_off" and step.pending:
                failure.next = step.pending.recovery_from_cut_off()
            raise

    def _send(self, call: Call, pending: PendingCall, last: bool) -> None:
        if self.lease.is_interrupted:
            raise Interrupted
        if pending.metered:
            with self.engine.write(self.lease.workspace_id) as tx:
                leases.holder(tx, self.lease.job_id, self.lease.token)
                admitted = meter.admit(tx, pending.spending)
            if not admitted:
                raise Interrupted
        reach(Point.ASKING)
        self.may_have_checkpoints = True
        call.started_at = time.time()
        asking, timeout = pending.send(self.transport), pending.model.profile.timeout_seconds
        reply = None
        try:
            reply = self.lease.wait_for(self.transport.start(asking, timeout))
            reach(Point.ANSWERED)
            call.reply, call.finish = well_formed(reply.text), reply.finish
            pending.charge(call, reply)
            if pending.truncation:
                raise pending.truncation
        except Interrupted:
            pending.charge(call, Reply("", "cut_off"))  # providers charge for a prompt that they have begun to read
            self._record_abandoned(call, pending)
            raise
        except ModelFailure as failure:
            call.error = failure.problem.model_dump()
            pending.charge(call, reply or failure.paid_for)
            self._record(call, pending, reply, frees_slot=False)
            raise
        self._record(call, pending, reply, frees_slot=last)

    def _record(self, call: Call, pending: PendingCall, reply: Reply | None, *, frees_slot: bool) -> None:
        """Save the call as a checkpoint. The reply is paid for, so this keeps trying while the database is down."""
        call.seconds = time.time() - call.started_at
        tries = count()

        def record(tx: Tx) -> None:
            job = leases.holder(tx, self.lease.job_id, self.lease.token)
            if next(tries) == 0 or not calls.find_stored(tx, job, call):
                measurements.update(tx, job, pending, reply, asked_for_context=self._stale_context)
                calls.record(tx, job, call)
                if call.prompt_tokens or pending.metered:
                    usage.record(tx, pending.spending, call)
            if frees_slot:
                dispatch.free_slot(tx, job)

        try:
            self.lease.retry_through_outage(lambda: self._write(record))
        except LeaseLost:
            self._record_abandoned(call, pending)
            raise

    def _write(self, step: Callable[[Tx], T]) -> T:
        return self.batcher.write(self.lease.workspace_id, self.lease.job_id, step)

    def _record_abandoned(self, call: Call, pending: PendingCall) -> None:
        call.seconds = time.time() - call.started_at
        self._write(lambda tx: pending.record_abandoned(tx, self.lease, call))

    def _record_copy(self, call: Call) -> None:
        self.may_have_checkpoints = True
        self._write(lambda tx: calls.record(tx, leases.holder(tx, self.lease.job_id, self.lease.token), call))

    def _discard(self, call: Call, failure: ModelFailure) -> None:
        with self.engine.write(self.lease.workspace_id) as tx:
            if row := calls.find_stored(tx, leases.holder(tx, self.lease.job_id, self.lease.token), call):
                row.error = failure.problem.model_dump()
