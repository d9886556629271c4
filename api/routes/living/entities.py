from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.living.fact_models import Character, Spoilers, open_editor
from api.wire import Page, Paged, PathName, new_router
from lorewright.chats import chats
from lorewright.living.editing.editor import FactEditor
from lorewright.living.entities import Entity, EntityRegistry
from lorewright.living.tiers.state import STATE
from lorewright.text.strings import Name

router = new_router("living memory")


class EntityView(BaseModel):
    name: str
    type: str
    aliases: list[str]
    facts: list[str] = Field(description="The ids of the facts that mention it, in story order.")
    last_seen: int | None = Field(description="The last message of this chat from which such a fact comes.")
    state_id: str | None = Field(description="Its state card, which is a fact of the tier `state`.")
    state: dict[str, str]
    state_fields: list[str] = Field(description="What a state card of its type records.")


class EntityPatch(BaseModel, extra="forbid"):
    name: Name | None = None
    type: Name | None = None
    aliases: Annotated[list[Name], Field(max_length=100)] | None = None


class Merge(BaseModel, extra="forbid"):
    into: Name
    keep_state: Literal["source", "target"] | None = Field(None, description="Needed if both have a state card.")


def _view(editor: FactEditor, entity: Entity) -> EntityView:
    latest = next((ids for fact in reversed(entity.mentions) if (ids := fact.message_ids(editor.chat.id))), ())
    return EntityView(
        name=entity.name,
        type=entity.type,
        aliases=entity.aliases,
        facts=[fact.id for fact in entity.mentions],
        last_seen=max(chats.positions(editor.tx, editor.chat, latest).values(), default=None),
        state_id=entity.state.id if entity.state else None,
        state=entity.state.content.fields if entity.state else {},
        state_fields=list(STATE.card_fields.get(entity.type, ())),
    )


@router.get("/chats/{chat}/entities")
def list_entities(
    workspace: CurrentWorkspace,
    chat: PathName,
    paging: Paged,
    character: Character = None,
    q: Annotated[Name | None, Query(description="Only those with this text in a name or alias.")] = None,
    spoilers: Spoilers = False,
) -> Page[EntityView]:
    """List entities, the most mentioned first. To add one, add a fact of the tier `entities`."""
    with workspace.read() as tx:
        editor = open_editor(tx, chat)
        owner = editor.owner_named(character)
        registry = EntityRegistry(editor.known, lambda fact: owner is None or editor.stores.concerns(owner, fact))
        entities = registry.entities if spoilers else registry.without_spoilers()
        return paging.of([each for each in entities if each.answers_to(q or "")], lambda each: _view(editor, each))


@router.patch("/chats/{chat}/entities/{name}")
def edit_entity(workspace: CurrentWorkspace, chat: PathName, name: PathName, patch: EntityPatch) -> EntityView:
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        changes = patch.model_dump(exclude_none=True, exclude={"name"}) | (
            {"subject": patch.name} if patch.name else {}
        )
        editor.describe_entity(EntityRegistry(editor.known).require(name), changes)
        return _view(editor, EntityRegistry(editor.known).require((patch.name or name).strip()))


@router.post("/chats/{chat}/entities/{name}/merge")
def merge_entity(workspace: CurrentWorkspace, chat: PathName, name: PathName, merge: Merge) -> EntityView:
    """Merge this entity into another, which takes its facts and keeps its name as an alias."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        registry = EntityRegistry(editor.known)
        editor.merge_entities(registry.require(name), registry.require(merge.into), merge.keep_state)
        return _view(editor, EntityRegistry(editor.known).require(merge.into))


@router.delete("/chats/{chat}/entities/{name}", status_code=204)
def delete_entity(workspace: CurrentWorkspace, chat: PathName, name: PathName) -> None:
    """Delete an entity and its state card. Its facts stay, but no longer refer to it."""
    with workspace.write() as tx:
        editor = open_editor(tx, chat)
        editor.delete_entity(EntityRegistry(editor.known).require(name))
