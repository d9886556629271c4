"""Renaming a card, a group or a name in the story, without losing what is remembered under the old name."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from lorewright.books.cast.members import without_extension
from lorewright.chats import chats
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.jsontext import JsonObject, merge_patch, object_at
from lorewright.library.chat_settings import settings_as, settings_of
from lorewright.library.settings import CastChoices
from lorewright.living import fact_counter, loading, versions
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.content import Content
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import Store
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.folds import FOLDS
from lorewright.living.versions import fold_version
from lorewright.text.strings import replace_names_in

_FIELDS_WITH_NAMES = ("text", "resolution", "subject", "target", "entities", "aliases", "fields", "secret_to")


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
            renamed["secret_to"] = list(dict.fromkeys(map(self._name, patch["secret_to"])))
        for keys in patch.keys() & {"witnesses", "forgotten_by"}:
            renamed[keys] = [self.owner(key) for key in patch[keys] or ()]
        return patch | renamed

    def _name(self, name: str) -> str:
        return self.new.name if name.casefold() in self.old_names else name


@dataclass(frozen=True)
class _NameChange:
    new_names: Mapping[str, str]

    def owner(self, key: str) -> str:
        return key

    def patch(self, tier: Tier, patch: JsonObject) -> JsonObject:
        texts = {field: value for field, value in patch.items() if field in _FIELDS_WITH_NAMES}
        renamed: JsonObject = replace_names_in(texts, self.new_names)
        if triggers := patch.get("triggers"):  # these may have been stored in lower case
            lower = {old.lower(): new.lower() for old, new in self.new_names.items()}
            renamed["triggers"] = replace_names_in(triggers, lower | dict(self.new_names))
        return patch | renamed


class FormerNames:
    """Gives a fact that was extracted before a rename the names that the stored facts have taken since."""

    def __init__(self, chat: Chat, cast: CastChoices) -> None:
        in_use = {chat.user_name, *(card.name for card in cast.cards), *(role.name for role in cast.narrator.members)}
        names = {old: new for old, new in cast.former_names.items() if old not in in_use}
        avatars = cast.former_avatars.keys() - {card.avatar for card in cast.cards}
        keys = {without_extension(old): without_extension(cast.former_avatars[old]) for old in sorted(avatars)}
        keys = keys if cast.cards else names | keys  # without a card, a speaker's name is the key
        self._renamings = [
            *(_Renaming(old, frozenset(), Store(new, "")) for old, new in keys.items()),
            *(_Renaming("", frozenset({old.casefold()}), Store("", new)) for old, new in names.items()),
        ]

    def follow(self, tier: Tier, owner: str, fact: str, patch: JsonObject) -> tuple[str, str, JsonObject]:
        """Return the owner, the fact's id and the patch to write."""
        is_named = bool(self._renamings) and tier.one_per_name and fact == _id(tier, owner, patch)
        for renaming in self._renamings:
            owner, patch = renaming.owner(owner), renaming.patch(tier, patch)
        return owner, _id(tier, owner, patch) if is_named else fact, patch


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


def rename_group_store(tx: Tx, chat_ids: set[int], old: str, new: str) -> None:
    old_key = Store.of_group(old).key
    rows = tx.all(select(FactRevision).filter_by(owner=old_key).where(FactRevision.chat_id.in_(chat_ids)))
    _rewrite(tx, rows, _Renaming(old_key, frozenset(), Store.of_group(new)))


def move_chats_share(tx: Tx, chat: Chat, old: Store, new: Store) -> None:
    """For a speaker who is known only by name: move what this chat has added to their store.

    What belongs to no chat moves with the last chat that had the old name.
    """
    concerned: ColumnElement[bool] = FactRevision.chat_id == chat.id
    if not any(other.character_name == old.name for other in chats.every(tx) if other is not chat):
        concerned |= FactRevision.chat_id.is_(None) & (FactRevision.owner == old.key)
    rows = tx.all(select(FactRevision).filter_by(workspace_id=tx.workspace.id).where(concerned))
    _rewrite(tx, rows, _Renaming(old.key, frozenset({old.name.casefold()}), new))


def rename_in_facts(tx: Tx, chat: Chat, new_names: Mapping[str, str]) -> None:
    """Replace names in what this chat has taught and in what the user wrote for its characters."""
    settings = settings_as(LivingSettings, tx, chat)
    stores = loading.stores_of(tx, chat, settings)
    concerned = (FactRevision.chat_id == chat.id) | (
        FactRevision.chat_id.is_(None) & FactRevision.owner.in_(stores.keys)
    )
    rows = tx.all(select(FactRevision).filter_by(workspace_id=tx.workspace.id).where(concerned))
    before = _text_digests(loading.memory_of(tx, chat, settings, stores))
    _rewrite(tx, rows, _NameChange(new_names))
    after = _text_digests(loading.memory_of(tx, chat, settings, stores))
    # A canon and an outer fold record the texts that they were made from. Those still say the same.
    new_digests = {digest: after[key] for key, digest in before.items() if after.get(key, digest) != digest}
    for row in rows if new_digests else ():
        if parts := object_at(row.patch, "extra").get("parts"):
            row.patch = merge_patch(row.patch, {"extra": {"parts": [new_digests.get(part, part) for part in parts]}})
        if row.tier == CANON.name and row.version:
            row.version.sources = {id_: new_digests.get(mark, mark) for id_, mark in row.version.sources.items()}
    fact_counter.tick(tx, erasing=True)


def _text_digests(known: ChatMemory) -> dict[tuple[str, str], str]:
    marks = {("mark", id_): mark for id_, mark in versions.marks_of(known.facts.values()).items()}
    return marks | {("fold", fold.id): fold_version(fold) for fold in known.of(FOLDS)}


def _rewrite(tx: Tx, rows: list[FactRevision], renaming: _Renaming | _NameChange) -> None:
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


def rename_player(tx: Tx, chat: Chat, old: str, new: str) -> None:
    """The player's secrets and knowledge must stay theirs, even if the sentences keep the old name."""
    rows = tx.all(select(FactRevision).filter_by(chat_id=chat.id))
    _rewrite(tx, rows, _Renaming("", frozenset({old.casefold()}), Store("", new)))
