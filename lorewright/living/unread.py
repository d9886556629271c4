"""The messages that extraction has yet to read."""

from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.settings import LivingSettings
from lorewright.ranges import Span


def kept_visible(tx: Tx, chat: Chat, span: Span) -> set[int]:
    """The positions in `span` that must not be hidden yet. With `remember` on, hiding waits for extraction."""
    settings = settings_as(LivingSettings, tx, chat)
    if not hiding_waits(settings):
        return set()
    tx.session.flush()
    read = loading.memory_of(tx, chat, settings).readings.passed
    return {at for at, id_ in chats.ids_from(tx, chat, span.start, span.end).items() if id_ not in read}


def hiding_waits(settings: LivingSettings) -> bool:
    return bool(settings.remember) and settings.living.extracts and settings.auto_hide.mode == "all"
