"""The ranked always-on facts for one speaker. They are computed once for each state of the memory."""

import gc
from collections import defaultdict
from dataclasses import dataclass, field, replace

from lorewright.books.privacy.known_secrets import KnownSecrets, secrets_of
from lorewright.books.privacy.leaks import Secret
from lorewright.cache import CHAT_CACHE, Derived
from lorewright.context.blocks import ALWAYS_ON, BLOCKS, BlockName
from lorewright.context.prompt.packing import Candidate, cost_of
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.view import SearchableChat
from lorewright.fair_lock import FairLocks
from lorewright.living.audience import Audience
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.facts import Fact
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE

_CONTRADICTED = 50
_MOST_SPEAKERS = 16
_MOST_OFFERED = 500
_BACKGROUND = (PROFILES, SCENES, RELATIONSHIPS)
_MANY_FACTS = 1000
_BYTES_A_CANDIDATE = 200
_BYTES_A_SECRET = 5000


@dataclass
class SpeakerCandidates:
    view: SpeakerView
    offered: dict[BlockName, list[Candidate]] = field(default_factory=dict)
    """The items for each block, most valuable first."""
    refused: dict[BlockName, list[Fact]] = field(default_factory=lambda: defaultdict(list))

    def __len__(self) -> int:
        return sum(map(len, self.offered.values())) + sum(map(len, self.refused.values()))


Speaker = tuple[Audience, str, bool, tuple[Secret, ...]]
"""The arguments of a `SpeakerView`, after the memory."""
BySpeaker = dict[Speaker, SpeakerCandidates]
_CANDIDATES = Derived[BySpeaker](lambda by_speaker: _BYTES_A_CANDIDATE * sum(map(len, list(by_speaker.values()))))
_RANKING = FairLocks()
_PRIVATE = Derived[KnownSecrets](lambda known: _BYTES_A_SECRET * len(known.secrets))


def speaker_of(view: SearchableChat, name: str | None) -> Speaker:
    chat, choices = view.chat, view.settings.context
    audience = Audience.of(name, view.stores, view.settings, view.known, chat.user_name or "")
    version = [(book.name, book.revision) for book in view.books], view.settings.cast
    private = CHAT_CACHE.get(chat.key, _PRIVATE, version, lambda _: secrets_of(view.tx, chat))
    return audience, choices.secondhand, bool(choices.include_unaware), private.kept_from(audience.names)


def candidates_for(chat_key: str, known: ChatMemory, speaker: Speaker) -> SpeakerCandidates:
    by_speaker = CHAT_CACHE.get(chat_key, _CANDIDATES, known, lambda _: {})
    with _RANKING.take(chat_key):  # a turn may arrive while `prepare_candidates` is at work
        if (candidates := by_speaker.get(speaker)) is None:
            if len(by_speaker) >= _MOST_SPEAKERS:
                by_speaker.clear()
            candidates = by_speaker[speaker] = _rank(SpeakerView(known, *speaker))
    return candidates


def prepare_candidates(chat_key: str, known: ChatMemory, speaker: Speaker) -> None:
    """Cache everything that a turn works out by going through all the facts."""
    view = candidates_for(chat_key, known, speaker).view
    _ = known.facts, view.ended_by_source, view.changed_by_source
    gc.collect(0)  # ranking makes many objects, and collecting them would otherwise fall into the turn


def slow_speaker(chat_key: str) -> Speaker | None:
    """The chat's latest speaker in this process, if ranking their facts takes longer than a turn should wait."""
    ranked = list((CHAT_CACHE.peek(chat_key, _CANDIDATES) or {}).items())
    return ranked[-1][0] if ranked and len(ranked[-1][1].view.known.replayed) >= _MANY_FACTS else None


def candidate_of(view: SpeakerView, fact: Fact, reason: str, match: float | None = None, detail: str = "") -> Candidate:
    text, objection = view.tell(fact)
    return Candidate(text, cost_of(text), objection or reason, (0, *fact.first.order), fact, None, match, detail)


def _always_on(view: SpeakerView, fact: Fact, *, is_all_there_is: bool) -> Candidate:
    """While a tier has archived nothing, the story is short enough to be told whole, but for its trifles."""
    is_ranked = fact.tier.shape is Shape.SENTENCES and fact.tier.cap is not None
    important = fact.by_user or fact.content.importance >= (2 if is_all_there_is or not is_ranked else 3)
    is_background = fact.tier in _BACKGROUND or (
        fact.tier is STATE and not _is_on_stage(fact.content.subject, view.audience)
    )
    return replace(candidate_of(view, fact, "always_on"), important=important and not is_background)


def worth_of(known: ChatMemory, fact: Fact) -> float:
    return known.worth(fact) - _CONTRADICTED * (fact.id in known.contradictions)


def _rank(view: SpeakerView) -> SpeakerCandidates:
    known, candidates = view.known, SpeakerCandidates(view)
    for name in ALWAYS_ON:
        tier, newest_first, offered = TIERS[name], BLOCKS[name].newest_first, []
        for fact in reversed(known.active(tier)):
            if not (view.tell(fact).objection or _between_others(fact, view.audience)):
                offered.append(fact)
            elif view.audience.holds(fact) or fact.is_spoiler:
                candidates.refused[name].append(fact)
        offered.sort(key=lambda fact: fact.last.order[:2] if newest_first else (worth_of(known, fact), 0), reverse=True)
        if tier is STATE:  # those who are about to act come before things
            offered.sort(key=lambda card: not _is_on_stage(card.content.subject, view.audience))
        is_whole = tier is not SESSION and not any(fact.status == "archived" for fact in known.of(tier))
        candidates.offered[name] = [
            _always_on(view, fact, is_all_there_is=is_whole) for fact in offered[:_MOST_OFFERED]
        ]
    return candidates


def _between_others(fact: Fact, audience: Audience) -> bool:
    pair = fact.content.subject, fact.content.target
    return fact.tier is RELATIONSHIPS and not audience.knows_the_mind_of(*pair) and audience.player not in pair


def _is_on_stage(name: str, audience: Audience) -> bool:
    return audience.is_among(name) or name == audience.player or audience.stores.named(name) is not None
