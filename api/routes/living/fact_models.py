"""Response models for living memory's facts."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from api.wire import Page, Range, moment
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.jsontext import JsonObject
from lorewright.living.content import Content
from lorewright.living.editing.editor import FactEditor
from lorewright.living.entities import EntityRegistry
from lorewright.living.facts import Fact, FactStatus
from lorewright.living.tiers import TierName
from lorewright.living.tiers.base import Owner
from lorewright.ranges import spans_of
from lorewright.text.strings import Name

Character = Annotated[Name | None, Query(description="A member's name or card. Without it: everyone.")]
Spoilers = Annotated[bool, Query(description="Include false beliefs and secrets.")]


class FactView(Content, frozen=True):
    id: str
    tier: TierName
    character: str | None = Field(description="The card or group that carries it to later chats, if any does.")
    for_card: bool = Field(description="Whether it was written for the card, and so holds in all the card's stories.")
    day: int | None = Field(description="The day on the story's clock on which it was learnt.")
    due_in: int | None = Field(description="For a deadline, the days from the story's present. Negative once past.")
    status: FactStatus
    line: str = Field(description="The item as one piece of text, whatever its tier.")
    spoiler: bool
    stale: bool
    by_user: bool
    replaced_by: str | None
    contradicted_by: list[str]
    sources: list[Range] = Field(description="The messages of this chat that it comes from.")
    other_chats: list[str] = Field(description="The other chats that it comes from.")
    created_at: datetime | None
    updated_at: datetime | None


class FactPage(Page[FactView]):
    total: int
    spoilers: int = Field(description="How many more would be listed with `spoilers=true`.")


class FactRevisionView(BaseModel):
    id: int
    action: str
    support: str = Field(description="`whole` while its messages stand; else `changed`, `gone` or `undone`.")
    job: str | None = Field(description="Null if the user wrote it.")
    created_at: datetime | None
    changes: dict[str, object]


def open_editor(tx: Tx, chat: str) -> FactEditor:
    return FactEditor(tx, chats.get(tx, chat))


def fact_views(editor: FactEditor, facts: Sequence[Fact], member: str | None = None) -> list[FactView]:
    """With a member's key, the facts are shown as that member's store has them."""
    tx, chat, known = editor.tx, editor.chat, editor.known
    positions = chats.positions(tx, chat, {id_ for fact in facts for id_ in fact.message_ids(chat.id)})
    told_in = {revision.chat_id for fact in facts for revision in fact.evidence} - {chat.id, None}
    names = chats.names_by_id(tx, told_in)

    def ranges(ids: Iterable[int]) -> list[Range]:
        return Range.list_of(spans_of(positions[id_] for id_ in ids if id_ in positions))

    def content(fact: Fact) -> JsonObject:
        return dict(fact.content) | {
            "confidence": round(known.confidence(fact), 2),
            "secondhand": editor.stores.has_only_heard(member or "", fact),
            "entities": registry.names_in(fact),
            "pinned": fact.is_pinned,
        }

    registry = EntityRegistry(known)
    return [
        FactView.model_construct(
            **content(fact),
            id=fact.id,
            tier=fact.tier.name,
            character=(member if member and fact.tier.owner is Owner.AUDIENCE else fact.owner) or None,
            for_card=fact.first.chat_id is None,
            day=known.clock.day_of(fact),
            due_in=None if fact.content.due_day is None else fact.content.due_day - known.clock.now.day,
            status=fact.status,
            line=fact.text,
            spoiler=fact.is_spoiler,
            stale=fact.stale,
            by_user=fact.by_user,
            replaced_by=known.replaced_by.get(fact.id),
            contradicted_by=known.contradictions.get(fact.id, []),
            sources=ranges(fact.message_ids(chat.id)),
            other_chats=sorted({names[each.chat_id] for each in fact.evidence if each.chat_id in names}),
            created_at=moment(fact.first.created_at),
            updated_at=moment(max(each.created_at for each in fact.evidence)),
        )
        for fact in facts
    ]
