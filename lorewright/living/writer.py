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
    """Nothing if the user is writing."""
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
        """`patch` is a JSON merge patch of its content, which the caller has checked."""
        self._revise(Verb.AMEND, fact, patch, read)

    def delete(self, fact: Fact) -> None:
        self._revise(Verb.DELETE, fact, {}, None)

    def note_reading(self, read: MessageHashes, tiers: Iterable[Tier], **notes: object) -> None:
        """`Readings` knows the notes `partial`, `fresh_start` and `memorized`, and `Briefing` knows `consolidated`."""
        extra = {"tiers": sorted(tier.name for tier in tiers)} | {name: note for name, note in notes.items() if note}
        self.tell(READINGS, Content(extra=extra), read)

    def write(
        self, verb: Verb, tier: Tier, owner: str, fact_id: str, patch: JsonObject, read: MessageHashes | None = None
    ) -> None:
        read = read or {}
        self._add(verb, tier, owner, fact_id, patch, read, max(read, default=self.chat.next_message_id - 1))

    def _revise(self, verb: Verb, fact: Fact, patch: JsonObject, read: MessageHashes | None) -> None:
        """A correction belongs with what it corrects: a branch gets both or neither, and later story builds on it."""
        if read or fact.owner:
            self.write(verb, fact.tier, fact.owner, fact.id, patch, read)
        else:
            self._add(verb, fact.tier, "", fact.id, patch, {}, fact.last.moment)

    def _add(
        self, verb: Verb, tier: Tier, owner: str, fact_id: str, patch: JsonObject, read: MessageHashes, moment: int
    ) -> None:
        changed, rank = fact_counter.tick(self.tx), self._rank(moment)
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
                moment=moment,
                earliest=min(read, default=None),
                changed=changed,
                created_at=self.tx.now,
                read={str(id_): hash_ for id_, hash_ in read.items()},
                patch=patch,
            )
        )

    def _rank(self, moment: int) -> int:
        """Now; or, for a passage that the story has moved on from, the rank of what was learnt next."""
        if moment not in self._ranks:
            later = select(func.min(FactRevision.rank)).filter_by(chat_id=self.chat.id)
            self._ranks[moment] = self.tx.one(later.where(FactRevision.moment > moment)) or fact_counter.tick(self.tx)
        return self._ranks[moment]
