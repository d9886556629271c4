"""Planning the writes for the tiers that hold sentences: long-term facts, session details, knowledge and threads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lorewright.living.content import Content
from lorewright.living.cues import triggers_of
from lorewright.living.extraction.duplicates import SAME_TOPIC, Likeness, likeness
from lorewright.living.extraction.overruled import SAME_MATTER, without_overruled
from lorewright.living.extraction.reply import CONFIRMS, MERGES
from lorewright.living.extraction.write_plan import WritePlan
from lorewright.living.facts import Fact, MessageHashes, Verb
from lorewright.living.tiers import EXTRACTED, TIERS
from lorewright.living.tiers.base import Owner, Shape, Tier
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.wishes import WISHES

_TIERS = [tier for tier in EXTRACTED if tier.shape is Shape.SENTENCES]
_GIVES_A_SECRET_AWAY = 0.6


@dataclass(frozen=True)
class _Match:
    fact: Fact
    likeness: Likeness


def plan_statements(plan: WritePlan) -> None:
    inputs = plan.inputs
    # Told again in other words, a fact of an unchanged message would return even if it had been replaced since.
    extracted = [
        item
        for tier in _TIERS
        for item in plan.extracted.of(tier.name)
        if not inputs.is_recorded(tier, plan.evidence(item, item.content.text))
    ]
    extracted = without_overruled(plan, extracted)
    known = [fact for tier in _TIERS for fact in inputs.known.of(tier) if not fact.is_cleared]
    texts = [item.content.text for item in extracted]
    scores = inputs.compare(texts, [*(fact.content.text for fact in known), *texts]) if extracted else ()
    predecessors = _predecessors(plan, extracted)
    kept: list[int] = []
    for index, (item, row) in enumerate(zip(extracted, scores, strict=True)):
        among_themselves = row[len(known) :]
        if any(_repeats(item, extracted[other], among_themselves[other]) for other in kept):
            continue
        kept.append(index)
        alike = [(fact, score) for fact, score in zip(known, row, strict=False) if score >= _GIVES_A_SECRET_AWAY]
        beside = [
            other.content for other, s in zip(extracted, among_themselves, strict=True) if s >= _GIVES_A_SECRET_AWAY
        ]
        held = [fact.content for fact, _ in alike if fact.status == "active"]
        _plan_item(plan, item, alike, _allowed_to_know(plan, item, [*beside, *held]), predecessors[index])


def plan_confirmations(plan: WritePlan) -> None:
    """Plan confirmations. Each must cite its own messages, since it keeps a fact whose first source is lost."""
    passage = plan.inputs.passage
    touched = {id_ for write in plan.writes for id_ in (write.fact, *write.patch.get("replaces", ()))}
    for item in plan.extracted.of(CONFIRMS.name):
        facts = [fact for fact in plan.inputs.named_by([item.note]) if fact.id not in touched]
        if facts and passage.is_supported_by(facts[0].text, item.cited):
            for fact in facts:
                _confirm(plan, fact, fact.content, plan.evidence(item, fact.text))
                touched.add(fact.id)


def plan_merges(plan: WritePlan) -> None:
    """Plan merges. A merged fact depends on its parts, not on messages, and goes to each store that has them all."""
    offered = {fact.id for group in plan.inputs.overlaps for note in group for fact in note}
    offered -= {id_ for write in plan.writes for id_ in write.patch.get("replaces", ())}
    for item in plan.extracted.of(MERGES.name):
        labels = set(item.content.merges)
        facts = plan.inputs.named_by(sorted(labels))
        if len(labels) < 2 or not facts or any(f.id not in offered or f.tier is not facts[0].tier for f in facts):
            plan.drop(item, "It does not merge notes that overlap.")
            continue
        for owner in dict.fromkeys(fact.owner for fact in facts):
            if len(parts := [fact for fact in facts if fact.owner == owner]) == len(labels):
                contents = [part.content for part in parts]
                merged = {
                    "text": item.content.text,
                    "merges": [part.id for part in parts],
                    "replaces": [],
                    "secondhand": all(content.secondhand for content in contents),
                    **{key: _union(contents, key) for key in ("entities", "triggers", "contradicts")},
                }
                weightiest = max(parts, key=plan.inputs.known.worth)
                plan.tell(weightiest.tier, owner, weightiest.content.model_copy(update=merged), {})
                plan.counts["merged"] += len(parts)
        offered -= {fact.id for fact in facts}


def _predecessors(plan: WritePlan, extracted: Sequence[ExtractedItem]) -> list[list[Fact]]:
    """Return, for each item, the matching facts that were extracted before one of their messages was edited.

    The item takes such a fact's place. Otherwise an edit would restore a replaced, closed or deleted fact.
    """
    known, texts = plan.inputs.known, [item.content.text for item in extracted]
    lapsed = known.lapsed_from(plan.inputs.passage.read.keys()) if known.readings.lapsed and texts else []
    merged = {part for fact in known.replayed.values() for part in fact.content.merges} if lapsed else set()
    found: list[list[Fact]] = [[] for _ in extracted]
    for old, row in zip(lapsed, plan.inputs.compare([f.content.text for f in lapsed], texts), strict=True):
        score, index = max((score, index) for index, score in enumerate(row))
        new = extracted[index]
        how = likeness(new.content.text, old.content.text, score)
        is_settled = old.status != "active" or old.id in known.replaced_by or old.by_user
        is_same_matter = score >= SAME_MATTER if is_settled else score >= SAME_TOPIC and how != "opposite"
        close = how == "same" or (is_same_matter and old.id not in merged)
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


def _allowed_to_know(plan: WritePlan, item: ExtractedItem, alike: Sequence[Content]) -> list[str]:
    """Return the names of those who may know the item, or an empty list if everyone may.

    A model that notes a secret and also states it as an open fact has not made it common knowledge.
    """
    stores, named = plan.inputs.stores, plan.knowers_of(item.content)
    if item.part == KNOWLEDGE.name or not stores.is_group:
        return []
    if named:
        return named
    hiders = [plan.proper_name(content.subject) for content in alike if content.type == "hiding"]
    unaware = {plan.member_called(content.subject) for content in alike if content.type == "unaware"}
    if hiders or unaware - {None}:
        return list(dict.fromkeys(hiders)) or [m.name for m in stores.members if m not in unaware] or ["nobody"]
    return []


def _plan_item(
    plan: WritePlan, item: ExtractedItem, alike: list[tuple[Fact, float]], knowers: list[str], lapsed: list[Fact]
) -> None:
    inputs, tier, read = plan.inputs, TIERS[item.part], plan.evidence(item, item.content.text)
    new = plan.properly_named(item)
    entities = list(dict.fromkeys(map(inputs.registry.proper_name, new.entities)))
    triggers = triggers_of(tier, new.text)
    new = new.model_copy(update={"entities": entities, "triggers": triggers, "secret_to": knowers})
    matches = [
        _Match(fact, how)
        for fact, score in sorted(alike, key=lambda pair: -pair[1])
        if _comparable(tier, new, fact.tier, fact.content)
        and (how := likeness(new.text, fact.content.text, score, same_type=new.type == fact.content.type))
        != "different"
    ]
    holders = list(_holders(plan, tier, new, read))
    if not holders:
        plan.drop(item, "None of the chat's characters knows it.")
    for owner, secondhand in holders:
        theirs = [match for match in matches if match.fact.owner == owner or match.fact.tier is not tier]
        content = new.model_copy(update={"secondhand": secondhand})
        before = next((fact for fact in lapsed if fact.owner == owner), None)
        _add_or_confirm(plan, tier, owner, content, theirs, read, before)


def _holders(plan: WritePlan, tier: Tier, content: Content, read: MessageHashes) -> Iterator[tuple[str, bool]]:
    """Yield each store that gets the fact, and whether its character knows it only secondhand."""
    stores = plan.inputs.stores
    if tier.owner is not Owner.EACH_MEMBER or not stores.members:
        yield stores.owner_of(tier, content), False
    elif content.secret_to:
        yield from ((member.key, False) for member in stores.members if member.name in content.secret_to)
    else:
        witnesses = plan.inputs.passage.witnesses(read, stores)
        yield from ((member.key, member not in witnesses) for member in stores.members)


def _add_or_confirm(
    plan: WritePlan,
    tier: Tier,
    owner: str,
    new: Content,
    matches: list[_Match],
    read: MessageHashes,
    before: Fact | None,
) -> None:
    inputs = plan.inputs

    def within_reach(labels: list[str]) -> list[str]:
        """Return the labelled facts that this item may affect. It never retires a fact in another member's store."""
        facts = (fact for fact in inputs.named_by(labels) if (fact.tier is WISHES) == (tier is WISHES))
        if new.secret_to:
            knowers = {owner} if owner else {m.key for m in inputs.stores.members if m.name in new.secret_to}
            return [f.id for f in facts if f.owner in knowers or (not f.owner and f.content.secret_to == new.secret_to)]
        return [fact.id for fact in facts if not owner or fact.owner in (owner, "")]

    replaces, contradicts = within_reach(new.replaces), within_reach(new.contradicts)
    for match in matches:
        old = match.fact
        if old.id in replaces or old.id in contradicts:
            continue
        if old.status == "retired":
            successor = inputs.known.facts[inputs.known.replaced_by[old.id]]
            if match.likeness == "same" and (inputs.is_later(successor) or old.id in successor.content.merges):
                return  # already known; otherwise the fact is true again, and is added again
        elif match.likeness == "opposite":
            contradicts.append(old.id)
        elif match.likeness == "fuller" and old.tier is tier and old.status == "active" and not old.by_user:
            replaces.append(old.id)
        elif match.likeness == "same" and not (replaces or contradicts):
            if old.tier is tier and old.status != "deleted":
                _confirm(plan, old, new.model_copy(update={"replaces": [], "contradicts": []}), read)
            return
    new = new.model_copy(update={"replaces": replaces, "contradicts": contradicts})
    if before:
        plan.write(Verb.CONFIRM, tier, owner, before.id, new.as_patch(), read)
    else:
        plan.tell(tier, owner, new, read)
    plan.counts.update(added=1, replaced=len(replaces))


def _confirm(plan: WritePlan, fact: Fact, said: Content, read: MessageHashes) -> None:
    """Plan a confirmation, unless the fact already has these messages as sources."""
    if not read.keys() <= fact.message_ids(plan.inputs.known.chat_id):
        patch = said.as_patch() | {"replaces": fact.content.replaces}
        patch.pop("merges", None)
        plan.write(Verb.CONFIRM, fact.tier, fact.owner, fact.id, patch, read)
        plan.counts["confirmed"] += 1
