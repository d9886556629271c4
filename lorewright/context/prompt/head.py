"""The head: what memory says above the chat history. It is kept word for word, so that a provider can reuse it.

It is written again when messages leave the prompt, or when something in it must go at once.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats import chats
from lorewright.context.blocks import BlockName
from lorewright.context.prompt.packing import Candidate, RetoldEntry, cost_of
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, PromptHead
from lorewright.jsontext import digest
from lorewright.living.facts import Fact
from lorewright.living.tiers.base import Shape

HeadChange = Literal["first", "history", "settings", "edited", "secret", "ended", "wish", "caught_up"]
CHANGES: dict[HeadChange, str] = {
    "first": "It was written for the first time.",
    "history": "Messages left the prompt or came back, which changes its beginning in any case.",
    "settings": "The settings, the budget or the story that the chat continues changed.",
    "edited": "Something in it was edited, deleted or swiped away.",
    "secret": "Something in it turned out to be a secret.",
    "ended": "A fact in it stopped being true.",
    "wish": "You asked something of the story.",
    "caught_up": "Much was learnt from messages that are no longer in the prompt.",
}


class HeadItem(BaseModel, frozen=True):
    text: str
    reason: str
    order: tuple[int, ...]
    fact: str | None = None
    revision: int = 0
    """The fact's last revision when the head was written."""
    told: str = ""
    """A digest of the fact as it would have been told then, before any cut."""
    position: int | None = None
    entry: RetoldEntry | None = None

    @classmethod
    def of(cls, item: Candidate, view: SpeakerView) -> "HeadItem":
        head_item = cls(text=item.text, reason=item.reason, order=item.order, position=item.position, entry=item.entry)
        if fact := item.fact:
            return head_item.model_copy(update={"fact": fact.id, "revision": fact.last.id, "told": _told(view, fact)})
        return head_item

    def candidate(self, facts: Mapping[str, Fact]) -> Candidate:
        fact = facts[self.fact] if self.fact else None
        return Candidate(self.text, cost_of(self.text), self.reason, self.order, fact, self.position, entry=self.entry)


class Head(BaseModel, frozen=True):
    start: list[int] | None
    """See `History.start`."""
    settings: str
    """A digest of the choices that shaped it."""
    written_at: float
    changed_at: float
    """When it was written or last lost an item."""
    blocks: dict[BlockName, list[HeadItem]]

    def items(self) -> Iterator[HeadItem]:
        return (item for items in self.blocks.values() for item in items)


@dataclass(frozen=True)
class HeadCheck:
    """Whether a stored head may be told again."""

    tx: Tx
    view: SpeakerView

    def checked(self, head: Head) -> tuple[Head | None, HeadChange | None]:
        """Return the head, or `None` if it must be written again, with the reason for any change.

        A fact that has ended is only taken out. Its successor stays in the tail, since it is likely to change again.
        """
        if self._has_a_changed_entry([item.entry for item in head.items() if item.entry]):
            return None, "edited"
        verdicts = {item: change for item in head.items() if (change := self._change_in(item))}
        if not verdicts:
            return head, None
        if reason := next((change for change in verdicts.values() if change != "ended"), None):
            return None, reason
        kept = {name: [item for item in items if item not in verdicts] for name, items in head.blocks.items()}
        return head.model_copy(update={"blocks": kept, "changed_at": self.tx.now}), "ended"

    def _change_in(self, item: HeadItem) -> HeadChange | None:
        view = self.view
        if item.fact is None:
            return None if view.prose_without_secrets(item.text) == item.text else "secret"
        fact = view.known.facts.get(item.fact)
        ids = [each.id for each in fact.evidence] if fact else []
        if fact is None or fact.status == "deleted" or item.revision not in ids:
            return "edited"
        since = fact.evidence[ids.index(item.revision) + 1 :]
        if any(each.job_id is None for each in since):
            return "edited"
        objection = view.tell(fact).objection
        if objection == "not_known":
            return "secret"
        if objection or not fact.is_current or not is_shared(view, fact):
            return "ended"
        if _told(view, fact) == item.told:
            return None
        # A newer version of a text waits for the next head, unless it is there to correct this one.
        is_extended = (
            since and fact.tier.shape is Shape.OTHER and not any(e.version and e.version.repairs for e in since)
        )
        return None if is_extended and not fact.stale and view.may_repeat(fact, item.text) else "edited"

    def _has_a_changed_entry(self, told: Sequence[RetoldEntry]) -> bool:
        found = self.tx.all(select(Entry).where(Entry.id.in_([each.id for each in told]))) if told else []
        return {(each.id, each.hash) for each in told} != {
            (entry.id, entry.hash) for entry in found if is_in_use(entry)
        }


def is_shared(view: SpeakerView, fact: Fact) -> bool:
    """Whether all members are told the fact in the same words, so that they can share a head that holds it."""
    content = fact.content
    differs = content.witnesses or content.forgotten_by or fact.id in view.known.ended_for
    return not (differs and view.audience.stores.is_group)


def _told(view: SpeakerView, fact: Fact) -> str:
    return digest(view.tell(fact).text)


# A turn does not wait for its head to be stored, so the process keeps the newest one for the next turn.
_NEWEST = Derived[list[Head]](lambda heads: 300 * sum(len(list(head.items())) for head in heads))


def last_of(tx: Tx, chat: Chat) -> Head | None:
    row = tx.row(PromptHead, chat_id=chat.id)
    heads = [*(CHAT_CACHE.peek(chat.key, _NEWEST) or ()), *([Head.model_validate(row.data)] if row else ())]
    return max(heads, key=lambda head: head.changed_at, default=None)


def keep(chat_key: str, head: Head) -> None:
    CHAT_CACHE.get(chat_key, _NEWEST, None, lambda _: [])[:] = [head]


def save(tx: Tx, chat_key: str, head: Head) -> None:
    if chat := chats.with_key(tx, chat_key):
        tx.session.merge(PromptHead(chat_id=chat.id, data=head.model_dump()))
