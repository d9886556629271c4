"""Keeping a chat in the right story as its cards and persona become known, and when a chat is deleted."""

from typing import Literal

from sqlalchemy import select

from lorewright.chats import chats
from lorewright.chats.scene_breaks import sent_at
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.living import fact_counter, loading, stories
from lorewright.living.facts import IMPORTER
from lorewright.living.settings import LivingSettings
from lorewright.living.stories import Players
from lorewright.ranges import Span

Deleted = Literal["ask", "kept"]

_PLAYED_TO_WITHIN = 6 * 3600


def players_of(tx: Tx, chat: Chat) -> Players:
    settings = settings_as(LivingSettings, tx, chat)
    cast, began, last = settings.cast, Players.of(chat).began, _sent(tx, chat, chat.message_count - 1)
    return Players(
        cards=sorted(member.key for member in loading.stores_of(tx, chat, settings).members),
        group_id=cast.group_id,
        persona=cast.persona.name if cast.persona else chat.user_name,
        persona_avatar=cast.persona.avatar if cast.persona else None,
        began=began or _sent(tx, chat, 0),
        last_played=last and last - last % _PLAYED_TO_WITHIN,
    )


def follow_players(tx: Tx, chat: Chat) -> None:
    """Call this after a chat's messages or cast have changed."""
    before, players = Players.of(chat), players_of(tx, chat)
    if players != before:
        chat.players = players.model_dump()
    if players.model_copy(update={"last_played": before.last_played}) != before:
        _find_story(tx, chat, had_a_persona=before.persona is not None)


def mark_deleted(tx: Tx, chat: Chat, state: Deleted | None) -> None:
    """SillyTavern deletes the old chat after opening the new one, which may therefore continue it already."""
    chat.deleted_in_sillytavern = state
    for later in tx.all(select(Chat).filter_by(continues_id=chat.id)) if state else ():
        if later.message_count <= len(Players.of(later).cards):  # it holds no more than the greetings
            _find_story(tx, later)


def _find_story(tx: Tx, chat: Chat, *, had_a_persona: bool = False) -> None:
    """Once a chat with a known player has been read, its facts build on its story, and only the user can move it."""
    if chat.continues_chosen or (had_a_persona and stories.has_been_read(tx, chat, but_by=IMPORTER)):
        return
    before = chat.continues_id
    if settings_as(LivingSettings, tx, chat).living.from_other_chats:
        stories.continue_latest(tx, chat, _sent(tx, chat, chat.message_count - 1))
    else:
        chat.continues_id = None
    if before not in (None, chat.continues_id):
        fact_counter.tick(tx, erasing=True)  # a saved context may hold the old story's facts


def _sent(tx: Tx, chat: Chat, position: int) -> float | None:
    times = [sent_at(message) for message in chats.messages(tx, chat, Span(position, position))]
    return times[0].timestamp() if times and times[0] else None
