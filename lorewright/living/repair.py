"""The repair note. It is never marked as used: it applies whenever the reply that it corrects is the previous one."""

from lorewright.chats import latest
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.living import versions
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.tiers.repair import REPAIR


def note_for(tx: Tx, chat: Chat, known: ChatMemory, speaker: str | None = None, swiping: bool | None = None) -> str:
    """The note for the reply that is about to be written, if there is one.

    Unless `swiping` says otherwise, a last reply by this speaker is taken to be the one being regenerated.
    """
    if not known.active(REPAIR):
        return ""
    reply = latest.last_reply(tx, chat)
    if reply and reply.position == chat.message_count - 1:
        by_the_speaker = speaker is None or speaker.casefold() == reply.speaker.casefold()
        if by_the_speaker if swiping is None else swiping:
            reply = latest.last_reply(tx, chat, reply.position)
    return note_about(known, reply.id) if reply else ""


def note_about(known: ChatMemory, message_id: int) -> str:
    notes = next(iter(known.active(REPAIR)), None)
    newest = next(versions.newest_first(notes, lambda revision: message_id in revision.read), None)
    return newest.text if newest else ""
