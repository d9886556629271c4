"""A chat's health in one line: up to date, or the first thing that is wrong and the one button that mends it."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from lorewright.books import coverage, staleness
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, JobState
from lorewright.jsontext import JsonObject
from lorewright.queue import holds, jobs
from lorewright.queue.connections import HoldReason
from worker import automation
from worker.engine.kind import Estimate
from worker.kinds.automation_status import Automation
from worker.kinds.living import auto_narration

_MESSAGES_A_MEMORY = 50


class Mend(BaseModel):
    label: str
    action: Literal["resume", "unpause", "backlog", "job", "review", "profiles", "turn_on"]
    job: JsonObject | None = Field(None, description="For `job`: the `kind` and `params` to submit.")
    estimate: Estimate | None = Field(None, description="For `backlog`: what a yes would spend.")


class Health(BaseModel):
    state: Literal["ok", "working", "off", "attention"]
    message: str
    mend: Mend | None = None


def health_of(tx: Tx, chat: Chat) -> Health:
    status = automation.status(tx, chat)
    for check in (_stopped, _under_way, _left_undone):
        if found := next(check(tx, chat, status), None):
            return found
    if status.living.state == status.memory.state == "off":
        mend = Mend(label="Remember my stories", action="turn_on")
        return Health(state="off", message="New messages in this chat are not being remembered.", mend=mend)
    return Health(state="ok", message="Up to date.")


def _attention(message: str, mend: Mend) -> Health:
    return Health(state="attention", message=message, mend=mend)


def _stopped(tx: Tx, chat: Chat, status: Automation) -> Iterator[Health]:
    if tx.workspace.paused_at:
        yield _attention("Remembering is paused in all chats.", Mend(label="Resume", action="unpause"))
    for each in (status.living, status.memory, status.repair, *status.trackers):
        if each.reason and each.reason.code == "profile_missing":
            yield _attention(
                "No model has been chosen to read the story.", Mend(label="Choose a model", action="profiles")
            )
        elif each.reason and each.state == "postponed":
            yield _attention(
                f"{each.reason.message} {each.reason.hint}".strip(), Mend(label="Try again", action="resume")
            )
        elif each.reason and each.state == "paused":
            why = "You canceled it." if each.reason.code == "canceled" else each.reason.message
            yield _attention(f"Remembering has stopped. {why}", Mend(label="Try again", action="resume"))
    if auto_narration.stopped(tx, chat):
        yield _attention("The story so far could not be updated.", Mend(label="Try again", action="resume"))


def _under_way(tx: Tx, chat: Chat, _: Automation) -> Iterator[Health]:
    unfinished = [job for job in jobs.unfinished(tx, chat) if job.state not in jobs.STOPPED]
    if any(job.state == JobState.NEEDS_REVIEW for job in unfinished):
        yield _attention("Something was written that waits for your approval.", Mend(label="Review", action="review"))
    for hold in filter(None, (holds.on_job(tx, job) for job in unfinished)):
        if hold.reason == HoldReason.OUTAGE:
            yield _attention("Your model cannot be reached.", Mend(label="Check the model", action="profiles"))
        yield Health(state="working", message=f"{hold.message}.")
    if unfinished:
        yield Health(state="working", message="Reading the story…")


def _left_undone(tx: Tx, chat: Chat, status: Automation) -> Iterator[Health]:
    if status.backlog:
        mend = Mend(label="Read them", action="backlog", estimate=status.backlog.estimate)
        yield _attention("Older messages have not been read yet.", mend)
    if stale := len(staleness.in_chat(tx, chat)):
        job = {"kind": "regeneration_batch", "params": {"which": "stale"}}
        memories = "1 memory was" if stale == 1 else f"{stale} memories were"
        mend = Mend(label="Bring up to date", action="job", job=job)
        yield _attention(f"{memories} written before you changed the story.", mend)
    if gaps := coverage.gaps(tx, chat):
        params = {"start": 0, "end": chat.boundary, "interval": _MESSAGES_A_MEMORY, "skip_remembered": True}
        count = sum(gap.end - gap.start + 1 for gap in gaps)
        messages = "1 message is" if count == 1 else f"{count} messages are"
        mend = Mend(label="Fill the gaps", action="job", job={"kind": "catchup", "params": params})
        yield _attention(f"{messages} missing from the scenes.", mend)
    if "due" in (status.living.state, status.memory.state):
        yield _attention("Some messages have not been read yet.", Mend(label="Read them", action="resume"))
