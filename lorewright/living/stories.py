"""A story is a line of chats, each continuing the one before. Memory flows forward along it and nowhere else."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Row, select, update

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, StoredReading
from lorewright.errors import Invalid
from lorewright.jsontext import digest
from lorewright.library.documents import Collection
from lorewright.living import fact_counter

NewChats = Literal["continue", "fresh"]

_CLOCKS_DIFFER_BY = 86_400
"""Seconds. Older chat files give their times without a zone."""


class Players(BaseModel, frozen=True):
    """Who plays a chat."""

    cards: list[str] = []
    """The keys of its cards, sorted."""
    group_id: str | None = None
    persona: str | None = None
    persona_avatar: str | None = None
    began: float | None = None
    """When the chat's first message was sent."""
    last_played: float | None = None
    """When its last message was sent, to within a few hours."""

    @classmethod
    def of(cls, chat: Chat) -> "Players":
        return cls.model_validate(chat.players or {})

    @property
    def cast_key(self) -> str:
        return digest(self.group_id or self.cards)

    def has_cast_of(self, other: "Players") -> bool:
        if self.group_id and other.group_id:
            return self.group_id == other.group_id
        return bool(self.cards) and self.cards == other.cards

    def has_persona_of(self, other: "Players") -> bool:
        """A chat in which the player has not appeared yet fits any persona."""
        if self.persona_avatar and other.persona_avatar:
            return self.persona_avatar == other.persona_avatar
        return not (self.persona and other.persona) or self.persona.casefold() == other.persona.casefold()


class KeptChoice(BaseModel):
    new_chats: NewChats


KEPT_CHOICES = Collection("story_choice", KeptChoice)
"""What new chats do, by `Players.cast_key`, where the user has asked to keep their choice."""


class Lines:
    """How the workspace's chats follow each other."""

    def __init__(self, tx: Tx) -> None:
        links = select(Chat.id, Chat.key, Chat.continues_id, Chat.also_continues)
        rows = tx.session.execute(links.filter_by(workspace_id=tx.workspace.id)).all()
        self._rows: dict[int, Row[*tuple[Any, ...]]] = {row.id: row for row in rows}
        self._ids: dict[str, int] = {row.key: row.id for row in rows}

    def before(self, chat_id: int) -> list[int]:
        """Return the ids of the chats whose memory reaches this one, oldest first."""
        line = list(self._back_from(chat_id))[::-1]
        beside = {self._ids[key] for row in line for key in row.also_continues if key in self._ids}
        ids = [row.id for row in line]
        for id_ in sorted(beside - set(ids)):
            ids.insert(next((at for at, other in enumerate(ids) if other > id_), len(ids) - 1), id_)
        return ids[:-1]

    def beside(self, chat_id: int) -> set[int]:
        """Return the ids of the earlier chats that are not in this one's own line."""
        return set(self.before(chat_id)) - {row.id for row in self._back_from(chat_id)}

    def after(self, chat_ids: set[int]) -> set[int]:
        """Return the ids of the chats that the memory of one of these reaches."""
        return {id_ for id_ in self._rows if not chat_ids.isdisjoint(self.before(id_))}

    def _back_from(self, chat_id: int | None) -> Iterator[Row[*tuple[Any, ...]]]:
        while chat_id:
            yield (row := self._rows[chat_id])
            chat_id = row.continues_id


def earlier_ids(tx: Tx, chat: Chat) -> list[int]:
    return Lines(tx).before(chat.id) if chat.continues_id or chat.also_continues else []


def whole_story(tx: Tx, chat: Chat) -> set[int]:
    """Return the ids of the chat, the chats before it and those that continue it."""
    lines = Lines(tx)
    return {*lines.before(chat.id), chat.id, *lines.after({chat.id})}


def has_been_read(tx: Tx, chat: Chat, *, but_by: str = "") -> bool:
    readings = select(StoredReading.id).filter_by(chat_id=chat.id).where(StoredReading.job_id.is_distinct_from(but_by))
    return tx.first(readings.limit(1)) is not None


def with_carried_facts(tx: Tx, chats: list[Chat]) -> set[int]:
    """Return the ids of those chats that have facts of their own for a later chat."""
    carried = select(FactRevision.id).where(FactRevision.chat_id == Chat.id, FactRevision.owner != "")
    return set(tx.all(select(Chat.id).where(Chat.id.in_([chat.id for chat in chats]), carried.exists())))


def choose(tx: Tx, chat: Chat, earlier: Chat | None) -> None:
    """Let the chat continue `earlier`, or begin a story of its own."""
    guessed = earlier
    while guessed and guessed.continues_id and guessed.continues_id != chat.id:
        guessed = tx.session.get_one(Chat, guessed.continues_id)
    if guessed and guessed.continues_id and not guessed.continues_chosen:  # the chats arrived in the wrong order
        guessed.continues_id = chat.continues_id
        tx.session.flush()
    if earlier and (earlier is chat or chat.id in earlier_ids(tx, earlier)):
        message = f"{chat.name!r} cannot continue {earlier.name!r}: it would continue itself."
        raise Invalid("continues_itself", message, "Choose a chat that comes before it.")
    earlier_id = earlier.id if earlier else None
    if earlier_id != chat.continues_id or earlier is None:
        chat.also_continues = []
    chat.continues_id, chat.continues_chosen = earlier_id, True
    fact_counter.tick(tx, erasing=True)  # a saved context may hold the old story's facts


def could_continue(tx: Tx, chat: Chat) -> list[Chat]:
    """Return the chats with the same cards that this one could continue, the last played first."""
    ours, later = Players.of(chat), Lines(tx).after({chat.id})
    others = select(Chat).filter_by(workspace_id=tx.workspace.id, deleted_in_sillytavern=None)
    found = [
        other
        for other in tx.all(others.order_by(Chat.revision.desc()))
        if other is not chat
        and other.id not in later
        and (chat.family is None or other.family != chat.family)
        and ours.has_cast_of(Players.of(other))
    ]
    # An old chat that has only been opened was changed recently too.
    played = {other: Players.of(other).last_played or 0 for other in found}
    recently = max(played.values(), default=0) - _CLOCKS_DIFFER_BY
    return sorted(found, key=lambda other: -min(played[other] or recently, recently))


def continue_latest(tx: Tx, chat: Chat, last_sent: float | None) -> None:
    """Let a new chat continue the latest story of its cards and persona. An old chat never continues a newer one."""
    ours = Players.of(chat)
    kept = KEPT_CHOICES.find(tx, ours.cast_key)
    earlier = [
        (other, theirs)
        for other in could_continue(tx, chat)
        if other.id < chat.id
        and not ((theirs := Players.of(other)).began and last_sent and theirs.began > last_sent + _CLOCKS_DIFFER_BY)
    ]
    fitting = [other for other, theirs in earlier if _persona_fits(tx, ours, other, theirs)]
    if kept:
        fitting = (fitting or [other for other, _ in earlier]) if kept.new_chats == "continue" else []
    chat.continues_id = _end_of_story(fitting[0], fitting).id if fitting else None


def _persona_fits(tx: Tx, ours: Players, other: Chat, theirs: Players) -> bool:
    """A chat that was left at its greeting has the persona of the story that it continues."""
    while not theirs.persona and other.continues_id:
        other = tx.session.get_one(Chat, other.continues_id)
        theirs = Players.of(other)
    return ours.has_persona_of(theirs)


def _end_of_story(chat: Chat, chats: list[Chat]) -> Chat:
    """Follow a story to its last chat. An edit in an earlier chat does not make that the story's present."""
    while later := next((other for other in chats if other.continues_id == chat.id), None):
        chat = later
    return chat


def close_gap(tx: Tx, chat: Chat) -> None:
    """Before a chat is deleted, join the chats before and after it."""
    for later in tx.all(select(Chat).filter_by(continues_id=chat.id)):
        later.continues_id = chat.continues_id
        later.also_continues = list(dict.fromkeys([*chat.also_continues, *later.also_continues]))


def rename_card(tx: Tx, old_key: str, new_key: str) -> None:
    for id_, stored in tx.session.execute(select(Chat.id, Chat.players).filter_by(workspace_id=tx.workspace.id)).all():
        before = Players.model_validate(stored or {})
        if old_key in before.cards:
            after = before.model_copy(update={"cards": sorted({*before.cards, new_key} - {old_key})})
            tx.session.execute(update(Chat).filter_by(id=id_).values(players=after.model_dump()))
            if after.cast_key != before.cast_key and (kept := KEPT_CHOICES.find(tx, before.cast_key)):
                KEPT_CHOICES.put(tx, after.cast_key, kept)
