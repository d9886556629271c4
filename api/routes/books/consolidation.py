from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright.books import staleness
from lorewright.books.consolidation import tiers
from lorewright.books.entry_fields import title_of
from lorewright.books.titles import TIER_NAMES
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_of

router = new_router("consolidation")


class SourceView(BaseModel):
    uid: int
    title: str
    stale: bool
    locked: bool


class SummaryTierView(BaseModel):
    tier: int
    name: str
    minimum: int
    sources: list[SourceView] = Field(description="The entries one tier down that wait for a summary.")
    ready: bool
    notice: bool = Field(description="Whether to ask the user now. A consolidation never starts by itself.")


class TierNotice(BaseModel):
    """A tier whose `notice` is on."""

    tier: int
    sources: int = Field(description="How many entries wait for a summary.")


def tier_notices(tx: Tx, chat: Chat) -> list[TierNotice]:
    due = tiers.notices(tx, chat, settings_of(tx, chat).consolidation)
    return [TierNotice(tier=tier, sources=sources) for tier, sources in due.items()]


def _tier_view(tx: Tx, chat: Chat, tier: int) -> SummaryTierView:
    state = tiers.readiness(tx, chat, tier, settings_of(tx, chat).consolidation)
    stale = staleness.in_book(tx, state.sources[0].book) if state.sources else {}
    return SummaryTierView(
        tier=tier,
        name=TIER_NAMES[tier].capitalize(),
        minimum=state.minimum,
        sources=[
            SourceView(uid=entry.uid, title=title_of(entry.data), stale=entry.id in stale, locked=entry.locked)
            for entry in state.sources
        ],
        ready=state.ready,
        notice=state.notice,
    )


@router.get("/chats/{chat}/tiers")
def list_tiers(workspace: CurrentWorkspace, chat: PathName, paging: Paged) -> Page[SummaryTierView]:
    """The consolidation tiers from Arc to Epic, each with the entries that could be consolidated into it."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        return paging.of(range(1, len(TIER_NAMES)), lambda tier: _tier_view(tx, found, tier))


@router.post("/chats/{chat}/tiers/{tier}/later")
def postpone_tier(
    workspace: CurrentWorkspace, chat: PathName, tier: Annotated[int, Path(ge=1, le=6)]
) -> SummaryTierView:
    """Dismiss the tier's notice until it gains another source."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        tiers.postpone(tx, found, tier)
        return _tier_view(tx, found, tier)
