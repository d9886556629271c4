"""Filing the tiers that are lists of sentences: long-term facts, session details, knowledge and arcs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lorewright.books.excerpts import distinctive_words
from lorewright.living.content import Content
from lorewright.living.extraction.duplicates import SAME_TOPIC, Likeness, likeness
from lorewright.living.extraction.reply import CONFIRMS, MERGES
from lorewright.living.extraction.write_plan import WritePlan
from lorewright.living.facts import Fact, MessageHashes, Verb
from lorewright.living.tiers import EXTRACTED, TIERS
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Owner, Shape, Tier
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.living.tiers.session import SESSION

_TIERS = [tier for tier in EXTRACTED if tier.shape is Shape.SENTENCES]
_GIVES_A_SECRET_AWAY = 0.6
_MOST_TRIGGERS = 6


@dataclass(frozen=True)
class _Match:
    fact: Fact
    likeness: Likeness


def file_statements(filing: WritePlan) -> None:
    briefing = filing.briefing
    findings = [finding for tier in _TIERS for finding in filing.findings.of(tier.name)]
    known = [fact for tier in _TIERS for fact in briefing.known.of(tier)]
    texts = [finding.content.text for finding in findings]
    scores = briefing.compare(texts, [*(fact.content.text for fact in known), *texts]) if findings else ()
    predecessors = _predecessors(filing, findings)
    kept: list[int] = []
    for index, (finding, row) in enumerate(zip(findings, scores, strict=True)):
        among_themselves = row[len(known) :]
        if any(_repeats(finding, findings[other], among_themselves[other]) for other in kept):
            continue
        kept.append(index)
        alike = [(fact, score) for fact, score in zip(known, row, strict=False) if score >= _GIVES_A_SECRET_AWAY]
        beside = [
            other.content for other, s in zip(findings, among_themselves, strict=True) if s >= _GIVES_A_SECRET_AWAY
        ]
        held = [fact.content for fact, _ in alike if fact.status == "active"]
        _file(filing, finding, alike, _keepers(filing, finding, [*beside, *held]), predecessors[index])


def file_confirmations(filing: WritePlan) -> None:
    """A confirmation keeps a fact alive when its first source goes, so it counts only if it cites its own."""
    passage = filing.briefing.passage
    touched = {id_ for write in filing.writes for id_ in (write.fact, *write.patch.get("replaces", ()))}
    for finding in filing.findings.of(CONFIRMS.name):
        facts = [fact for fact in filing.briefing.named_by([finding.note]) if fact.id not in touched]
        if facts and passage.bears_out(facts[0].text, finding.cited):
            for fact in facts:
                _confirm(filing, fact, fact.content, filing.evidence(finding, fact.text))
                touched.add(fact.id)


def file_merges(filing: WritePlan) -> None:
    """The merged fact rests on its parts and on no message, and is made in each store that has them all."""
    offered = {fact.id for group in filing.briefing.overlaps for note in group for fact in note}
    offered -= {id_ for write in filing.writes for id_ in write.patch.get("replaces", ())}
    for finding in filing.findings.of(MERGES.name):
        labels = set(finding.content.merges)
        facts = filing.briefing.named_by(sorted(labels))
        if len(labels) < 2 or not facts or any(f.id not in offered or f.tier is not facts[0].tier for f in facts):
            filing.drop(finding, "It does not merge notes that overlap.")
            continue
        for owner in dict.fromkeys(fact.owner for fact in facts):
            if len(parts := [fact for fact in facts if fact.owner == owner]) == len(labels):
                contents = [part.content for part in parts]
                merged = {
                    "text": finding.content.text,
                    "merges": [part.id for part in parts],
                    "replaces": [],
                    "secondhand": all(content.secondhand for content in contents),
                    **{key: _union(contents, key) for key in ("entities", "triggers", "contradicts")},
                }
                weightiest = max(parts, key=filing.briefing.known.worth)
                filing.tell(weightiest.tier, owner, weightiest.content.model_copy(update=merged), {})
                filing.counts["merged"] += len(parts)
        offered -= {fact.id for fact in facts}


def _predecessors(filing: WritePlan, findings: Sequence[ExtractedItem]) -> list[list[Fact]]:
    """For each finding: what an earlier reading made of the same matter, before one of its messages was changed.

    It takes that fact's place, or correcting a typo would bring back what has since been replaced, closed or deleted.
    """
    known, texts = filing.briefing.known, [finding.content.text for finding in findings]
    lapsed = known.lapsed_from(filing.briefing.passage.read.keys()) if known.readings.lapsed and texts else []
    merged = {part for fact in known.replayed.values() for part in fact.content.merges} if lapsed else set()
    found: list[list[Fact]] = [[] for _ in findings]
    for old, row in zip(lapsed, filing.briefing.compare([f.content.text for f in lapsed], texts), strict=True):
        score, index = max((score, index) for index, score in enumerate(row))
        new = findings[index]
        how = likeness(new.content.text, old.content.text, score)
        close = how == "same" or (score >= SAME_TOPIC and how != "opposite" and old.id not in merged)
        if close and old.tier.name == new.part:
            found[index].append(old)
    return found


def _union(contents: Sequence[Content], key: str) -> list[str]:
    return list(dict.fromkeys(value for content in contents for value in getattr(content, key)))[:50]


def _repeats(new: ExtractedItem, earlier: ExtractedItem, score: float) -> bool:
    comparable = _comparable(TIERS[new.part], new.content, TIERS[earlier.part], earlier.content)
    return comparable and likeness(new.content.text, earlier.content.text, score) == "same"


def _comparable(tier: Tier, new: Content, other_tier: Tier, other: Content) -> bool:
    """A session detail may repeat a long-term fact. Two people who know one thing repeat nothing."""
    if tier is KNOWLEDGE and (new.type, new.subject, new.target) != (other.type, other.subject, other.target):
        return False
    return tier is other_tier or (tier, other_tier) == (SESSION, LONG_TERM)


def _keepers(filing: WritePlan, finding: ExtractedItem, alike: Sequence[Content]) -> list[str]:
    """Who may know it; nobody is named if all may.

    A model that notes a secret and also states it as an open fact has not made it common knowledge.
    """
    stores, named = filing.briefing.stores, filing.keepers_of(finding.content)
    if finding.part == KNOWLEDGE.name or not stores.is_group:
        return []
    if named:
        return named
    hiders = [filing.proper_name(content.subject) for content in alike if content.type == "hiding"]
    unaware = {filing.member_called(content.subject) for content in alike if content.type == "unaware"}
    if hiders or unaware - {None}:
        return list(dict.fromkeys(hiders)) or [m.name for m in stores.members if m not in unaware] or ["nobody"]
    return []


def _file(
    filing: WritePlan, finding: ExtractedItem, alike: list[tuple[Fact, float]], keepers: list[str], lapsed: list[Fact]
) -> None:
    briefing, tier, read = filing.briefing, TIERS[finding.part], filing.evidence(finding, finding.content.text)
    new = filing.properly_named(finding)
    entities = list(dict.fromkeys(map(briefing.registry.proper_name, new.entities)))
    triggers = distinctive_words(new.text)[:_MOST_TRIGGERS] if tier is LONG_TERM else []
    new = new.model_copy(update={"entities": entities, "triggers": triggers, "secret_to": keepers})
    matches = [
        _Match(fact, how)
        for fact, score in sorted(alike, key=lambda pair: -pair[1])
        if _comparable(tier, new, fact.tier, fact.content)
        and (how := likeness(new.text, fact.content.text, score, same_type=new.type == fact.content.type))
        != "different"
    ]
    holders = list(_holders(filing, tier, new, read))
    if not holders:
        filing.drop(finding, "None of the chat's characters knows it.")
    for owner, secondhand in holders:
        theirs = [match for match in matches if match.fact.owner == owner or match.fact.tier is not tier]
        content = new.model_copy(update={"secondhand": secondhand})
        before = next((fact for fact in lapsed if fact.owner == owner), None)
        _add_or_confirm(filing, tier, owner, content, theirs, read, before)


def _holders(filing: WritePlan, tier: Tier, content: Content, read: MessageHashes) -> Iterator[tuple[str, bool]]:
    """The stores that it goes to, each with whether its character has it only by hearsay."""
    stores = filing.briefing.stores
    if tier.owner is not Owner.EACH_MEMBER or not stores.members:
        yield stores.owner_of(tier, content), False
    elif content.secret_to:
        yield from ((member.key, False) for member in stores.members if member.name in content.secret_to)
    else:
        witnesses = filing.briefing.passage.witnesses(read, stores)
        yield from ((member.key, member not in witnesses) for member in stores.members)


def _add_or_confirm(
    filing: WritePlan,
    tier: Tier,
    owner: str,
    new: Content,
    matches: list[_Match],
    read: MessageHashes,
    before: Fact | None,
) -> None:
    briefing = filing.briefing

    def within_reach(labels: list[str]) -> list[str]:
        """What one member learns retires nothing in the store of another."""
        facts = (fact for fact in briefing.named_by(labels) if fact.tier is not ARCS)
        if new.secret_to:
            keepers = {owner} if owner else {m.key for m in briefing.stores.members if m.name in new.secret_to}
            return [f.id for f in facts if f.owner in keepers or (not f.owner and f.content.secret_to == new.secret_to)]
        return [fact.id for fact in facts if not owner or fact.owner in (owner, "")]

    replaces, contradicts = within_reach(new.replaces), within_reach(new.contradicts)
    for match in matches:
        old = match.fact
        if old.id in replaces or old.id in contradicts:
            continue
        if old.status == "retired":
            successor = briefing.known.facts[briefing.known.replaced_by[old.id]]
            if match.likeness == "same" and (briefing.is_later(successor) or old.id in successor.content.merges):
                return  # old news; otherwise it has become true again, and is told anew
        elif match.likeness == "opposite":
            contradicts.append(old.id)
        elif match.likeness == "fuller" and old.tier is tier and old.status == "active" and not old.by_user:
            replaces.append(old.id)
        elif match.likeness == "same" and not (replaces or contradicts):
            if old.tier is tier and old.status != "deleted":
                _confirm(filing, old, new.model_copy(update={"replaces": [], "contradicts": []}), read)
            return
    new = new.model_copy(update={"replaces": replaces, "contradicts": contradicts})
    if before:
        filing.write(Verb.CONFIRM, tier, owner, before.id, new.as_patch(), read)
    else:
        filing.tell(tier, owner, new, read)
    filing.counts.update(added=1, replaced=len(replaces))


def _confirm(filing: WritePlan, fact: Fact, said: Content, read: MessageHashes) -> None:
    """Reading the same messages twice is no new evidence."""
    if not read.keys() <= fact.message_ids(filing.briefing.known.chat_id):
        patch = said.as_patch() | {"replaces": fact.content.replaces}
        patch.pop("merges", None)
        filing.write(Verb.CONFIRM, fact.tier, fact.owner, fact.id, patch, read)
        filing.counts["confirmed"] += 1
