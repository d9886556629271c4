from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.living.fact_models import Character, open_editor
from api.wire import PathName, Range, new_router
from lorewright.chats import chats
from lorewright.library import profiles
from lorewright.living.editing import forgetting, read_only
from lorewright.living.editing.editor import FactEditor
from lorewright.living.settings import Preset
from lorewright.living.stores import Store
from lorewright.living.tiers import EDITABLE, TierName
from lorewright.text.strings import Name
from lorewright.workflows.erasure import erase_traces
from worker.kinds.living.auto_extraction import read_now

router = new_router("living memory")


class TierView(BaseModel):
    enabled: bool
    active: int
    spoilers: int


class ClockView(BaseModel):
    day: int
    time: str


class LivingView(BaseModel):
    enabled: bool
    preset: Preset
    is_group: bool
    characters: list[Store]
    player: str | None
    clock: ClockView | None = Field(description="The time in the story. Null if it has never given one.")
    tiers: dict[TierName, TierView]
    unread: int = Field(description="How many story messages have yet to be read by a pass or by Memorize Chat.")
    read_only: Range | None = Field(description="The open window. It ends before it starts until a message arrives.")


class Forget(BaseModel, extra="forbid"):
    long_term_too: bool = Field(False, description="Also erase what this chat has added to its characters' stores.")


class FreshStart(BaseModel, extra="forbid"):
    character: Name | None = Field(None, description="In a group: only this member's store. Without it: everyone's.")


class ReadOnly(BaseModel, extra="forbid"):
    action: Literal["begin", "commit", "discard"]


def _view(editor: FactEditor, owner: str | None = None) -> LivingView:
    tx, chat, known, living = editor.tx, editor.chat, editor.known, editor.settings.living
    profile = profiles.find(tx, living.profile or tx.workspace.default_profile)
    preset, window = living.preset_for(profile.provider if profile else None), read_only.window(tx, chat)
    facts = [fact for fact in known.facts.values() if owner is None or editor.stores.concerns(owner, fact)]
    active = Counter(fact.tier for fact in facts if fact.status == "active")
    spoilers = Counter(fact.tier for fact in facts if fact.is_spoiler and fact.status != "deleted")
    story = chats.story_ids(tx, chat)
    return LivingView(
        enabled=living.enabled,
        preset=preset,
        is_group=editor.stores.is_group,
        characters=list(editor.stores.members),
        player=persona.name if (persona := editor.settings.cast.persona) else chat.user_name,
        clock=ClockView(**known.clock.now._asdict()) if known.clock.times else None,
        tiers={
            tier.name: TierView(enabled=living.is_on(tier, preset), active=active[tier], spoilers=spoilers[tier])
            for tier in EDITABLE
        },
        unread=sum(not known.readings.tiers.get(id_) or id_ not in known.readings.passed for id_ in story),
        read_only=None if window is None else Range(start=window.start, end=window.end),
    )


@router.get("/chats/{chat}/living")
def get_living_memory(workspace: CurrentWorkspace, chat: PathName, character: Character = None) -> LivingView:
    with workspace.read() as tx:
        editor = open_editor(tx, chat)
        return _view(editor, editor.owner_named(character))


@router.post("/chats/{chat}/living/forget")
def forget_chat(workspace: CurrentWorkspace, chat: PathName, forget: Forget | None = None) -> LivingView:
    """Erase the summary, session details, scenes, unpinned threads and profiles.

    Only the items that the user typed, corrected or imported can be restored.

    `long_term_too` also erases what the chat added to the story.
    """
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        erased = forgetting.forget_chat(tx, editor.chat, long_term_too=(forget or Forget()).long_term_too)
        erase_traces(tx, workspace.engine.config, erased, {editor.chat.id})
        view = _view(editor)
    workspace.engine.database.scrub()
    return view


@router.post("/chats/{chat}/living/fresh-start")
def fresh_start(workspace: CurrentWorkspace, chat: PathName, start: FreshStart | None = None) -> LivingView:
    """Erase this story's living memory, and what was written for its cards. The user's own items can be restored."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        member = editor.stores.require(start.character) if start and start.character else None
        erased = forgetting.fresh_start(tx, editor.chat, editor.stores, member)
        erase_traces(tx, workspace.engine.config, erased, {editor.chat.id})
        view = _view(editor)
    workspace.engine.database.scrub()
    return view


@router.post("/chats/{chat}/living/read-only")
def change_read_only(workspace: CurrentWorkspace, chat: PathName, change: ReadOnly) -> LivingView:
    """`commit` reads the window for every tier. `discard` hides its messages, which are never read again.

    While it is open, only session details, scenes and state are extracted. Discarding also erases what was learnt, and
    deletes any memory that covers it, which can be restored.
    """
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        if change.action == "begin":
            read_only.begin(editor.chat)
        elif change.action == "discard":
            read_only.discard(tx, editor.chat)
        elif window := read_only.keep(tx, editor.chat):
            read_now(tx, editor.chat, window)
        return _view(editor)
