"""Turning findings into revisions: whose store each goes to, what it repeats, and which messages it rests on."""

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
    briefing: ExtractionInput
    findings: ExtractedItems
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

    def drop(self, finding: ExtractedItem, reason: str) -> None:
        text = (
            tier.wording(finding.content) if (tier := TIERS.get(finding.part)) else finding.content.text
        ) or finding.note
        self.findings.dropped.append(DroppedItem(tier=finding.part, text=text[:100], reason=reason))

    def evidence(self, finding: ExtractedItem, text: str = "") -> MessageHashes:
        return self.briefing.passage.evidence_for(text or finding.content.wording, finding.cited)

    def current(self, tier: Tier, owner: str, content: Content) -> Fact | None:
        fact = self.briefing.known.facts.get(tier.id_for(owner, content))
        return fact if fact and fact.status != "deleted" else None

    def member_called(self, name: str) -> Store | None:
        entity = self.briefing.registry.find(name)
        return self.briefing.stores.meant_by(name, *((entity.name, *entity.aliases) if entity else ()))

    def proper_name(self, name: str) -> str:
        """A member goes by their card's name, which is what a turn's speaker is matched with."""
        member = self.member_called(name) if name else None
        return member.name if member else self.briefing.registry.proper_name(name)

    def properly_named(self, finding: ExtractedItem) -> Content:
        content = finding.content
        return content.model_copy(
            update={"subject": self.proper_name(content.subject), "target": self.proper_name(content.target)}
        )

    def keepers_of(self, content: Content) -> list[str]:
        """Who alone knows it, going by the model. A name that the story lacks, such as "everyone", is nobody."""
        briefing = self.briefing
        here = briefing.passage.transcript()
        known = (n for n in content.secret_to if self.member_called(n) or briefing.registry.find(n) or n in here)
        return [self.proper_name(name) for name in known if name.casefold() not in _EVERYONE]

    def secret_in(self, text: str) -> list[str]:
        """The keepers of a secret that `text` gives away, in a group."""
        said = set(terms(text))
        return next((keepers for words, keepers in self._secrets if len(words & said) >= max(2, 0.6 * len(words))), [])

    @cached_property
    def _secrets(self) -> list[tuple[set[str], list[str]]]:
        briefing = self.briefing
        if not briefing.stores.is_group:
            return []
        held = (fact.content for fact in briefing.known.facts.values() if fact.is_spoiler and fact.status == "active")
        names = {term for member in briefing.stores.members for term in terms(member.name)}
        return [
            (set(terms(content.text)) - names, keepers)
            for content in (*(finding.content for finding in self.findings.found), *held)
            if (
                keepers := [self.proper_name(content.subject)] if content.type == "hiding" else self.keepers_of(content)
            )
        ]


def file_scenes(filing: WritePlan) -> None:
    """A scene that goes on is retold, and then rests on all its messages so far."""
    briefing, findings = filing.briefing, filing.findings.of(SCENES.name)
    passage, by_model = briefing.passage, briefing.living.scene_breaks == "model"
    scenes = passage.divided((at for finding in findings[1:] for at in finding.cited) if by_model else passage.breaks)
    told: dict[int, list[ExtractedItem]] = {}
    for order, finding in enumerate(findings):
        inside = (i for i, scene in enumerate(scenes) if any(m.position in finding.cited for m in scene))
        told.setdefault(next(inside, min(order, len(scenes) - 1)), []).append(finding)
    for index, parts in sorted(told.items()):
        text = " ".join(dict.fromkeys(part.content.text for part in parts))
        content = Content(text=text, secret_to=filing.secret_in(text))
        read: dict[int, str | None] = {message.id: message.hash for message in scenes[index]}
        so_far = briefing.open_scene if index == 0 and (parts[0].continues or not by_model) else None
        if so_far:
            earlier = {id_: hash_ for revision in so_far.evidence for id_, hash_ in revision.read.items()}
            filing.write(Verb.TELL, SCENES, "", so_far.id, content.as_patch(), earlier | read)
        elif not any(read.keys() <= scene.message_ids(briefing.known.chat_id) for scene in briefing.known.of(SCENES)):
            filing.tell(SCENES, "", content, read)


def file_resolutions(filing: WritePlan) -> None:
    for finding in filing.findings.of(RESOLVED.name):
        arcs = [fact for fact in filing.briefing.named_by([finding.note]) if fact.tier is ARCS]
        if not arcs:
            filing.drop(finding, "It names no open thread.")
        for arc in arcs:
            patch = {"resolved": True, "resolution": finding.content.text}
            filing.write(Verb.AMEND, ARCS, arc.owner, arc.id, patch, filing.evidence(finding))
            filing.counts["resolved"] += 1


def file_entities(filing: WritePlan) -> None:
    """A type that is already known stays, since the user may have corrected it."""
    briefing = filing.briefing
    for finding in filing.findings.of(ENTITIES.name):
        new = finding.content
        names = [new.subject, *new.aliases]
        known = next((entity for name in names if (entity := briefing.registry.find(name)) and entity.record), None)
        content = new.model_copy(update={"aliases": []})
        if known:
            type_ = new.type if known.type == "unknown" else known.type
            content = Content(subject=known.name, type=type_, aliases=known.aliases)
        taken = [name for name in names if (other := briefing.registry.find(name)) and other.record]
        more = [name for name in names if name not in taken and name.casefold() != content.subject.casefold()]
        if more or not known or content.type != known.type:
            content = content.model_copy(update={"aliases": [*content.aliases, *more][:100]})
            naming = [m.position for m in briefing.passage.messages if new.subject.casefold() in m.text.casefold()]
            read = briefing.passage.evidence_for(new.subject, naming[:1])
            filing.tell(ENTITIES, briefing.stores.shared, content, read)


def file_cards(filing: WritePlan) -> None:
    """Cards build up field by field. Profiles are the exception: each is written whole."""
    briefing = filing.briefing
    types = {finding.content.subject: finding.content.type for finding in filing.findings.of(ENTITIES.name)}
    cards = [tier.name for tier in EXTRACTED if tier.shape is Shape.CARDS and tier is not PROFILES]
    for finding in (item for name in cards for item in filing.findings.of(name)):
        tier, content = TIERS[finding.part], filing.properly_named(finding)
        owner, entity = briefing.stores.owner_of(tier, content), briefing.registry.find(content.subject)
        type_ = entity.type if entity and entity.record else types.get(content.subject, "")
        if (allowed := tier.card_fields.get(type_)) and not content.fields.keys() <= set(allowed):
            filing.drop(finding, f"The card of a {type_} has no such field.")
            continue
        if tier.may_be_secret and filing.secret_in(content.wording):
            filing.drop(finding, "It gives a secret away.")
            continue
        had = card.content.fields if (card := filing.current(tier, owner, content)) else {}
        # A value that is said again is written again, so that it outlasts the message that first gave it.
        if fields := {name: value for name, value in content.fields.items() if value or name in had}:
            said = " ".join(fields if tier is RELATIONSHIPS else fields.values())
            filing.tell(tier, owner, content.model_copy(update={"fields": fields}), filing.evidence(finding, said))


def file_profiles(filing: WritePlan) -> None:
    stores = filing.briefing.stores
    for finding in filing.findings.of(PROFILES.name):
        named = filing.member_called(finding.content.subject)
        if member := named or (stores.members[0] if len(stores.members) == 1 and not finding.content.subject else None):
            parts = dict.fromkeys(PROFILE_FIELDS, "") | finding.content.fields
            filing.tell(PROFILES, "", Content(subject=member.name, fields=parts), filing.briefing.passage.read)
        else:
            filing.drop(finding, "It is not about one of the chat's characters.")
