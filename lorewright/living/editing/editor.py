"""A user's manual changes to living memory. Each change is a revision, so it can be undone."""

from dataclasses import dataclass
from typing import Literal

from lorewright.chats import chats
from lorewright.chats.sources import MessageHashes
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.errors import Conflict, FieldProblem, Invalid, NotFound
from lorewright.jsontext import JsonObject, merge_patch, patch_between
from lorewright.lazy import cached_property
from lorewright.living import cues, loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.content import Content
from lorewright.living.entities import Entity, EntityRegistry
from lorewright.living.facts import EVENT, MARKED_AT, Fact, Verb, replay
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Owner, Shape, Tier
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.writer import FactWriter
from lorewright.ranges import Span


@dataclass
class FactEditor(loading.ChatContext):
    """One chat's living memory, open for reading and for the user's changes."""

    tx: Tx
    chat: Chat

    @property
    def known(self) -> ChatMemory:
        self.tx.session.flush()
        return loading.memory_of(self.tx, self.chat, self.settings, self.stores)

    @cached_property
    def writer(self) -> FactWriter:
        return FactWriter(self.tx, self.chat)

    def owner_named(self, character: str | None) -> str | None:
        return None if character is None else self.stores.require(character).key

    def add(self, tier: Tier, data: JsonObject, character: str | None = None, sources: Span | None = None) -> str:
        if not tier.editable:
            raise Invalid("bad_fact", f"Nothing can be added to “{tier.label}” here.")
        defaults = ({"type": tier.default_type} if tier.types else {}) | tier.defaults
        if tier is PROFILES:
            defaults["subject"] = self.stores.chosen(character).name
        content = tier.checked(defaults | data)
        if tier.owner is Owner.EACH_MEMBER or (tier.owner is Owner.AUDIENCE and (character or "secret_to" not in data)):
            owner = self.stores.chosen(character).key
        else:
            owner = self.stores.owner_of(tier, content)
        if (existing := self.known.facts.get(tier.id_for(owner, content))) and existing.status != "deleted":
            return self.edit(existing, data)
        self._check_change(None, content)
        for_card = self._is_for_a_card(tier, owner, content) and not (
            sources or existing or self._replaces_the_storys(content)
        )
        return self.writer.tell(tier, content, self._read(sources), owner=owner, for_card=for_card)

    def edit(self, fact: Fact, patch: JsonObject) -> str:
        """Apply the patch and return the fact's id. An id that is based on a name changes with the name."""
        if not fact.tier.editable:
            raise Invalid("bad_fact", f"An item of “{fact.tier.label}” cannot be edited here.")
        content = fact.tier.checked(merge_patch(fact.content.model_dump(), patch))
        self._check_change(fact, content)
        if content.text != fact.content.text and fact.tier.shape is Shape.SENTENCES:
            content = cues.renewed(fact.tier, fact.content, content, EntityRegistry(self.known))
        owner = self.stores.owner_of(fact.tier, content) if content.subject != fact.content.subject else fact.owner
        renamed = fact.tier.one_per_name and fact.tier.id_for(fact.owner, content) != fact.id
        if renamed or owner != fact.owner:
            self.writer.delete(fact)
            for_card = fact.first.chat_id is None and self._is_for_a_card(fact.tier, owner, content)
            return self.writer.tell(fact.tier, content, owner=owner, for_card=for_card)
        if fact.status == "resolved" and not content.resolved and self._is_open_again(fact):
            self.writer.delete(fact)
        elif changes := patch_between(fact.content.model_dump(), content.model_dump()):
            is_typed_field = changes.keys() == {"fields"} and any(changes["fields"].values())
            if "secret_to" in changes:  # only a message after this one can tell the secret to others
                changes["extra"] = {MARKED_AT: self.chat.next_message_id - 1}
            if fact.tier.one_per_name and is_typed_field and fact.last.chat_id is not None:
                # TELL, not AMEND, so that the user's values stay when the card's source messages are gone.
                named = {"subject": content.subject, "target": content.target}
                self.writer.write(Verb.TELL, fact.tier, fact.owner, fact.id, named | changes)
            elif _is_an_event(fact.content, content) and fact.first.chat_id:
                self.writer.write(
                    Verb.AMEND,
                    fact.tier,
                    fact.owner,
                    fact.id,
                    changes | {"extra": changes.get("extra", {}) | {EVENT: True}},
                )
            else:
                self.writer.amend(fact, changes)
        return fact.id

    def restore(self, fact: Fact, revision: int | None = None) -> None:
        """Restore a deleted or retired fact. With `revision`, restore its content as of that revision."""
        known, content = self.known, fact.content
        if revision is not None:
            history = known.histories[fact.id]
            if revision not in history:
                raise NotFound("revision_not_found", f"This item has no revision {revision}.")
            then = replay(
                (each for each in history.values() if each.replay_order <= history[revision].replay_order), as_told=True
            )
            content = then.content if then else content
        content = content.model_copy(update={"ended": False})
        self.writer.amend(fact, patch_between(fact.content.model_dump(), content.model_dump()))
        for newer in known.facts.values():
            for link in ("replaces", "merges"):
                if fact.id in (older := getattr(newer.content, link)):
                    self.writer.amend(newer, {link: [id_ for id_ in older if id_ != fact.id]})
                    if newer.status == "deleted":  # the user's amendment would otherwise bring it back too
                        self.writer.delete(newer)

    def pin(self, fact: Fact, pinned: bool) -> None:
        """Pin or unpin. A pinned thread goes on in the story's later chats, and anything else is in every prompt."""
        if fact.tier.block is None or not fact.tier.editable:
            raise Invalid("not_an_arc", "This is never in a prompt by itself, so it cannot be pinned.")
        if fact.tier is ARCS and pinned != bool(fact.owner):
            patch = fact.content.as_patch() | ({} if pinned else {"pinned": False})
            self.writer.write(Verb.TELL, ARCS, self.stores.shared if pinned else "", fact.id, patch)
        elif pinned != fact.is_pinned:
            self.writer.amend(fact, {"pinned": pinned})

    def describe_entity(self, entity: Entity, patch: JsonObject) -> None:
        """Edit an entity. After a rename the old name is an alias, so that facts which use it still match."""
        old = Content(subject=entity.name, type=entity.type, aliases=entity.aliases)
        new = ENTITIES.checked(merge_patch(old.model_dump(), patch))
        if new.subject.casefold() != old.subject.casefold():
            if (other := EntityRegistry(self.known).find(new.subject)) and other.name != entity.name:
                raise Conflict("entity_exists", f"There is already an entity {other.name!r}.", "Merge the two.")
            new = new.model_copy(update={"aliases": [*new.aliases, old.subject]})
            self._delete_record(entity)
            if entity.state:
                self.edit(entity.state, {"subject": new.subject})
        self.writer.tell(ENTITIES, new, owner=self.stores.shared)

    def merge_entities(self, source: Entity, target: Entity, keep: Literal["source", "target"] | None) -> None:
        if source.name == target.name:
            raise Invalid("same_entity", f"{source.name!r} cannot be merged with itself.")
        if source.state and target.state and keep is None:
            message = f"{source.name} and {target.name} each have a state card."
            raise Conflict("two_state_cards", message, "Say which to keep.")
        self._delete_record(source)
        aliases = list(dict.fromkeys([*target.aliases, source.name, *source.aliases]))
        self.describe_entity(
            target, {"aliases": aliases, "type": source.type if target.type == "unknown" else target.type}
        )
        if source.state and target.state:
            self.writer.delete(target.state if keep == "source" else source.state)
        if source.state and (keep == "source" or not target.state):
            self.edit(source.state, {"subject": target.name})

    def delete_entity(self, entity: Entity) -> None:
        """Delete an entity and its state card. Its facts stay, without the mention."""
        for name in (entity.name, *entity.aliases):
            self._delete_record(entity if name == entity.name else Entity(name))
        if entity.state:
            self.writer.delete(entity.state)

    def _replaces_the_storys(self, content: Content) -> bool:
        return any(self.known.facts[id_].first.chat_id for id_ in (*content.replaces, *content.merges))

    def _is_for_a_card(self, tier: Tier, owner: str, content: Content) -> bool:
        """Whether a typed item is about a card, rather than about this story's group, time or other people."""
        is_about_another = tier.owner is Owner.SUBJECT and not self.stores.named(content.subject)
        is_of_the_story = tier in (CLOCK, DEADLINES) or is_about_another
        return any(member.key == owner for member in self.stores.members) and not is_of_the_story

    def _check_change(self, fact: Fact | None, new: Content) -> None:
        """Reject changes to `extra`, which jobs trust, and bad links, which would silently retire a fact."""
        old = fact.content if fact else Content()
        if new.extra != old.extra:
            fields = [FieldProblem(path="extra", message="cannot be changed")]
            raise Invalid("bad_fact", "Lorewright's own notes on a fact cannot be changed.", fields=fields)
        for link in ("replaces", "contradicts", "merges"):
            for id_ in sorted(set(getattr(new, link)) - set(getattr(old, link))):
                other = self.known.facts.get(id_)
                if other is None or not other.tier.editable or (fact and id_ == fact.id):
                    fields = [FieldProblem(path=link, message=f"names {id_!r}, which is not another fact")]
                    raise Invalid("bad_fact", "A fact can be linked only to another of this chat.", fields=fields)
                if link == "merges" and (other.status == "deleted" or (fact and other.first.order > fact.first.order)):
                    fields = [FieldProblem(path=link, message=f"names {id_!r}, which is deleted or newer")]
                    raise Invalid("bad_fact", "A fact cannot take in a deleted or newer one.", fields=fields)

    def _delete_record(self, entity: Entity) -> None:
        """Mark the entity's record deleted. An entity that was only mentioned gets a record first."""
        owner, blank = self.stores.shared, Content(subject=entity.name)
        record = entity.record.id if entity.record else self.writer.tell(ENTITIES, blank, owner=owner)
        self.writer.write(Verb.DELETE, ENTITIES, owner, record, {})

    def _is_open_again(self, arc: Fact) -> bool:
        return any(other.text.casefold() == arc.text.casefold() for other in self.known.active(ARCS))

    def _read(self, span: Span | None) -> MessageHashes:
        return {message.id: message.hash for message in chats.messages(self.tx, self.chat, span)} if span else {}


def _is_an_event(old: Content, new: Content) -> bool:
    """Whether a change ends a fact or tells it to more people. That happens now, and not in an earlier branch."""
    is_wider = bool(old.secret_to) and (not new.secret_to or set(new.secret_to) > set(old.secret_to))
    return old.text == new.text and (is_wider or (new.ended and not old.ended))
