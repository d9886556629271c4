from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading, stories
from lorewright.living.settings import LivingSettings
from lorewright.living.stories import KEPT_CHOICES, KeptChoice, NewChats, Players

router = new_router("living memory")

_MOST_CHOICES = 100


class StoryChoice(BaseModel):
    id: str
    persona: str | None
    same_persona: bool
    message_count: int
    has_memory: bool = Field(description="Whether it has facts to pass on, or messages that living memory will read.")


class StoryView(BaseModel):
    continues: str | None
    chosen: bool = Field(description="False while `continues` is Lorewright's own guess.")
    earlier: list[str] = Field(description="The chats whose memory reaches this one, oldest first.")
    choices: list[StoryChoice] = Field(
        description="The chats with the same cards that it could continue, latest first."
    )
    new_chats: NewChats | None = Field(description="The choice that is kept for these cards.")
    cast: str = Field(description="The name of the card or the group.")
    enabled: bool = Field(description="The setting `living.from_other_chats`.")


class StoryPatch(BaseModel, extra="forbid"):
    new_chats: NewChats | None = Field(description="With null, a new chat continues a story of the same persona.")


def _view(tx: Tx, chat: Chat) -> StoryView:
    players, earlier = Players.of(chat), stories.earlier_ids(tx, chat)
    names, kept = chats.names_by_id(tx, earlier), KEPT_CHOICES.find(tx, players.cast_key)
    settings, choices = settings_as(LivingSettings, tx, chat), stories.could_continue(tx, chat)[:_MOST_CHOICES]
    with_facts = stories.with_carried_facts(tx, choices)
    return StoryView(
        continues=names.get(chat.continues_id or 0),
        chosen=chat.continues_chosen,
        earlier=[names[id_] for id_ in earlier],
        choices=[
            StoryChoice(
                id=other.name,
                persona=Players.of(other).persona,
                same_persona=players.has_persona_of(Players.of(other)),
                message_count=other.message_count,
                has_memory=other.id in with_facts
                or (settings.living.enabled and other.message_count > len(Players.of(other).cards)),
            )
            for other in choices
        ],
        new_chats=kept.new_chats if kept else None,
        cast=settings.cast.group or ", ".join(member.name for member in loading.stores_of(tx, chat, settings).members),
        enabled=settings.living.from_other_chats,
    )


@router.get("/chats/{chat}/story")
def get_story(workspace: CurrentWorkspace, chat: PathName) -> StoryView:
    """The story that the chat belongs to. `continues` is changed on the chat itself.

    A new chat continues the latest story of the same cards and persona, unless its messages are all more than a day
    older than that chat's first. A persona is recognised by its avatar file or else its name, and a group by
    SillyTavern's id or else its members. The choice is revised until the chat has been read.
    """
    with workspace.read() as tx:
        return _view(tx, chats.get(tx, chat))


@router.patch("/chats/{chat}/story")
def keep_choice(workspace: CurrentWorkspace, chat: PathName, patch: StoryPatch) -> StoryView:
    """Say what new chats with this chat's cards do."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        key = Players.of(found).cast_key
        if patch.new_chats:
            KEPT_CHOICES.put(tx, key, KeptChoice(new_chats=patch.new_chats))
        elif KEPT_CHOICES.find(tx, key):
            KEPT_CHOICES.delete(tx, key)
        return _view(tx, found)
