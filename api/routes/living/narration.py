from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.chats import chats
from lorewright.chats.scene_breaks import sent_at
from lorewright.db.database import Tx
from lorewright.living.facts import Fact
from lorewright.queue import lanes
from worker.engine.kind import P, Request
from worker.kinds.automation_status import AutomationStatus
from worker.kinds.living import auto_narration
from worker.kinds.living.base import living_settings
from worker.kinds.living.canon_plan import CanonParams, CanonPlan
from worker.kinds.living.continuity import Contradiction
from worker.kinds.living.continuity_plan import LANE, ContinuityParams, ContinuityPlan
from worker.kinds.living.recap import RecapParams, RecapPlan
from worker.kinds.living.rolling_plan import RollingParams, RollingPlan

router = new_router("summary and checks")

_MOST_TOKENS_COUNTED = 1_000_000
_MORE_THAN_A_GREETING = 2


class TextView(BaseModel):
    fact: str | None = Field(description="Its id in the facts routes, by which it is edited.")
    text: str
    stale: bool
    automation: AutomationStatus


class SummaryView(TextView):
    through: int | None = Field(description="The last message that it tells of.")
    tokens_waiting: int
    tokens_due: int


class CanonView(TextView):
    character: str
    name: str
    new_sources: int


class NarrationView(BaseModel):
    summary: SummaryView
    canon: list[CanonView]
    continuity: AutomationStatus


class RecapView(BaseModel):
    due: bool
    away_hours: float | None
    text: str | None = Field(description="The recap that has already been paid for, if the story is unchanged.")


class VerdictView(BaseModel):
    state: Literal["unchecked", "checking", "clean", "conflicts"]
    position: int | None = None
    conflicts: list[Contradiction] = []
    note: str | None = None
    job: str | None = None


def _asked(tx: Tx, name: str, params: P) -> Request[P]:
    chat = chats.get(tx, name)
    return auto_narration.automatic_request(tx, chat, params)


def _text(fact: Fact | None, automation: AutomationStatus) -> TextView:
    if fact is None:
        return TextView(fact=None, text="", stale=False, automation=automation)
    return TextView(fact=fact.id, text=fact.text, stale=fact.stale, automation=automation)


@router.get("/chats/{chat}/narration")
def get_narration(workspace: CurrentWorkspace, chat: PathName) -> NarrationView:
    """The summary, each character's canon, and the status of their automation."""
    with workspace.read() as tx:
        plan = RollingPlan(_asked(tx, chat, RollingParams()))
        reach = plan.reach_of(plan.head)
        return NarrationView(
            summary=SummaryView(
                **dict(_text(plan.head, auto_narration.summary_status(plan))),
                through=reach if reach >= 0 else None,
                tokens_waiting=plan.tokens_after(reach, _MOST_TOKENS_COUNTED),
                tokens_due=plan.tokens_due,
            ),
            canon=[
                CanonView(
                    **dict(_text(each.head, auto_narration.canon_status(each))),
                    character=each.store.key,
                    name=each.store.name,
                    new_sources=len(each.new_arcs) + len(each.new_facts),
                )
                for each in CanonPlan(_asked(tx, chat, CanonParams())).canons
            ],
            continuity=auto_narration.check_status(ContinuityPlan(_asked(tx, chat, ContinuityParams()))),
        )


@router.get("/chats/{chat}/recap")
def get_recap(
    workspace: CurrentWorkspace,
    chat: PathName,
    last_active: Annotated[datetime | None, Query(description="When the chat was last open.")] = None,
) -> RecapView:
    """Whether a recap is due. Time away counts from the last message, or from `last_active`. No model is called."""
    with workspace.read() as tx:
        plan = RecapPlan(_asked(tx, chat, RecapParams()))
        settings, last = living_settings(plan.request), plan.recent(0)
        since = last_active or (sent_at(last[0]) if last else None)
        hours = max(0, (tx.now - since.replace(tzinfo=since.tzinfo or UTC).timestamp()) / 3600) if since else None
        rule = settings.narration.recap
        wanted = settings.living.enabled and rule.enabled and plan.request.chat.message_count > _MORE_THAN_A_GREETING
        due = wanted and bool(last) and hours is not None and hours >= rule.after_hours
        return RecapView(due=due, away_hours=hours and round(hours, 2), text=plan.saved_text)


@router.get("/chats/{chat}/continuity")
def get_verdict(workspace: CurrentWorkspace, chat: PathName) -> VerdictView:
    """What the continuity check says of the last reply, as it now reads."""
    with workspace.read() as tx:
        plan = ContinuityPlan(_asked(tx, chat, ContinuityParams()))
        position = plan.reply.position if plan.reply else None
        if running := lanes.holders(tx, plan.request.chat, LANE):
            return VerdictView(state="checking", position=position, job=running[-1].id)
        if not ((job := plan.last_check) and job.result and job.result["checked"]):
            return VerdictView(state="unchecked", position=position)
        conflicts, note = job.result["conflicts"], job.result["note"]
        state: Literal["conflicts", "clean"] = "conflicts" if conflicts else "clean"
        return VerdictView(state=state, position=position, conflicts=conflicts, note=note, job=job.id)
