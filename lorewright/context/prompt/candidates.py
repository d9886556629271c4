"""The ranked always-on facts for one speaker. They are computed once for each state of the memory."""

from collections import defaultdict
from dataclasses import dataclass, field

from lorewright.cache import CHAT_CACHE, Derived
from lorewright.context.blocks import ALWAYS_ON, BLOCKS, BlockName
from lorewright.context.prompt.audience import Audience
from lorewright.context.prompt.packing import Candidate, cost_of
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.relationships import RELATIONSHIPS

_CONTRADICTED = 50
_MOST_SPEAKERS = 16
_MANY_FACTS = 1000
_BYTES_A_CANDIDATE = 200


@dataclass
class SpeakerCandidates:
    facts_ranked: int = 0
    """How many facts the chat had. Archived ones count, since choosing them is most of the work."""
    offered: dict[BlockName, list[Candidate]] = field(default_factory=dict)
    refused: dict[BlockName, list[Candidate]] = field(default_factory=lambda: defaultdict(list))
    secret_messages: set[int] = field(default_factory=set)
    """The ids of the source messages of secrets that this speaker must not learn."""

    def __len__(self) -> int:
        return sum(map(len, (*self.offered.values(), *self.refused.values())))


BySpeaker = dict[tuple[Audience, str], SpeakerCandidates]
"""Candidates by the speaker and the user's name."""
_CANDIDATES = Derived[BySpeaker](lambda by_speaker: _BYTES_A_CANDIDATE * sum(map(len, list(by_speaker.values()))))


def candidates_for(chat_key: str, known: ChatMemory, audience: Audience, user: str) -> SpeakerCandidates:
    by_speaker = CHAT_CACHE.get(chat_key, _CANDIDATES, known, lambda _: {})
    if (candidates := by_speaker.get((audience, user))) is None:
        if len(by_speaker) >= _MOST_SPEAKERS:
            by_speaker.clear()
        candidates = by_speaker[audience, user] = _rank(known, audience, user)
    return candidates


def slow_speaker(chat_key: str) -> tuple[Audience, str] | None:
    """The chat's latest speaker in this process, if ranking their facts takes longer than a turn should wait."""
    ranked = list((CHAT_CACHE.peek(chat_key, _CANDIDATES) or {}).items())
    return ranked[-1][0] if ranked and ranked[-1][1].facts_ranked >= _MANY_FACTS else None


def candidate_of(
    fact: Fact, audience: Audience, reason: str, match: float | None = None, detail: str = ""
) -> Candidate:
    text = audience.wording(fact)
    return Candidate(text, cost_of(text), reason, (0, *fact.first.order), fact, None, match, detail)


def worth_of(known: ChatMemory, fact: Fact) -> float:
    return known.worth(fact) - _CONTRADICTED * (fact.id in known.contradictions)


def _rank(known: ChatMemory, audience: Audience, user: str) -> SpeakerCandidates:
    candidates = SpeakerCandidates(len(known.replayed))
    for name in ALWAYS_ON:
        tier, newest_first, offered = TIERS[name], BLOCKS[name].newest_first, []
        for fact in reversed(known.active(tier)):
            objection = audience.objection(fact) or ("not_involved" if _between_others(fact, audience, user) else None)
            if not objection:
                offered.append(fact)
            elif audience.holds(fact) or fact.is_spoiler:
                candidates.refused[name].append(candidate_of(fact, audience, objection))
        offered.sort(key=lambda fact: fact.last.rank if newest_first else worth_of(known, fact), reverse=True)
        candidates.offered[name] = [candidate_of(fact, audience, "always_on") for fact in offered]
    secrets = (fact for fact in known.replayed.values() if fact.content.secret_to or fact.content.type == "hiding")
    for secret in secrets:
        told_in_the_open = not (secret.content.secret_to or audience.stores.is_group)
        if secret.status != "deleted" and not told_in_the_open and audience.is_kept_from(secret):
            candidates.secret_messages |= secret.message_ids(known.chat_id)
    return candidates


def _between_others(fact: Fact, audience: Audience, user: str) -> bool:
    pair = fact.content.subject, fact.content.target
    return fact.tier is RELATIONSHIPS and not audience.is_among(*pair) and user not in pair
