"""Sharing a stored reply between the jobs of one chat, so that the same prompt is paid for once."""

from collections.abc import Iterable
from enum import Enum, auto

from sqlalchemy import bindparam, select, update

from lorewright.batches import batches
from lorewright.db.database import Tx
from lorewright.db.tables import Call, Chat, Job, JobState
from lorewright.jsontext import JsonObject, digest
from lorewright.llm.profile import Profile

_SHAPES_A_REPLY = {
    "provider",
    "base_url",
    "model",
    "connection_profile",
    "preset",
    "temperature",
    "extra_body",
    "webllm",
}
_NEWEST = (
    select(Call.reply, Call.finish, Call.prompt, Job.id, Job.state)
    .join(Job)
    .where(Call.reuse_key == bindparam("key"), Call.reply.is_not(None), Call.error.is_(None))
    .order_by(Call.id.desc())
    .limit(1)
)


class Reuse(Enum):
    """Which of other jobs' replies a job accepts."""

    ANY = auto()
    UNSAVED = auto()
    """Only a reply that is neither saved nor in review. To repeat such work by hand is to ask for another reply."""
    NONE = auto()


def key_of(chat: Chat, name: str, profile: Profile, prompt: str, schema: JsonObject | None) -> str:
    """Equal keys mean the same question to the same model. Keys, prices and pacing are no part of it."""
    return digest(chat.key, name, profile.model_dump(mode="json", include=_SHAPES_A_REPLY), prompt, schema)


def fill_in(tx: Tx, call: Call, accepted: Reuse) -> bool:
    """Give `call` the newest usable reply that has its key. Returns False if there is none."""
    for reply, finish, prompt, job_id, state in () if accepted is Reuse.NONE else tx.rows(_NEWEST, key=call.reuse_key):
        if accepted is Reuse.ANY or state not in (JobState.COMPLETED, JobState.NEEDS_REVIEW):
            call.reply, call.finish, call.prompt, call.reused_from = reply, finish, prompt, job_id
            call.started_at, call.seconds = tx.now, 0
            return True
    return False


def withdraw(tx: Tx, unwanted: Iterable[Job]) -> None:
    """Stop sharing these jobs' replies, and every copy of them, because the user has rejected or undone them."""
    for seqs in batches(job.seq for job in unwanted):
        keys = tx.all(select(Call.reuse_key).where(Call.job_seq.in_(seqs), Call.reuse_key.is_not(None)))
        for batch in batches(keys):
            shared = update(Call).where(Call.reuse_key.in_(batch)).values(reuse_key=None)
            tx.session.execute(shared.execution_options(synchronize_session=False))
