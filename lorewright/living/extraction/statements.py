"""Planning the writes for the tiers that hold sentences: long-term facts, session details, knowledge and threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lorewright.chats.sources import MessageHashes
from lorewright.living.content import Content
from lorewright.living.cues import triggers_of
from lorewright.living.extraction.duplicates import SAME_TOPIC, Likeness, likeness
from lorewright.living.extraction.overruled import SAME_MATTER, without_overruled
from lorewright.living.extraction.reply import CONFIRMS, MERGES
from lorewright.living.extraction.secrecy import SAYS_THE_SAME, Secrecy, Telling
from lorewright.living.extraction.statement_index import SENTENCES
from lorewright.living.extraction.write_plan import WritePlan
from lorewright.living.facts import Fact, Verb
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.wishes import WISHES

_ALIKE = 0.6


@dataclass(frozen=True)
class _MatchingFact:
    fact: Fact
    likeness: Likeness


def plan_statements(plan: WritePlan) -> None:
    inputs = plan.inputs
    # Told again in other words, a fact of an unchanged message would return even if it had been replaced since.
    extracted = [
        item
        for tier in SENTENCES
        for item in plan.extracted.of(tier.name)
        if not inputs.is_recorded(tier, plan.evidence(item, item.content.text))
    ]
    extracted = without_overruled(plan, extracted)
    known, texts = inputs.indexes.statements, [item.content.text for item in extracted]
    is_listed = known.of_tiers(SENTENCES) & ~known.flagged("cleared")
    is_secret = is_listed & known.flagged("spoiler") & known.flagged("current")
    with_known = known.texts.compare(texts, known["sentence"][is_listed], inputs.embeddings)
    predecessors, scores = _predecessors(plan, extracted), np.zeros(len(known.facts), np.float32)
    secrecy, kept, tellings = Secrecy(plan), list[int](), list[Telling]()
    for index, (item, among_themselves) in enumerate(zip(extracted, inputs.compare(texts, texts), strict=True)):
        if any(_repeats(item, extracted[other], among_themselves[other]) for other in kept):
            continue
        kept.append(index)
        scores[is_listed], read = with_known[index], plan.evidence(item, item.content.text)
        replaced = {note.fact.id for note in plan.within_reach(item.content.replaces)}
        at_risk = is_secret.any() and (scores >= SAYS_THE_SAME) | inputs.overlapping(known, item.content.text)
        secrets = [
            *((f.content, float(scores[row])) for row, f in known.by_tier(is_secret & at_risk) if f.id not in replaced),
            *((e.content, s) for e, s in zip(extracted, among_themselves, strict=True) if e is not item),
        ]
        new = _content_of(plan, item, read, secrecy.audience_of(item, read, secrets))
        alike = [(fact, float(scores[row])) for row, fact in known.by_tier(scores >= _ALIKE)]
        matches = _matches(TIERS[item.part], new, alike)
        tellings += _add_or_confirm(plan, TIERS[item.part], new, matches, read, next(iter(predecessors[index]), None))
    secrecy.plan_tellings(tellings)


def plan_confirmations(plan: WritePlan) -> None:
    """Plan confirmations. Each must cite its own messages, since it keeps a fact whose first source is lost."""
    passage = plan.inputs.passage
    touched = {id_ for write in plan.writes for id_ in (write.fact, *write.patch.get("replaces", ()))}
    for item in plan.extracted.of(CONFIRMS.name):
        for fact, field in plan.notes.named_by([item.note]):
            if not field and fact.id not in touched and passage.is_supported_by(fact.text, item.cited):
                _confirm(plan, fact, fact.content, plan.evidence(item, fact.text))
                touched.add(fact.id)


def plan_merges(plan: WritePlan) -> None:
    """Plan merges. A merged fact depends on its parts, not on messages."""
    offered = {fact.id for pair in plan.notes.overlaps for fact in pair}
    offered -= {id_ for write in plan.writes for id_ in write.patch.get("replaces", ())}
    offered -= {write.fact for write in plan.writes if "ended" in write.patch}
    for item in plan.extracted.of(MERGES.name):
        parts = [note.fact for note in plan.notes.named_by(sorted(set(item.content.merges)))]
        if len(parts) < 2 or any(
            f.id not in offered or (f.tier, f.owner) != (parts[0].tier, parts[0].owner) for f in parts
        ):
            plan.drop(item, "It does not merge notes that overlap.")
            continue
        contents = [part.content for part in parts]
        merged = {
            "text": item.content.text,
            "merges": [part.id for part in parts],
            "replaces": [],
            "witnesses": _union(contents, "witnesses") if all(content.witnesses for content in contents) else [],
            **{key: _union(contents, key) for key in ("entities", "triggers", "contradicts", "forgotten_by")},
        }
        weightiest = max(parts, key=plan.inputs.known.worth)
        plan.tell(weightiest.tier, weightiest.owner, weightiest.content.model_copy(update=merged), {})
        plan.counts["merged"] += len(parts)
        offered -= {fact.id for fact in parts}


def _predecessors(plan: WritePlan, extracted: Sequence[ExtractedItem]) -> list[list[Fact]]:
    """Return, for each item, the matching facts that were extracted before an edit or an undo took them away.

    The item takes such a fact's place. Otherwise an edit would restore a replaced, closed or deleted fact.
    """
    known, texts = plan.inputs.known, [item.content.text for item in extracted]
    lapsed = known.lapsed_from(plan.inputs.passage.read.keys()) if texts and plan.inputs.is_read_again else []
    found: list[list[Fact]] = [[] for _ in extracted]
    for old, row in zip(lapsed, plan.inputs.compare([f.content.text for f in lapsed], texts), strict=True):
        score, index = max((score, index) for index, score in enumerate(row))
        new = extracted[index]
        how = likeness(new.content.text, old.content.text, score)
        is_settled = old.status != "active" or bool(known.successors_of(old)) or old.by_user
        is_same_matter = score >= SAME_MATTER if is_settled else score >= SAME_TOPIC and how != "opposite"
        linked = (known.replayed[id_] for id_ in known.links.linked_from.get(old.id, ()))
        close = how == "same" or (is_same_matter and not any(old.id in each.content.merges for each in linked))
        if close and old.tier.name == new.part:
            found[index].append(old)
    return found


def _union(contents: Sequence[Content], key: str) -> list[str]:
    return list(dict.fromkeys(value for content in contents for value in getattr(content, key)))[:50]


def _repeats(new: ExtractedItem, earlier: ExtractedItem, score: float) -> bool:
    comparable = _comparable(TIERS[new.part], new.content, TIERS[earlier.part], earlier.content)
    return comparable and likeness(new.content.text, earlier.content.text, score) == "same"


def _comparable(tier: Tier, new: Content, other_tier: Tier, other: Content) -> bool:
    """Whether two items can be duplicates: session and long-term ones can, two people's knowledge cannot."""
    if tier is KNOWLEDGE and (new.type, new.subject, new.target) != (other.type, other.subject, other.target):
        return False
    return tier is other_tier or (tier, other_tier) == (SESSION, LONG_TERM)


def _entities_of(plan: WritePlan, tier: Tier, new: Content) -> list[str]:
    """Only long-term facts are asked for their entities, which costs tokens. The others' are found in their text."""
    registry = plan.inputs.registry
    if new.entities or not tier.mentions_entities:
        return list(dict.fromkeys(map(registry.proper_name, new.entities)))
    introduced = (item.content.subject for item in plan.extracted.of(ENTITIES.name))
    listed = (name for item in plan.extracted.found for name in item.content.entities)
    speakers = {message.speaker for message in plan.inputs.passage.messages}
    return registry.named_in(new.text, [*introduced, *listed, *sorted(speakers)])


def _content_of(plan: WritePlan, item: ExtractedItem, read: MessageHashes, knowers: list[str]) -> Content:
    inputs, tier, new = plan.inputs, TIERS[item.part], plan.properly_named(item)
    is_open = tier.may_be_secret and not knowers
    there = inputs.passage.possible_witnesses(new.text, read, inputs.stores, plan.new_days) if is_open else set()
    return new.model_copy(
        update={
            "entities": _entities_of(plan, tier, new),
            "triggers": triggers_of(tier, new.text),
            "subject": plan.told_apart(new.subject, read),
            "secret_to": knowers,
            "witnesses": sorted(member.key for member in there) if len(there) < len(inputs.stores.members) else [],
            "due_day": None if new.due_day is None else plan.time_at(read).day + new.due_day,
        }
    )


def _matches(tier: Tier, new: Content, alike: list[tuple[Fact, float]]) -> list[_MatchingFact]:
    return [
        _MatchingFact(fact, how)
        for fact, score in sorted(alike, key=lambda pair: -pair[1])
        if _comparable(tier, new, fact.tier, fact.content)
        and (how := likeness(new.text, fact.content.text, score, same_type=new.type == fact.content.type))
        != "different"
    ]


def _add_or_confirm(
    plan: WritePlan, tier: Tier, new: Content, matches: list[_MatchingFact], read: MessageHashes, before: Fact | None
) -> list[Telling]:
    """Plan one sentence. Returns the secrets that it shows more people to know."""
    inputs, owner = plan.inputs, plan.inputs.stores.owner_of(tier, new)
    replaces, contradicts = _linked(plan, tier, new.replaces, read), _linked(plan, tier, new.contradicts)
    audience = new.secret_to or [*inputs.speakers, *inputs.players]
    for match in matches:
        old = match.fact
        if old.id in replaces or old.id in contradicts or not _is_held_by_all(plan, old, owner):
            continue
        if old.status == "retired":
            if match.likeness == "same" and _ended_later(plan, old):
                return []  # already known; otherwise the fact is true again, and is added again
        elif match.likeness == "opposite":
            contradicts.append(old.id)
        elif (
            old.tier is tier
            and old.status == "active"
            and ((match.likeness == "fuller" and not old.by_user) or new.due_day != old.content.due_day)
        ):
            replaces.append(old.id)
        elif match.likeness == "same" and not (replaces or contradicts):
            if old.tier is tier and old.status != "deleted":
                _confirm(plan, old, new.model_copy(update={"replaces": [], "contradicts": []}), read)
                if old.content.forgotten_by:
                    plan.write(Verb.AMEND, tier, old.owner, old.id, {"forgotten_by": []}, read)
            return [Telling(old.content.text, audience, read, frozenset({old.id}))] if old.content.secret_to else []
    new = new.model_copy(update={"replaces": replaces, "contradicts": contradicts})
    if before:
        plan.write(Verb.CONFIRM, tier, owner, before.id, new.as_patch(), read)
    else:
        plan.tell(tier, owner, new, read)
    plan.counts.update(added=1, replaced=len(replaces))
    secrets = (
        old for id_ in replaces if (old := inputs.known.statuses.by_id[id_]).content.knowers and tier is not KNOWLEDGE
    )
    return [Telling(new.text, audience, read) for _ in islice(secrets, 1)]


def _linked(plan: WritePlan, tier: Tier, labels: list[str], replacing: MessageHashes | None = None) -> list[str]:
    """Return the ids of the labelled facts that an item of this tier may link to.

    One person's knowledge cannot replace a fact, and only a wish replaces a wish.
    """
    ids = []
    for note in plan.within_reach(labels):
        other = note.fact.tier
        if (other is WISHES) != (tier is WISHES) or (tier is KNOWLEDGE and other is not KNOWLEDGE):
            continue
        if not note.field:
            ids.append(note.fact.id)
        elif replacing:
            plan.end(note, replacing)
    return ids


def _is_held_by_all(plan: WritePlan, old: Fact, owner: str) -> bool:
    """A fact that only one card holds is no duplicate of one that the whole group has now learnt."""
    stores = plan.inputs.stores
    return old.owner == owner or not stores.is_group or all(member.key != old.owner for member in stores.members)


def _ended_later(plan: WritePlan, old: Fact) -> bool:
    """Whether a retired fact was merged, or ended only after this passage."""
    inputs = plan.inputs
    successor = next(reversed(inputs.known.successors_of(old)), None)
    if successor is None:
        return old.last.job_id is None or (
            old.last.chat_id == inputs.known.chat_id and old.last.last_source_id >= min(inputs.passage.read)
        )
    return inputs.is_later(successor) or old.id in successor.content.merges


def _confirm(plan: WritePlan, fact: Fact, said: Content, read: MessageHashes) -> None:
    """Plan a confirmation, unless the fact already has these messages as sources."""
    if not read.keys() <= fact.message_ids(plan.inputs.known.chat_id):
        patch = said.as_patch() | {"replaces": fact.content.replaces, "secret_to": fact.content.secret_to}
        patch.pop("merges", None)
        plan.write(Verb.CONFIRM, fact.tier, fact.owner, fact.id, patch, read)
        plan.counts["confirmed"] += 1
