"""Renaming a card or group. It keeps its store, and a card's secrets, knowledge and relationships follow it."""

from dataclasses import dataclass

from sqlalchemy import select

from lorewright.books.cast.members import without_extension
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import FactRevision
from lorewright.jsontext import JsonObject
from lorewright.library.chat_settings import settings_of
from lorewright.living import fact_counter, loading
from lorewright.living.content import Content
from lorewright.living.stores import Store
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.entities import ENTITIES


@dataclass(frozen=True)
class _Renaming:
    old_key: str
    old_names: frozenset[str]
    new: Store

    def owner(self, key: str) -> str:
        return self.new.key if key == self.old_key else key

    def patch(self, tier: Tier, patch: JsonObject) -> JsonObject:
        """Rename the subject, the target and who knows a secret. Sentences and entities are not changed."""
        if tier is ENTITIES:
            return patch
        renamed: JsonObject = {field: self._name(patch[field]) for field in ("subject", "target") if patch.get(field)}
        if patch.get("secret_to"):
            renamed["secret_to"] = [self._name(name) for name in patch["secret_to"]]
        return patch | renamed

    def _name(self, name: str) -> str:
        return self.new.name if name.casefold() in self.old_names else name


def rename_store(tx: Tx, old_avatar: str, new: Store) -> None:
    """Move a card's store, keeping what the new key holds. Call this while the chats still list the old card."""
    old_key = without_extension(old_avatar)
    if not old_key or not new.key:
        return
    chat_ids, owners, members = set[int](), {old_key}, set[Store]()
    for chat in chats.every(tx):
        settings = settings_of(tx, chat)
        if any(card.avatar == old_avatar for card in settings.cast.cards):
            stores = loading.stores_of(tx, chat, settings)
            chat_ids.add(chat.id)
            owners |= stores.keys
            members.update(stores.members)
    names = {old_key.casefold(), *(member.name.casefold() for member in members if member.key == old_key)}
    namesakes = {member.name.casefold() for member in members if member.key not in (old_key, new.key)}
    concerned = FactRevision.owner.in_(owners) | FactRevision.chat_id.in_(chat_ids)
    rows = tx.session.scalars(select(FactRevision).filter_by(workspace_id=tx.workspace.id).where(concerned))
    _rewrite(tx, list(rows), _Renaming(old_key, frozenset(names - namesakes), new))


def rename_group_store(tx: Tx, old: str, new: str) -> None:
    old_key = Store.of_group(old).key
    rows = tx.all(select(FactRevision).filter_by(workspace_id=tx.workspace.id, owner=old_key))
    _rewrite(tx, rows, _Renaming(old_key, frozenset(), Store.of_group(new)))


def _rewrite(tx: Tx, rows: list[FactRevision], renaming: _Renaming) -> None:
    new_ids = {}
    for row in rows:
        tier = TIERS[row.tier]
        owner, patch = renaming.owner(row.owner), renaming.patch(tier, row.patch)
        if tier.one_per_name and row.fact == _id(tier, row.owner, row.patch):
            new_ids[row.fact] = _id(tier, owner, patch)
        row.owner, row.patch = owner, patch
    for row in rows:
        row.fact = new_ids.get(row.fact, row.fact)
    if rows:
        fact_counter.tick(tx, erasing=True)


def _id(tier: Tier, owner: str, patch: JsonObject) -> str:
    return tier.id_for(owner, Content(subject=patch.get("subject") or "", target=patch.get("target") or ""))
