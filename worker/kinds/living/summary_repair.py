"""Repairing the rolling summary after an edit far back, by reading only the messages around the edit."""

from dataclasses import dataclass

from lorewright.chats import chats, latest
from lorewright.chats.messages import Message
from lorewright.chats.sources import MessageHashes
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.living.facts import Fact, flawed_versions
from lorewright.ranges import Span, spans_of

_MESSAGES_AROUND = 6


@dataclass(frozen=True)
class SummaryRepair:
    stretches: list[list[Message]]
    """The story around each edited or deleted message, as it now stands."""
    edited: set[int]
    """The ids of the messages that were reworded."""
    versions: list[str]
    """The versions of the summary that read those messages."""
    read: MessageHashes
    """All that those versions read, as it now stands. The repaired version takes over these sources."""

    @classmethod
    def of(cls, tx: Tx, chat: Chat, summary: Fact, reach: int) -> "SummaryRepair | None":
        """Return `None` if a whole version has gone, since its part of the summary cannot be told from the rest."""
        links = flawed_versions(summary.evidence)
        flawed = {each.version.link: each for each in summary.evidence if each.version and each.version.link in links}
        if not links or flawed.keys() != links:
            return None
        was = {id_: hash_ for each in flawed.values() for id_, hash_ in each.read.items() if hash_}
        now = chats.current_hashes(tx, chat, was)
        edited = {id_ for id_, hash_ in now.items() if hash_ != was[id_]}
        deleted = spans_of(was.keys() - now.keys())
        places = [
            *chats.positions(tx, chat, edited).values(),
            *(latest.position_at(tx, chat, d.start) for d in deleted),
        ]
        near = {at for place in places for at in range(place - _MESSAGES_AROUND, place + _MESSAGES_AROUND + 1)}
        spans = spans_of(at for at in near if 0 <= at <= reach)
        stretches = [story for span in spans if (story := [m for m in chats.messages(tx, chat, span) if m.readable])]
        return cls(stretches, edited, sorted(flawed), now) if stretches else None

    @property
    def messages(self) -> list[Message]:
        return [message for stretch in self.stretches for message in stretch]

    @property
    def span(self) -> Span:
        return Span(self.stretches[0][0].position, self.stretches[-1][-1].position)

    @property
    def text(self) -> str:
        turns = (
            "\n\n".join(f"{'(Rewritten) ' if m.id in self.edited else ''}{m.speaker}: {m.text}" for m in stretch)
            for stretch in self.stretches
        )
        return "\n\n(Later.)\n\n".join(turns)
