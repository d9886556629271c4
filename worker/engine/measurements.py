"""Storing what a call showed about a profile's model, for the calls that follow."""

from lorewright.db.database import Tx
from lorewright.db.tables import Job
from lorewright.library import profiles
from lorewright.llm.exchange import Reply
from lorewright.llm.tokens import calibrated
from lorewright.queue import connections, dispatch
from worker.engine.pending_call import PendingCall


def update(tx: Tx, job: Job, pending: PendingCall, reply: Reply | None, *, asked_for_context: bool) -> None:
    name, model = pending.spending.profile, pending.model
    stored = profiles.row(tx, name)
    called = pending.spending.connection_id, model.profile.model, pending.target
    if stored is None or (stored.connection_id, stored.data["model"], stored.target) != called:
        return  # the profile was changed during the call
    profiles.remember_rejected(tx, name, pending.rejected)
    if pending.thinking_tokens > (stored.thinking_tokens or 0):
        stored.thinking_tokens = pending.thinking_tokens
    if pending.verified_tokens > (stored.verified_tokens or 0):
        stored.verified_tokens = pending.verified_tokens
    if reply:
        job.token_scale = model.token_scale
        connections.record_reply(tx, stored.connection)
        if not model.profile.finds_its_concurrency or dispatch.lacks_slots(tx, name):  # an unused limit proves nothing
            connections.widen(tx, stored.connection, model.profile)
        if not pending.truncation:
            profiles.remember_scale(tx, name, calibrated(stored.token_scale, pending.model_request.prompt, reply))
        if asked_for_context:
            profiles.remember_context(tx, name, None)


def note_model(tx: Tx, name: str, target: str | None, context_tokens: int | None) -> None:
    """Store the context size. If another model now stands behind the profile, forget what the last one showed."""
    if (stored := profiles.row(tx, name)) and stored.target != target:
        stored.forget_measurements()
        stored.target = target
    profiles.remember_context(tx, name, context_tokens)
