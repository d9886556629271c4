"""Writing to living memory. Nothing is overwritten: every change is one more revision."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import func, select

from lorewright.chats.sources import MessageHashes, Support
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision, StoredReading, TextVersion
from lorewright.jsontext import JsonObject
from lorewright.living import fact_counter
from lorewright.living.content import Content
from lorewright.living.facts import Fact, Verb, VersionBasis
from lorewright.living.tiers.base import Tier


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
        version: VersionBasis | None = None,
        for_card: bool = False,
    ) -> str:
        """Add a fact, or add to one. It lasts as long as the messages in `read` stay as they are.

        With `for_card` it belongs to no chat, and holds in all the stories of the card `owner`.
        """
        fact_id, patch = fact_id or tier.id_for(owner, content), content.model_dump(mode="json", exclude_unset=True)
        row = self.write(Verb.TELL, tier, owner, fact_id, patch, read, version)
        if for_card:
            row.chat_id, row.rank = None, row.changed
        return fact_id

    def amend(self, fact: Fact, patch: JsonObject) -> None:
        """Change a fact's content by a JSON merge patch, which the caller has checked."""
        self._revise(Verb.AMEND, fact, patch)

    def delete(self, fact: Fact) -> None:
        self._revise(Verb.DELETE, fact, {})

    def write(
        self,
        verb: Verb,
        tier: Tier,
        owner: str,
        fact_id: str,
        patch: JsonObject,
        read: MessageHashes | None = None,
        version: VersionBasis | None = None,
    ) -> FactRevision:
        row = FactRevision(**self._sourced(read or {}), verb=verb, tier=tier.name, owner=owner, fact=fact_id)
        row.patch, row.version = patch, TextVersion(**asdict(version)) if version else None
        if read and owner:
            self.chat.remembered_at = row.changed
        self.tx.session.add(row)
        return row

    def note_reading(
        self,
        read: MessageHashes,
        tiers: Iterable[Tier],
        *,
        reviewed: Iterable[str] = (),
        partial: bool = False,
        fresh_start: bool = False,
        memorized: bool = False,
    ) -> None:
        row = StoredReading(**self._sourced(read), partial=partial, fresh_start=fresh_start, memorized=memorized)
        row.tiers, row.reviewed = sorted(tier.name for tier in tiers), list(reviewed)
        self.tx.session.add(row)

    def _revise(self, verb: Verb, fact: Fact, patch: JsonObject) -> None:
        """Place a correction with its fact, so that a branch gets both or neither and later facts build on it.

        A correction of an earlier chat's fact stands at this chat's beginning, and leaves the earlier chat as it is.
        """
        place = fact.last.last_source_id if fact.last.chat_id == self.chat.id else -1
        row = FactRevision(**self._sourced({}, place), verb=verb, tier=fact.tier.name, owner=fact.owner)
        row.fact, row.patch = fact.id, patch
        if all(each.chat_id is None or each.verb is Verb.CONFIRM for each in fact.evidence) and not fact.first.chat_id:
            row.chat_id, row.rank = None, row.changed
        self.tx.session.add(row)

    def _sourced(self, read: MessageHashes, place: int | None = None) -> dict[str, Any]:
        last_source_id = max(read, default=self.chat.next_message_id - 1) if place is None else place
        return {
            "workspace_id": self.tx.workspace.id,
            "chat_id": self.chat.id,
            "job_id": self.job_id,
            "support": Support.WHOLE,
            "changed": fact_counter.tick(self.tx),
            "rank": self._rank(last_source_id),
            "last_source_id": last_source_id,
            "first_source_id": min(read, default=None),
            "created_at": self.tx.now,
            "read": {str(id_): hash_ for id_, hash_ in read.items()},
        }

    def _rank(self, last_source_id: int) -> int:
        """Return a new rank, or for an older passage the rank of the first revision from later messages."""
        if last_source_id not in self._ranks:
            later = select(func.min(FactRevision.rank)).filter_by(chat_id=self.chat.id)
            self._ranks[last_source_id] = self.tx.one(
                later.where(FactRevision.last_source_id > last_source_id)
            ) or fact_counter.tick(self.tx)
        return self._ranks[last_source_id]
