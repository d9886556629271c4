from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.living.fact_models import (
    Character,
    FactPage,
    FactRevisionView,
    FactView,
    Spoilers,
    fact_views,
    open_editor,
)
from api.wire import Counter, Page, Paged, PathName, moment, new_router
from lorewright.jsontext import JsonObject
from lorewright.living import loading
from lorewright.living.content import Content
from lorewright.living.editing import forgetting
from lorewright.living.editing.editor import FactEditor
from lorewright.living.entities import EntityRegistry
from lorewright.living.facts import FactStatus
from lorewright.living.tiers import EDITABLE, TIERS, TierName
from lorewright.ranges import Position, requested_span
from lorewright.text.strings import Name
from lorewright.workflows import redacting
from lorewright.workflows.erasure import erase_traces

router = new_router("living memory")


class NewFact(Content, frozen=True):
    tier: TierName
    character: Name | None = Field(
        None,
        description="In a group: whose canon or profile it is, or which card a long-term fact is for. "
        "A long-term fact of the story itself gives `secret_to` instead, which is empty if all may know it.",
    )
    start: Position | None = Field(None, description="With `end`: the messages that it should follow.")
    end: Position | None = None


class FactRestore(BaseModel, extra="forbid"):
    revision: Counter | None = None


def _view(editor: FactEditor, fact_id: str) -> FactView:
    return fact_views(editor, [loading.require(editor.known, fact_id)])[0]


def _changed(editor: FactEditor, fact_id: str) -> FactView:
    if loading.require(editor.known, fact_id).content.knowers:
        redacting.redact_trackers(editor.tx, editor.chat)
        redacting.redact_retellings(editor.tx, editor.chat)
    return _view(editor, fact_id)


@router.get("/chats/{chat}/facts")
def list_facts(
    workspace: CurrentWorkspace,
    chat: PathName,
    paging: Paged,
    tier: Annotated[list[TierName] | None, Query()] = None,
    status: Annotated[list[FactStatus] | None, Query(description="Without it: all but the deleted.")] = None,
    character: Character = None,
    entity: Annotated[Name | None, Query(description="Only those that mention it: its timeline.")] = None,
    type: Name | None = None,
    id: Annotated[list[Name] | None, Query()] = None,
    q: Annotated[Name | None, Query(description="Only those that contain this text.")] = None,
    spoilers: Spoilers = False,
    newest_first: bool = False,
) -> FactPage:
    """List facts in story order.

    A fact's `secret_to` names all who may know it, and `character` lists what one member may know. Secrets, false
    beliefs and what someone does not know need `spoilers`.
    """
    with workspace.read() as tx:
        editor = open_editor(tx, chat)
        known, owner = editor.known, editor.owner_named(character)
        tiers = set([TIERS[name] for name in tier] if tier else EDITABLE)
        if entity:
            facts = [fact for fact in EntityRegistry(known).require(entity).mentions if fact.tier in tiers]
        else:
            facts = [fact for each in tiers for fact in known.of(each)]
        wanted = [
            fact
            for fact in facts
            if (fact.status in status if status else fact.status != "deleted")
            and type in (None, fact.content.type)
            and (id is None or fact.id in id)
            and (q is None or q.casefold() in fact.text.casefold())
            and (owner is None or editor.stores.concerns(owner, fact))
        ]
        shown = [fact for fact in wanted if spoilers or not fact.is_spoiler]
        page: Page[Any] = paging.of(sorted(shown, key=lambda fact: fact.first.order, reverse=newest_first))
        return FactPage(
            items=fact_views(editor, page.items, owner),
            next=page.next,
            total=len(shown),
            spoilers=len(wanted) - len(shown),
        )


@router.post("/chats/{chat}/facts", status_code=201)
def add_fact(workspace: CurrentWorkspace, chat: PathName, new: NewFact) -> FactView:
    """Add a fact. If the tier holds one item for each name, pair or character, the existing item is extended.

    In a group, a long-term fact gives either `character`, for one card in all its stories, or `secret_to`, for this
    story.
    """
    with workspace.write() as tx:
        editor, sources = open_editor(tx, chat), None
        if new.start is not None:
            end = new.start if new.end is None else new.end
            sources = requested_span(new.start, end, first_new=0, message_count=editor.chat.message_count)
        data = new.model_dump(exclude_unset=True, include=set(Content.model_fields))
        return _changed(editor, editor.add(TIERS[new.tier], data, new.character, sources))


@router.delete("/chats/{chat}/facts", status_code=204)
def clear_tier(workspace: CurrentWorkspace, chat: PathName, tier: TierName, character: Character = None) -> None:
    """Erase one tier. Long-term facts take relationships and canon with them.

    Only the items that the user typed, corrected or imported can be restored.

    The clock and deadlines go with long-term facts too. With `character`, the other members keep a shared fact.

    Erasing also reaches every chat that knew the facts. Their contexts, vectors and index entries go, their text in
    jobs becomes `[erased]`, replies and drafts that repeat it are removed, and a running job starts again. A canon or
    merged fact that was built on them is erased. Branches, lorebook entries and backups are not changed.
    """
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        erased = forgetting.clear(
            tx, editor.chat, TIERS[tier], editor.stores, editor.stores.require(character) if character else None
        )
        erase_traces(tx, workspace.engine.config, erased, {editor.chat.id})
    workspace.engine.database.scrub()


@router.get("/chats/{chat}/facts/{fact}")
def get_fact(workspace: CurrentWorkspace, chat: PathName, fact: PathName) -> FactView:
    with workspace.read() as tx:
        return _view(open_editor(tx, chat), fact)


@router.patch("/chats/{chat}/facts/{fact}")
def edit_fact(
    workspace: CurrentWorkspace, chat: PathName, fact: PathName, patch: Annotated[JsonObject, Body()]
) -> FactView:
    """Edit a fact with a JSON merge patch. `resolved` closes or reopens a thread."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        return _changed(editor, editor.edit(loading.require(editor.known, fact), patch))


@router.delete("/chats/{chat}/facts/{fact}", status_code=204)
def delete_fact(workspace: CurrentWorkspace, chat: PathName, fact: PathName) -> None:
    """Delete a fact. You can restore it, but extraction does not bring it back."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        editor.writer.delete(loading.require(editor.known, fact))


@router.get("/chats/{chat}/facts/{fact}/revisions")
def list_fact_revisions(
    workspace: CurrentWorkspace, chat: PathName, fact: PathName, paging: Paged
) -> Page[FactRevisionView]:
    """The fact's revisions, newest first."""
    with workspace.read() as tx:
        known = open_editor(tx, chat).known
        history = known.histories[loading.require(known, fact).id].values()
        return paging.of(
            sorted(history, key=lambda each: each.replay_order, reverse=True),
            lambda each: FactRevisionView(
                id=each.id,
                action=each.verb,
                support=each.support,
                job=each.job_id,
                created_at=moment(each.created_at),
                changes=each.patch,
            ),
        )


@router.post("/chats/{chat}/facts/{fact}/restore")
def restore_fact(
    workspace: CurrentWorkspace, chat: PathName, fact: PathName, restore: FactRestore | None = None
) -> FactView:
    """Bring back a deleted or retired item; with `revision`, as it read then."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        editor.restore(loading.require(editor.known, fact), restore.revision if restore else None)
        return _view(editor, fact)


@router.put("/chats/{chat}/facts/{fact}/pin")
def pin_arc(workspace: CurrentWorkspace, chat: PathName, fact: PathName) -> FactView:
    """Carry a thread into the story's later chats, or put any other item into every prompt."""
    return _pinned(workspace, chat, fact, True)


@router.delete("/chats/{chat}/facts/{fact}/pin")
def unpin_arc(workspace: CurrentWorkspace, chat: PathName, fact: PathName) -> FactView:
    return _pinned(workspace, chat, fact, False)


def _pinned(workspace: CurrentWorkspace, chat: str, fact: str, pinned: bool) -> FactView:
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        editor.pin(loading.require(editor.known, fact), pinned)
        return _view(editor, fact)
