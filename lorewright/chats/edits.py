"""Deciding which of a sync's edits change the story.

A message's stored `hash` is what memories and facts record as their source. It changes only with the message's
meaning, so after a cosmetic edit or a rename nothing is stale and nothing is read again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select

from lorewright.batches import batches
from lorewright.chats import chats
from lorewright.chats.meaning import is_gone_from, is_ordinary_word, meaning_of, means_the_same, mentions, renames_in
from lorewright.chats.messages import Line, Message
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.jsontext import JsonObject, digest

_MOST_EARLIER_HASHES = 30


@dataclass(frozen=True)
class SpeakerRename:
    """One of the renamed speaker's messages, before and after."""

    before: Line
    after: Line


class Edits:
    """The new versions of stored messages. Create it before they are written."""

    def __init__(self, tx: Tx, chat: Chat, new_lines: Mapping[int, Line], deleted: set[int]) -> None:
        self._tx, self._chat, self._deleted = tx, chat, deleted
        stored = (message.unscripted for message in chats.messages_by_id(tx, chat, new_lines))
        self._pairs = [(old, replace(old, data=new_lines[old.id].data)) for old in stored]
        self._reworded = [(old, new) for old, new in self._pairs if old.saved_texts != new.saved_texts]
        self.speakers = self._renamed_speakers()
        self.renames = self._renames()
        """Every name that the edits replace throughout the chat, with its replacement."""

    def new_hashes(self) -> dict[int, JsonObject]:
        """By message id, the columns to set for each message whose meaning changed.

        A message that returns to an earlier meaning, such as by swiping back, gets its earlier hash again.
        """
        # A rename that is still on offer also covers the messages that are brought in line with it later.
        renames = self.renames or self._chat.renames or {}
        meanings = {
            old.id: (old, new, _meaning(old), _meaning(new))
            for old, new in self._reworded
            if old.is_story != new.is_story or (new.is_story and not means_the_same(old.text, new.text, renames))
            if not _only_gains_old_file(old, new)
        }
        columns = {}
        for ids in batches(meanings):
            stored = select(StoredMessage.id, StoredMessage.earlier_hashes).filter_by(chat_id=self._chat.id)
            for id_, earlier in self._tx.session.execute(stored.where(StoredMessage.id.in_(ids))):
                old, new, was, now = meanings[id_]
                earlier = dict([*(earlier or {}).items(), (was, old.hash)][-_MOST_EARLIER_HASHES:])
                unused = new.fingerprint if new.fingerprint != old.hash else now
                columns[id_] = {"hash": earlier.get(now, unused), "earlier_hashes": earlier}
        return columns

    def _renamed_speakers(self) -> list[SpeakerRename]:
        """A speaker is renamed when no visible message keeps the old name. SillyTavern leaves hidden ones alone."""
        moved = [(old, new) for old, new in self._pairs if old.speaker != new.speaker and old.is_user == new.is_user]
        changed = {old.id for old, _ in moved} | self._deleted
        renamed = []
        for old, new in {old.speaker: (old, new) for old, new in moved}.values():
            visible = select(StoredMessage.id).where(chats.within(self._chat), ~StoredMessage.hidden)
            name_was_taken = self._tx.first(visible.filter_by(author=new.author)) is not None and not old.is_user
            # Giving memory one half of a swap would merge two people.
            name_was_taken |= any(other.speaker == new.speaker for other, _ in moved)
            if not name_was_taken and changed.issuperset(self._tx.all(visible.filter_by(author=old.author))):
                renamed.append(SpeakerRename(old, new))
        return renamed

    def _renames(self) -> dict[str, str]:
        speakers = {each.before.speaker: each.after.speaker for each in self.speakers}
        found = renames_in([(old.text, new.text) for old, new in self._reworded], speakers)
        if found.keys() <= speakers.keys():
            return found
        edited = {new.id: new for _, new in self._pairs}
        stored = [message.unscripted for message in chats.messages(self._tx, self._chat)]
        before = [message.text for message in stored]
        after = [edited.get(message.id, message).text for message in stored if message.id not in self._deleted]
        return {
            name: new
            for name, new in found.items()
            if name in speakers
            or (
                is_gone_from(after, name, new, sum(mentions(old.text, name) for old, _ in self._reworded))
                and not is_ordinary_word(new, before, after)
            )
        }


def _only_gains_old_file(old: Message, new: Message) -> bool:
    """Version 0.1.0 stored no attached file's text. Its arrival after an upgrade must not make memories stale."""
    return old.has_unread_file and old.hash == digest(old.speaker, old.raw_text) and old.raw_text == new.raw_text


def _meaning(message: Message) -> str:
    return meaning_of(message.text) if message.is_story else ""
