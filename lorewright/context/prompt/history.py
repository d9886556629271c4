"""Which messages the role-play prompt holds, according to the request."""

from dataclasses import dataclass

from sqlalchemy import func, select

from lorewright.chats import chats, message_feed
from lorewright.chats.messages import Message
from lorewright.context.view import SearchableChat
from lorewright.db.tables import StoredMessage
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.living.folds import fold_lookup
from lorewright.living.folds.layout import Fold
from lorewright.ranges import Span

_LONGEST_PROMPT = 1000
_COMMENTS = select(func.count()).where(chats.WITHIN, StoredMessage.hidden, ~StoredMessage.is_story)


@dataclass
class History:
    view: SearchableChat
    visible_from: int | None

    @cached_property
    def folds(self) -> list[Fold]:
        return fold_lookup.in_use(self.view.tx, self.view.chat, self.view.known)

    @cached_property
    def ids(self) -> set[int]:
        """The ids of the messages that are in the prompt. None are known to be if the request does not say."""
        folded = [fold.span for fold in self.folds if fold.span.end >= self._span.start]
        return {id_ for id_, at in self._shown.items() if not any(span.start <= at <= span.end for span in folded)}

    @cached_property
    def start(self) -> list[int] | None:
        """A value that changes when messages leave the prompt, which breaks a provider's cache in any case."""
        if self.visible_from is None:
            return None
        span, tx = self._span, self.view.tx
        never_sent = tx.scalar(_COMMENTS, **chats.bounds(self.view.chat, span)) or 0
        return [self.visible_from, span.end - span.start + 1 - len(self.ids) - never_sent]

    def recent(self, count: int) -> list[Message]:
        """The messages of the current turn, without a reply that is being regenerated."""
        end = self.view.chat.message_count - 1 - self.view.swiping
        latest = chats.messages(self.view.tx, self.view.chat, Span(end - 2 * count, end))
        return [message for message in latest if message.readable][-count:]

    def holds_the_sources_of(self, fact: Fact) -> bool:
        """A fact that the user has corrected says more than its messages do."""
        if self.ids.isdisjoint(fact.first.read):
            return False
        chat_id = self.view.chat.id
        return all(e.chat_id == chat_id and e.read and e.read.keys() <= self.ids for e in fact.evidence)

    def holds_none_of(self, fact: Fact) -> bool:
        return bool(fact.first.read) and self.ids.isdisjoint(fact.message_ids(self.view.chat.id))

    @property
    def _span(self) -> Span:
        end = self.view.chat.message_count - 1
        return Span(min(max(self.visible_from or 0, end - _LONGEST_PROMPT), end + 1), end)

    @cached_property
    def _shown(self) -> dict[int, int]:
        return {} if self.visible_from is None else message_feed.shown(self.view.tx, self.view.chat, self._span)
