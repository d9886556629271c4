"""Work that a chat starts by itself. A sync is its only clock."""

from typing import Literal

from lorewright.store import chats, pauses
from lorewright.store.database import Tx
from lorewright.store.ledger import controls, jobs
from lorewright.store.tables import Chat
from worker import intake
from worker.automation import living, memories, narration, trackers
from worker.automation.standing import Automation, about
from worker.scene_plan import LANE

Remedy = Literal["retry", "dismiss", "skip"]


def start_due(tx: Tx, chat: Chat) -> None:
    request = about(tx, chat)
    memories.start_due(request)
    trackers.start_due(request)
    living.start_due(request)
    narration.start_due(request)


def status(tx: Tx, chat: Chat) -> Automation:
    request = about(tx, chat)
    chosen, warnings = trackers.chosen(request)
    return Automation(
        memory=memories.status(request),
        living=living.status(request),
        trackers=[trackers.status(request, tracked) for tracked in chosen],
        warnings=warnings + [warning for tracked in chosen for warning in tracked.warnings],
    )


def resume(tx: Tx, chat: Chat, remedy: Remedy) -> None:
    """`skip` also gives up the first memory that stopped, whose messages become a gap."""
    stopped = pauses.causes(tx, chat, LANE, chats.first_unprocessed(chat))
    if remedy == "skip" and (ends := [job.end for job in stopped if job.end is not None]):
        chats.set_boundary(chat, min(ends))
    for tracked in trackers.chosen(about(tx, chat))[0]:
        stopped += pauses.causes(tx, chat, tracked.tracker.lane, tracked.checkpoint + 1)
    stopped += living.stopped(about(tx, chat)) + narration.stopped(tx, chat)
    settle = controls.retry if remedy == "retry" else controls.skip
    for job in stopped:
        if job.state in jobs.STOPPED and not job.dismissed:  # or it has gone with its parent
            settle(tx, job, usual=intake.usual_profile)
    start_due(tx, chat)
