"""Turning extracted items into revisions: the store of each, what it repeats, and its source messages."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from lorewright.books.cast.members import avatar_of
from lorewright.books.privacy.speakers import PLAYER
from lorewright.chats.sources import MessageHashes
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.living.clock import StoryTime
from lorewright.living.content import Content
from lorewright.living.extraction.inputs import ExtractionInput
from lorewright.living.extraction.notes import Note, Notes
from lorewright.living.extraction.reply import ENDED, DroppedItem, ExtractedItems
from lorewright.living.facts import CLEARED, Fact, Verb
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import EXTRACTED, TIERS, TierName
from lorewright.living.tiers.arcs import ARCS, RESOLVED
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.living.tiers.scenes import SCENES
from lorewright.text.cutting import with_gaps
from lorewright.text.gists import Gist, Gists
from lorewright.text.terms import term_set

EVERYONE = ("everyone", "everybody", "all", "anyone", "public", "none", "nobody", "no one")
_SHARE_RETOLD = 0.5


class PlannedWrite(BaseModel):
    verb: Verb
    tier: TierName
    owner: str
    fact: str
    patch: JsonObject
    read: dict[int, str | None]


@dataclass
class WritePlan:
    notes: Notes
    extracted: ExtractedItems
    writes: list[PlannedWrite] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def inputs(self) -> ExtractionInput:
        return self.notes.inputs

    def write(self, verb: Verb, tier: Tier, owner: str, fact: str, patch: JsonObject, read: MessageHashes) -> None:
        self.writes.append(
            PlannedWrite(verb=verb, tier=tier.name, owner=owner, fact=fact, patch=patch, read=dict(read))
        )

    def tell(self, tier: Tier, owner: str, content: Content, read: MessageHashes) -> None:
        patch = content.as_patch()
        if content.fields:
            patch["fields"] = {name: value or None for name, value in content.fields.items()}
        self.write(Verb.TELL, tier, owner, tier.id_for(owner, content), patch, read)

    def end(self, note: Note, read: MessageHashes) -> None:
        """Record that a note has stopped being true. A value on a state card is removed from its card."""
        fact, content = note.fact, note.fact.content
        if note.field:
            self.tell(fact.tier, fact.owner, Content(subject=content.subject, fields={note.field: ""}), read)
        elif not any(write.fact == fact.id and "ended" in write.patch for write in self.writes):
            self.write(Verb.AMEND, fact.tier, fact.owner, fact.id, {"ended": True}, read)
            self.counts["ended"] += 1

    def within_reach(self, labels: Iterable[str]) -> list[Note]:
        """Return the labelled notes that this passage may replace or end."""
        return [note for note in self.notes.named_by(labels) if not self.inputs.has_the_users_word(note.fact)]

    def time_at(self, read: MessageHashes) -> StoryTime:
        """The story's time at the last of these messages, with the steps of the clock that are planned so far."""
        known, at = self.inputs.known, max(read)
        set_here = [each.last_source_id for each in known.clock.settings if each.chat_id == known.chat_id]
        last_set = max((id_ for id_ in set_here if id_ <= at), default=-1)
        steps = [w.patch["fields"] for w in self.writes if w.tier == CLOCK.name and last_set < max(w.read) <= at]
        if steps:
            return StoryTime(int(steps[-1]["day"]), steps[-1]["time"] or "")
        return known.clock.at_message(known.chat_id, at)

    @cached_property
    def time_skips(self) -> set[int]:
        """The positions in and just before the passage at which time moves on. Use this once the clock is planned."""
        known, passage = self.inputs.known, self.inputs.passage
        ids = known.clock.steps_in(known.chat_id) | {max(w.read) for w in self.writes if w.tier == CLOCK.name}
        return {message.position for message in (*passage.before, *passage.messages) if message.id in ids}

    @cached_property
    def new_days(self) -> set[int]:
        """Those of `time_skips` at which another day begins."""
        passage = self.inputs.passage
        skips = (m for m in (*passage.before, *passage.messages) if m.position in self.time_skips)
        return {m.position for m in skips if self.time_at({m.id: None}).day > self.time_at({m.id - 1: None}).day}

    def drop(self, item: ExtractedItem, reason: str) -> None:
        text = (tier.wording(item.content) if (tier := TIERS.get(item.part)) else item.content.text) or item.note
        self.extracted.dropped.append(DroppedItem(tier=item.part, text=text[:100], reason=reason))

    def evidence(self, item: ExtractedItem, text: str = "") -> MessageHashes:
        return self.inputs.passage.evidence_for(text or item.content.wording, item.cited)

    def not_overruled(self, tier: Tier, owner: str, content: Content) -> dict[str, str]:
        """Return a card's new values, without those that the user has changed since these messages were first read."""
        card = self.inputs.known.find(tier.id_for(owner, content))
        theirs = self.inputs.written_since_first_read(card) if card else []
        if any(each.verb is Verb.DELETE and CLEARED not in each.patch for each in theirs):
            return {}
        changed = {name for each in theirs for name in each.patch.get("fields") or ()}
        return {name: value for name, value in content.fields.items() if name not in changed}

    def current(self, tier: Tier, owner: str, content: Content) -> Fact | None:
        fact = self.inputs.known.find(tier.id_for(owner, content))
        return fact if fact and fact.status != "deleted" else None

    def member_called(self, name: str) -> Store | None:
        entity = self.inputs.registry.find(name)
        return self.inputs.stores.meant_by(name, *((entity.name, *entity.aliases) if entity else ()))

    def proper_name(self, name: str) -> str:
        """Return the canonical name. A member's is the card's and the player's is the persona's, as in a turn."""
        if member := self.member_called(name) if name else None:
            return member.name
        entity = self.inputs.registry.find(name)
        spellings = (name, entity.name, *entity.aliases) if entity else (name,)
        cardless = Stores(tuple(Store(each, each) for each in (*self.inputs.players, *self.inputs.roles)), "")
        if person := cardless.meant_by(*spellings) if name else None:
            return person.name
        return (
            self.inputs.player
            if name.casefold() in PLAYER and self.inputs.player
            else self.inputs.registry.proper_name(name)
        )

    def told_apart(self, name: str, read: MessageHashes) -> str:
        """Of two members with one name, return the key of the one who speaks nearest to these messages."""
        stores = self.inputs.stores
        if sum(member.name == name for member in stores.members) < 2:
            return name
        theirs = (m for m in self.inputs.passage.messages if m.speaker == name and not m.is_user)
        nearest = min(theirs, key=lambda message: min(abs(message.id - id_) for id_ in read), default=None)
        member = stores.named(avatar_of(nearest) or name) if nearest else None
        return member.key if member else name

    def properly_named(self, item: ExtractedItem) -> Content:
        content = item.content
        return content.model_copy(
            update={"subject": self.proper_name(content.subject), "target": self.proper_name(content.target)}
        )

    def knowers_of(self, content: Content) -> list[str]:
        """Return who alone knows the item, according to the model. Unknown names and "everyone" are ignored."""
        inputs = self.inputs
        people = {*inputs.players, *inputs.speakers, *(message.speaker for message in inputs.passage.messages)}
        names = (self.proper_name(name) for name in content.secret_to if name.casefold() not in EVERYONE)
        known = (n for n in names if n in people or inputs.registry.find(n) or term_set(n) & inputs.passage.vocabulary)
        return list(dict.fromkeys(known))

    def secrets_near(self, text: str) -> Gists[list[str]]:
        """The secrets that a text may hold, each with those who know it. Use this only once sentences are planned."""
        inputs, replaced = (
            self.inputs,
            {write.fact for write in self.writes if write.verb is Verb.REVEAL or "ended" in write.patch},
        )
        replaced.update(id_ for write in self.writes for id_ in write.patch.get("replaces", ()))
        index = inputs.indexes.statements
        if (near := index.flagged("has_knowers") & index.flagged("current")).any():
            near &= inputs.overlapping(index, text)
        held = (fact.content for fact in index.at(np.flatnonzero(near)) if fact.id not in replaced)
        new = (
            Content(**w.patch)
            for w in self.writes
            if w.verb is Verb.TELL and TIERS[w.tier].shape is Shape.SENTENCES and w.fact not in replaced
            if w.patch.get("secret_to") or w.patch.get("type") == "hiding"
        )
        cast, language = inputs.cast_terms, inputs.known.language
        statements = (
            (Gist.of(content.text, cast, language, content.subject), knowers)
            for content in (*new, *held)
            if (knowers := content.knowers) and (not set(inputs.speakers) <= set(knowers))
        )
        return Gists(statements, language)


def plan_clock(plan: WritePlan) -> None:
    """Plan the clock's steps. Messages that have been read before keep theirs, or the days would count twice."""
    inputs = plan.inputs
    known, by_position = inputs.known, {message.position: message for message in inputs.passage.messages}
    steps = {
        min(by_position.keys() & item.cited, default=max(by_position)): item for item in plan.extracted.of(CLOCK.name)
    }
    set_at = known.clock.steps_in(known.chat_id)
    for position, item in sorted(steps.items()):
        message = by_position[position]
        read, is_read = {message.id: message.hash}, LONG_TERM in known.readings.tiers.get(message.id, ())
        if message.id not in set_at and not (is_read and not set_at.isdisjoint(inputs.passage.read)):
            fields = {"day": str(plan.time_at(read).day + (item.content.due_day or 0))} | item.content.fields
            plan.tell(CLOCK, inputs.stores.shared, Content(fields=fields), read)


def plan_scenes(plan: WritePlan) -> None:
    """Plan the scenes. A continued scene is rewritten, and then depends on all its messages so far."""
    inputs, extracted = plan.inputs, plan.extracted.of(SCENES.name)
    passage, by_model = inputs.passage, inputs.living.scene_breaks == "model"
    starts = {at for item in extracted[1:] for at in item.cited}
    scenes = passage.divided(starts if by_model else passage.breaks | (starts & plan.time_skips))
    nearby = list(filter(None, map(inputs.known.find, inputs.scenes_nearby)))
    told: dict[int, list[ExtractedItem]] = {}
    for order, item in enumerate(extracted):
        inside = (i for i, scene in enumerate(scenes) if any(m.position in item.cited for m in scene))
        told.setdefault(next(inside, min(order, len(scenes) - 1)), []).append(item)
    for index, parts in sorted(told.items()):
        text = " ".join(dict.fromkeys(part.content.text for part in parts))
        secrets = plan.secrets_near(text)
        public = with_gaps(secrets.removed_from(text), text)
        content = Content(text=public or text, secret_to=[] if public else secrets.found_in(text)[0])
        read: dict[int, str | None] = {message.id: message.hash for message in scenes[index]}
        so_far = inputs.open_scene if index == 0 else None
        if so_far and (parts[0].continues if by_model else _goes_on(plan, so_far, text)):
            earlier = {id_: hash_ for revision in so_far.evidence for id_, hash_ in revision.read.items()}
            plan.write(Verb.TELL, SCENES, "", so_far.id, {"secret_to": []} | content.as_patch(), earlier | read)
        elif not any(read.keys() <= scene.message_ids(inputs.known.chat_id) for scene in nearby):
            plan.tell(SCENES, "", content, read)


def _goes_on(plan: WritePlan, so_far: Fact, text: str) -> bool:
    """After a time skip a model may begin a new scene unasked, and its text must not take the old scene's place."""
    inputs = plan.inputs
    old, new = (term_set(each, inputs.known.language) - inputs.cast_terms for each in (so_far.text, text))
    return inputs.passage.messages[0].position not in plan.time_skips or len(old & new) >= _SHARE_RETOLD * len(old)


def plan_resolutions(plan: WritePlan) -> None:
    for item in plan.extracted.of(RESOLVED.name):
        arcs = [note.fact for note in plan.within_reach([item.note]) if note.fact.tier is ARCS]
        if not arcs:
            plan.drop(item, "It names no open thread.")
        for arc in arcs:
            patch = {"resolved": True, "resolution": item.content.text}
            plan.write(Verb.AMEND, ARCS, arc.owner, arc.id, patch, plan.evidence(item))
            plan.counts["resolved"] += 1


def plan_endings(plan: WritePlan) -> None:
    replaced = {id_ for write in plan.writes for id_ in write.patch.get("replaces", ())}
    resolved = {write.fact for write in plan.writes if "resolved" in write.patch}
    for item in plan.extracted.of(ENDED.name):
        for note in plan.within_reach([item.note]):
            if note.fact.id not in replaced | resolved:
                plan.end(note, plan.evidence(item, note.fact.text))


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
    """Plan the cards, which are updated field by field. `plan_profiles` plans the profiles."""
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
        if tier.may_be_secret and plan.secrets_near(content.wording).found_in(content.wording):
            plan.drop(item, "It gives a secret away.")
            over = content.fields.keys() - {"injuries"}  # the old value is over, but a secret wound heals no other
            content = content.model_copy(update={"fields": dict.fromkeys(over, "")})
        had = card.content.fields if (card := plan.current(tier, owner, content)) else {}
        # A value that is said again is written again, so that it outlasts the message that first gave it.
        if fields := {
            name: value for name, value in plan.not_overruled(tier, owner, content).items() if value or name in had
        }:
            said = " ".join(fields if tier is RELATIONSHIPS else fields.values())
            plan.tell(tier, owner, content.model_copy(update={"fields": fields}), plan.evidence(item, said))


def plan_profiles(plan: WritePlan) -> None:
    stores = plan.inputs.stores
    for item in plan.extracted.of(PROFILES.name):
        named = plan.member_called(item.content.subject)
        if member := named or (stores.members[0] if len(stores.members) == 1 and not item.content.subject else None):
            content = Content(subject=member.name, fields=item.content.fields)
            is_asked_for = plan.inputs.tiers == {PROFILES}  # Regenerate Profiles
            if fields := content.fields if is_asked_for else plan.not_overruled(PROFILES, "", content):
                plan.tell(PROFILES, "", content.model_copy(update={"fields": fields}), plan.inputs.passage.read)
        else:
            plan.drop(item, "It is not about one of the chat's characters.")
