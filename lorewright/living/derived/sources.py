"""A chat's revisions, filed by the messages that they come from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field

from lorewright.living.derived.changes import changed_keys
from lorewright.living.facts import Revision

_MESSAGES_A_BLOCK = 64
_OTHER_CHATS = -2


@dataclass(frozen=True)
class RevisionsBySource:
    blocks: Mapping[int, Mapping[int, Revision]] = field(default_factory=dict)
    """The revisions by id, for each block of message ids that they read or are placed in."""

    def updated(self, chat_id: int, revisions: Iterable[Revision]) -> "RevisionsBySource":
        added = defaultdict[int, dict[int, Revision]](dict)
        for each in revisions:
            for block in _blocks([each.last_source_id, *each.read]) if each.chat_id == chat_id else [_OTHER_CHATS]:
                added[block][each.id] = each
        return RevisionsBySource({**self.blocks, **{n: {**self.blocks.get(n, {}), **new} for n, new in added.items()}})

    def reading(self, message_ids: Set[int]) -> list[Revision]:
        """Return the chat's own revisions that read one of these messages, oldest first."""
        near = {id_: each for block in _blocks(message_ids) for id_, each in self.blocks.get(block, {}).items()}
        return [near[id_] for id_ in sorted(near) if not message_ids.isdisjoint(near[id_].read)]

    def placed(self, after: int, through: int | None = None) -> Iterator[Revision]:
        """Yield the chat's own revisions whose `last_source_id` lies in this range."""
        through = (max(self.blocks, default=0) + 1) * _MESSAGES_A_BLOCK if through is None else through
        for block in range(after // _MESSAGES_A_BLOCK, through // _MESSAGES_A_BLOCK + 1):
            for each in self.blocks.get(block, {}).values():
                if after < each.last_source_id <= through and each.last_source_id // _MESSAGES_A_BLOCK == block:
                    yield each

    def since(self, earlier: "RevisionsBySource") -> Iterator[Revision]:
        """Yield the revisions of any chat that were added or changed since. One may come more than once."""
        for block in changed_keys(earlier.blocks, self.blocks):
            revisions = self.blocks[block]
            yield from (revisions[id_] for id_ in changed_keys(earlier.blocks.get(block, {}), revisions))


def _blocks(message_ids: Iterable[int]) -> set[int]:
    return {id_ // _MESSAGES_A_BLOCK for id_ in message_ids}
