"""Writing to living memory. Nothing is overwritten: every change is one more revision."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import func, select

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.jsontext import JsonObject
from lorewright.living import fact_counter
from lorewright.living.content import Content
from lorewright.living.facts import Fact, MessageHashes, Support, Verb
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.readings import READINGS


@dataclass
class FactWriter:
    tx: Tx
    chat: Chat
    job_id: str | None = None
    """`None` if the user is writing."""
    _ranks: dict[int, int] = field(default_factory=dict)

    def tell(
        self,
        tier: Tier,
        content: Content,
        read: MessageHashes | None = None,
        *,
        owner: str = "",
        fact_id: str | None = None,
    ) -> str:
        """Add a fact, or add to one. It lasts as long as the messages in `read` stay as they are."""
        fact_id = fact_id or tier.id_for(owner, content)
        self.write(Verb.TELL, tier, owner, fact_id, content.model_dump(mode="json", exclude_unset=True), read)
        return fact_id

    def amend(self, fact: Fact, patch: JsonObject, read: MessageHashes | None = None) -> None:
        """Change a fact's content by a JSON merge patch, which the caller has checked."""
        self._revise(Verb.AMEND, fact, patch, read)

    def delete(self, fact: Fact) -> None:
        self._revise(Verb.DELETE, fact, {}, None)

    def note_reading(self, read: MessageHashes, tiers: Iterable[Tier], **notes: object) -> None:
        """Record a reading. `ReadLog` uses `partial`, `fresh_start` and `memorized`; extraction uses `consolidated`."""
        extra = {"tiers": sorted(tier.name for tier in tiers)} | {name: note for name, note in notes.items() if note}
        self.tell(READINGS, Content(extra=extra), read)

    def write(
        self, verb: Verb, tier: Tier, owner: str, fact_id: str, patch: JsonObject, read: MessageHashes | None = None
    ) -> None:
        read = read or {}
        self._add(verb, tier, owner, fact_id, patch, read, max(read, default=self.chat.next_message_id - 1))

    def _revise(self, verb: Verb, fact: Fact, patch: JsonObject, read: MessageHashes | None) -> None:
        """Place a correction with its fact, so that a branch gets both or neither and later facts build on it."""
        if read or fact.owner:
            self.write(verb, fact.tier, fact.owner, fact.id, patch, read)
        else:
            self._add(verb, fact.tier, "", fact.id, patch, {}, fact.last.last_source_id)

    def _add(
        self,
        verb: Verb,
        tier: Tier,
        owner: str,
        fact_id: str,
        patch: JsonObject,
        read: MessageHashes,
        last_source_id: int,
    ) -> None:
        changed, rank = fact_counter.tick(self.tx), self._rank(last_source_id)
        if read and owner:
            self.chat.remembered_at = changed
        self.tx.session.add(
            FactRevision(
                workspace_id=self.tx.workspace.id,
                fact=fact_id,
                tier=tier.name,
                owner=owner,
                chat_id=None if owner and self.job_id is None and not read else self.chat.id,
                job_id=self.job_id,
                verb=verb,
                support=Support.WHOLE,
                rank=rank,
                last_source_id=last_source_id,
                first_source_id=min(read, default=None),
                changed=changed,
                created_at=self.tx.now,
                read={str(id_): hash_ for id_, hash_ in read.items()},
                patch=patch,
            )
        )

    def _rank(self, last_source_id: int) -> int:
        """Return a new rank, or for an older passage the rank of the first revision from later messages."""
        if last_source_id not in self._ranks:
            later = select(func.min(FactRevision.rank)).filter_by(chat_id=self.chat.id)
            self._ranks[last_source_id] = self.tx.one(
                later.where(FactRevision.last_source_id > last_source_id)
            ) or fact_counter.tick(self.tx)
        return self._ranks[last_source_id]
