"""Turning extracted items into revisions: the store of each, what it repeats, and its source messages."""

from collections import Counter
from dataclasses import dataclass, field

from pydantic import BaseModel

from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.living.content import Content
from lorewright.living.extraction.notes import ExtractionInput
from lorewright.living.extraction.reply import DroppedItem, ExtractedItems
from lorewright.living.facts import Fact, MessageHashes, Verb
from lorewright.living.stores import Store
from lorewright.living.tiers import EXTRACTED, TIERS, TierName
from lorewright.living.tiers.arcs import ARCS, RESOLVED
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.profiles import PROFILE_FIELDS, PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.living.tiers.scenes import SCENES
from lorewright.text.terms import terms

_EVERYONE = ("everyone", "everybody", "all", "anyone", "public", "none", "nobody", "no one")


class PlannedWrite(BaseModel):
    verb: Verb
    tier: TierName
    owner: str
    fact: str
    patch: JsonObject
    read: dict[int, str | None]


@dataclass
class WritePlan:
    inputs: ExtractionInput
    extracted: ExtractedItems
    writes: list[PlannedWrite] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def write(self, verb: Verb, tier: Tier, owner: str, fact: str, patch: JsonObject, read: MessageHashes) -> None:
        self.writes.append(
            PlannedWrite(verb=verb, tier=tier.name, owner=owner, fact=fact, patch=patch, read=dict(read))
        )

    def tell(self, tier: Tier, owner: str, content: Content, read: MessageHashes) -> None:
        patch = content.as_patch()
        if content.fields:
            patch["fields"] = {name: value or None for name, value in content.fields.items()}
        self.write(Verb.TELL, tier, owner, tier.id_for(owner, content), patch, read)

    def drop(self, item: ExtractedItem, reason: str) -> None:
        text = (tier.wording(item.content) if (tier := TIERS.get(item.part)) else item.content.text) or item.note
        self.extracted.dropped.append(DroppedItem(tier=item.part, text=text[:100], reason=reason))

    def evidence(self, item: ExtractedItem, text: str = "") -> MessageHashes:
        return self.inputs.passage.evidence_for(text or item.content.wording, item.cited)

    def current(self, tier: Tier, owner: str, content: Content) -> Fact | None:
        fact = self.inputs.known.facts.get(tier.id_for(owner, content))
        return fact if fact and fact.status != "deleted" else None

    def member_called(self, name: str) -> Store | None:
        entity = self.inputs.registry.find(name)
        return self.inputs.stores.meant_by(name, *((entity.name, *entity.aliases) if entity else ()))

    def proper_name(self, name: str) -> str:
        """Return the canonical name. For a member it is the card's name, which a turn's speaker is matched with."""
        member = self.member_called(name) if name else None
        return member.name if member else self.inputs.registry.proper_name(name)

    def properly_named(self, item: ExtractedItem) -> Content:
        content = item.content
        return content.model_copy(
            update={"subject": self.proper_name(content.subject), "target": self.proper_name(content.target)}
        )

    def knowers_of(self, content: Content) -> list[str]:
        """Return who alone knows the item, according to the model. Unknown names and "everyone" are ignored."""
        inputs = self.inputs
        here = inputs.passage.transcript()
        known = (n for n in content.secret_to if self.member_called(n) or inputs.registry.find(n) or n in here)
        return [self.proper_name(name) for name in known if name.casefold() not in _EVERYONE]

    def secret_in(self, text: str) -> list[str]:
        """In a group, return who knows a secret that `text` reveals."""
        said = set(terms(text))
        return next((knowers for words, knowers in self._secrets if len(words & said) >= max(2, 0.6 * len(words))), [])

    @cached_property
    def _secrets(self) -> list[tuple[set[str], list[str]]]:
        inputs = self.inputs
        if not inputs.stores.is_group:
            return []
        held = (fact.content for fact in inputs.known.facts.values() if fact.is_spoiler and fact.status == "active")
        names = {term for member in inputs.stores.members for term in terms(member.name)}
        return [
            (set(terms(content.text)) - names, knowers)
            for content in (*(item.content for item in self.extracted.found), *held)
            if (
                knowers := [self.proper_name(content.subject)] if content.type == "hiding" else self.knowers_of(content)
            )
        ]


def plan_scenes(plan: WritePlan) -> None:
    """Plan the scenes. A continued scene is rewritten, and then depends on all its messages so far."""
    inputs, extracted = plan.inputs, plan.extracted.of(SCENES.name)
    passage, by_model = inputs.passage, inputs.living.scene_breaks == "model"
    scenes = passage.divided((at for item in extracted[1:] for at in item.cited) if by_model else passage.breaks)
    told: dict[int, list[ExtractedItem]] = {}
    for order, item in enumerate(extracted):
        inside = (i for i, scene in enumerate(scenes) if any(m.position in item.cited for m in scene))
        told.setdefault(next(inside, min(order, len(scenes) - 1)), []).append(item)
    for index, parts in sorted(told.items()):
        text = " ".join(dict.fromkeys(part.content.text for part in parts))
        content = Content(text=text, secret_to=plan.secret_in(text))
        read: dict[int, str | None] = {message.id: message.hash for message in scenes[index]}
        so_far = inputs.open_scene if index == 0 and (parts[0].continues or not by_model) else None
        if so_far:
            earlier = {id_: hash_ for revision in so_far.evidence for id_, hash_ in revision.read.items()}
            plan.write(Verb.TELL, SCENES, "", so_far.id, content.as_patch(), earlier | read)
        elif not any(read.keys() <= scene.message_ids(inputs.known.chat_id) for scene in inputs.known.of(SCENES)):
            plan.tell(SCENES, "", content, read)


def plan_resolutions(plan: WritePlan) -> None:
    for item in plan.extracted.of(RESOLVED.name):
        arcs = [fact for fact in plan.inputs.named_by([item.note]) if fact.tier is ARCS]
        if not arcs:
            plan.drop(item, "It names no open thread.")
        for arc in arcs:
            patch = {"resolved": True, "resolution": item.content.text}
            plan.write(Verb.AMEND, ARCS, arc.owner, arc.id, patch, plan.evidence(item))
            plan.counts["resolved"] += 1


def plan_entities(plan: WritePlan) -> None:
    """Plan the entities. A known type is kept, since the user may have corrected it."""
    inputs = plan.inputs
    for item in plan.extracted.of(ENTITIES.name):
        new = item.content
        names = [new.subject, *new.aliases]
        known = next((entity for name in names if (entity := inputs.registry.find(name)) and entity.record), None)
        content = new.model_copy(update={"aliases": []})
        if known:
            type_ = new.type if known.type == "unknown" else known.type
            content = Content(subject=known.name, type=type_, aliases=known.aliases)
        taken = [name for name in names if (other := inputs.registry.find(name)) and other.record]
        more = [name for name in names if name not in taken and name.casefold() != content.subject.casefold()]
        if more or not known or content.type != known.type:
            content = content.model_copy(update={"aliases": [*content.aliases, *more][:100]})
            naming = [m.position for m in inputs.passage.messages if new.subject.casefold() in m.text.casefold()]
            read = inputs.passage.evidence_for(new.subject, naming[:1])
            plan.tell(ENTITIES, inputs.stores.shared, content, read)


def plan_cards(plan: WritePlan) -> None:
    """Plan the cards, which are updated field by field. Profiles are written whole by `plan_profiles`."""
    inputs = plan.inputs
    types = {item.content.subject: item.content.type for item in plan.extracted.of(ENTITIES.name)}
    cards = [tier.name for tier in EXTRACTED if tier.shape is Shape.CARDS and tier is not PROFILES]
    for item in (each for name in cards for each in plan.extracted.of(name)):
        tier, content = TIERS[item.part], plan.properly_named(item)
        owner, entity = inputs.stores.owner_of(tier, content), inputs.registry.find(content.subject)
        type_ = entity.type if entity and entity.record else types.get(content.subject, "")
        if (allowed := tier.card_fields.get(type_)) and not content.fields.keys() <= set(allowed):
            plan.drop(item, f"The card of a {type_} has no such field.")
            continue
        if tier.may_be_secret and plan.secret_in(content.wording):
            plan.drop(item, "It gives a secret away.")
            continue
        had = card.content.fields if (card := plan.current(tier, owner, content)) else {}
        # A value that is said again is written again, so that it outlasts the message that first gave it.
        if fields := {name: value for name, value in content.fields.items() if value or name in had}:
            said = " ".join(fields if tier is RELATIONSHIPS else fields.values())
            plan.tell(tier, owner, content.model_copy(update={"fields": fields}), plan.evidence(item, said))


def plan_profiles(plan: WritePlan) -> None:
    stores = plan.inputs.stores
    for item in plan.extracted.of(PROFILES.name):
        named = plan.member_called(item.content.subject)
        if member := named or (stores.members[0] if len(stores.members) == 1 and not item.content.subject else None):
            parts = dict.fromkeys(PROFILE_FIELDS, "") | item.content.fields
            plan.tell(PROFILES, "", Content(subject=member.name, fields=parts), plan.inputs.passage.read)
        else:
            plan.drop(item, "It is not about one of the chat's characters.")
