"""What extraction keeps from one passage of a chat to the next, so that a passage costs the same in a long chat."""

from dataclasses import replace

from lorewright.chats.sources import Support
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.derived.changes import changed_keys
from lorewright.living.entities import EntityRegistry
from lorewright.living.extraction.statement_index import StatementIndex
from lorewright.living.extraction.texts import TextTable
from lorewright.living.facts import Revision

_BYTES_A_ROW = 120
_BYTES_A_FACT_THEN = 400


class ExtractionIndexes:
    """One extraction at a time may use these, from its `follow` until its writes are planned."""

    def __init__(self) -> None:
        self.known = ChatMemory(0)
        self.known_then = self.known
        """The memory as it stood at the end of the passage."""
        self.registry, self.texts = EntityRegistry(self.known), TextTable()
        self.statements = self.statements_then = StatementIndex(self.texts)
        self.is_whole = True
        """False if `follow` was interrupted."""
        self._end = -1

    @property
    def bytes(self) -> int:
        then = 0 if self.known_then is self.known else _BYTES_A_FACT_THEN * len(self.known_then.histories)
        return self.texts.bytes + _BYTES_A_ROW * len(self.statements.facts) + then

    def follow(self, known: ChatMemory, end: int) -> None:
        """`end` is the id of the passage's last message."""
        then, self.is_whole = self._as_it_stood(known, end), False
        self.known, self.known_then, self._end = known, then, end
        self.registry.follow(known)
        self.statements.follow(known)
        if then is known:
            self.statements_then = self.statements
        else:
            if self.statements_then is self.statements:
                self.statements_then = StatementIndex(self.texts)
            self.statements_then.follow(then)
        self.is_whole = True

    def _as_it_stood(self, known: ChatMemory, end: int) -> ChatMemory:
        def is_later(each: Revision) -> bool:
            is_placed_later = each.chat_id == known.chat_id and each.last_source_id > end
            return is_placed_later and bool(each.read or each.patch.get("merges"))

        if not any(map(is_later, known.by_source.placed(end))):
            return known
        if self.known_then is self.known or known.origin is not self.known.origin or end < self._end:
            return known.without(filter(is_later, known.by_source.placed(end)))
        revisions = (*known.by_source.since(self.known.by_source), *known.by_source.placed(self._end, end))
        readings = known.readings.every
        return self.known_then.with_revisions(
            [replace(each, support=Support.GONE) if is_later(each) else each for each in revisions],
            [readings[id_] for id_ in changed_keys(self.known.readings.every, readings)],
        )
