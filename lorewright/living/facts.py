"""Facts and their revisions. A fact is the result of replaying the revisions that the story still supports."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache, reduce
from operator import attrgetter
from typing import Literal

from lorewright.chats.sources import MessageHashes, Support
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.living.content import Content
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape, Tier

FactStatus = Literal["active", "archived", "retired", "resolved", "deleted"]
IMPORTER = "smart-memory"
"""The job id of imported revisions."""
CLEARED = "cleared"
"""Marks the deletion of a fact that was erased with others and kept only so that the user can restore it."""
MARKED_AT = "marked_at"
"""In the `extra` of a secrecy mark: the id of the chat's newest message when the user set it."""
EVENT = "event"
"""In the `extra` of a user's change: it belongs to its point in the story, and corrects nothing before that."""
_WORDS = {"text", "resolution"}


class Verb(StrEnum):
    TELL = "tell"
    """Creates the fact, or adds to it."""
    CONFIRM = "confirm"
    """Adds evidence. Its text is used only if all earlier revisions have lost their support."""
    AMEND = "amend"
    """Changes the fact, but only while another revision creates it."""
    REVEAL = "reveal"
    """Adds the names in `secret_to` to the audience of a secret. Without names, it is no secret any more."""
    DELETE = "delete"


@dataclass(frozen=True, slots=True)
class VersionBasis:
    """What one version of a summary or a canon builds on."""

    link: str
    """The version's own id."""
    base: str | None = None
    """The `link` of the version that it extends."""
    through: int | None = None
    """For a summary, the id of the last message that it tells of."""
    repairs: list[str] = field(default_factory=list)
    """The stale versions that it corrects."""
    sources: dict[str, str] = field(default_factory=dict)
    """For a canon, the mark of each fact that went into it, by the fact's id."""


@dataclass(frozen=True, slots=True)
class Revision:
    id: int
    fact: str
    tier: Tier
    owner: str
    """The card or group that carries the fact into the story's later chats. Empty if it stays in its own chat."""
    chat_id: int | None
    job_id: str | None
    verb: Verb
    support: Support
    rank: int
    last_source_id: int
    created_at: float
    read: MessageHashes
    patch: JsonObject
    version: VersionBasis | None = None
    chapter: int = 0
    """The place of its chat in the story. What was written for a card counts as the last chat's."""

    @property
    def order(self) -> tuple[int, int, int, int]:
        """The sort key for story order. An old passage that is read late sorts before later passages."""
        return self.chapter, self.rank, self.last_source_id, self.id

    @property
    def replay_order(self) -> tuple[bool, tuple[int, int, int, int]]:
        """Within one fact, every story builds on what was written for the card."""
        return self.chat_id is not None, self.order

    @property
    def place(self) -> tuple[int, int]:
        """Its chat and message in the story."""
        return self.chapter, self.last_source_id

    @property
    def makes_a_secret(self) -> bool:
        return bool(self.patch.get("secret_to")) or self.patch.get("type") == "hiding"

    @property
    def counts(self) -> bool:
        typed = self.job_id is None and self.verb is Verb.TELL  # no job would write this fact again
        return self.support is Support.WHOLE or (
            self.support is Support.CHANGED and (typed or self.tier.outlives_edits)
        )


@dataclass(frozen=True, slots=True)
class Fact:
    id: str
    tier: Tier
    owner: str
    content: Content
    text: str
    evidence: tuple[Revision, ...]
    """The revisions that count, in story order."""
    stale: bool
    """Whether the text may depend on messages that have changed since."""
    status: FactStatus = "active"
    by_user: bool = False
    """Whether the user wrote or changed it."""
    confirmations: int = 0
    checkpoint: tuple[int, JsonObject] | None = field(default=None, compare=False, repr=False)
    """For a card, a number of revisions from the start of `evidence`, and the sum of their patches."""

    @property
    def first(self) -> Revision:
        return self.evidence[0]

    @property
    def last(self) -> Revision:
        return self.evidence[-1]

    def source_of(self, field: str) -> Revision:
        """The revision that last gave a card's field its value."""
        return next(
            (each for each in reversed(self.evidence) if (each.patch.get("fields") or {}).get(field)), self.last
        )

    @property
    def version(self) -> VersionBasis | None:
        return next((revision.version for revision in reversed(self.evidence) if revision.version), None)

    @property
    def is_current(self) -> bool:
        """Whether it is still true. An archived fact is, though it has no room in its block."""
        return self.status in ("active", "archived")

    @property
    def is_pinned(self) -> bool:
        """A thread is pinned by giving it an owner, who carries it into later chats."""
        return self.content.pinned or (self.tier is ARCS and bool(self.owner))

    @property
    def is_cleared(self) -> bool:
        """Unlike a fact that the user deleted by itself, a cleared one may be learnt again."""
        return self.status == "deleted" and CLEARED in self.last.patch

    @property
    def is_spoiler(self) -> bool:
        type_ = self.tier.types.get(self.content.type)
        return bool(self.content.secret_to or (type_ and type_.spoiler))

    def message_ids(self, chat_id: int) -> set[int]:
        return {id_ for revision in self.evidence if revision.chat_id == chat_id for id_ in revision.read}


def replay(history: Iterable[Revision], *, as_told: bool = False) -> Fact | None:
    """Build a fact from its revisions. With `as_told`, all of them count, even if their messages changed."""
    revisions = sorted(history, key=lambda revision: revision.replay_order)
    # Text that the user has edited is only marked stale, not dropped, when its messages change.
    reworded = any(each.verb is Verb.AMEND and each.job_id is None and _WORDS & each.patch.keys() for each in revisions)
    data: JsonObject = {}
    evidence: list[Revision] = []
    deleted = False
    counting = [r for r in revisions if as_told or r.counts or (reworded and r.support is Support.CHANGED)]
    opening = next((each for each in counting if each.verb in (Verb.TELL, Verb.CONFIRM)), None)
    if opening and opening.verb is Verb.CONFIRM:  # the confirmation replaces the lost TELL, and inherits its amendments
        counting = [opening, *(each for each in counting if each is not opening)]
    for revision in counting:
        if revision.verb not in (Verb.TELL, Verb.CONFIRM) and not evidence:
            continue
        if revision.verb is Verb.DELETE:
            deleted = True
        elif revision.verb is Verb.REVEAL:
            knew, told = data.get("secret_to"), revision.patch.get("secret_to")
            data = data | {"secret_to": list(dict.fromkeys([*knew, *told])) if knew and told else [], "witnesses": []}
        elif revision.verb is Verb.AMEND:
            data = merge_patch(data, revision.patch)
            if revision.job_id is None:
                deleted = False
        elif not evidence or (deleted and revision.verb is Verb.TELL):
            data, evidence, deleted = merge_patch({}, revision.patch), [], False
        elif revision.verb is Verb.TELL:
            data = merge_patch(data, revision.patch)
        evidence.append(revision)
    if not evidence:
        return None
    stale = bool(flawed_versions(evidence))
    tier, content = evidence[0].tier, _content(evidence[0].tier, data)
    owner = next((each for each in reversed(evidence) if each.verb is Verb.TELL), evidence[0]).owner
    status: FactStatus = "resolved" if content.resolved else "retired" if content.ended else "active"
    by_user = any(revision.job_id is None for revision in evidence)
    confirmations = sum(revision.verb is Verb.CONFIRM for revision in evidence[1:])
    return Fact(
        evidence[0].fact,
        tier,
        owner,
        content,
        tier.wording(content),
        tuple(evidence),
        stale,
        "deleted" if deleted else status,
        by_user,
        confirmations,
    )


def flawed_versions(evidence: Iterable[Revision]) -> set[str | None]:
    """Return the versions under a fact's present text whose messages have changed, by their `link`.

    A version that extends another inherits its flaws, but for those that it `repairs`. A missing version is a flaw.
    """
    by_link: dict[str | None, set[str | None]] = {}
    flaws: set[str | None] = set()
    for revision in evidence:
        if revision.verb is Verb.TELL:
            version = revision.version
            link, inherited = version.link if version else None, set[str | None]()
            if version and version.base:
                inherited = by_link.get(version.base, {version.base}) - set(version.repairs)
            flaws = by_link[link] = inherited | ({link} if revision.support is Support.CHANGED else set())
    return flaws


def updated(card: Fact | None, changes: Iterable[Revision]) -> Fact | None:
    """The card with `changes` added, or `None` if it must be replayed.

    A card gains a revision in every pass, so only the revisions after those of the last pass are added up again.
    """
    if card is None or card.tier.shape is not Shape.CARDS or card.status != "active" or card.stale:
        return None
    in_order = attrgetter("replay_order")
    new = sorted(changes, key=in_order)
    at = bisect_left(card.evidence, new[0].replay_order, key=in_order)
    later = sorted([*new, *card.evidence[at:]], key=in_order)
    summed, data = card.checkpoint if card.checkpoint and card.checkpoint[0] <= at else (0, {})
    is_plain = all(each.verb is Verb.TELL and each.support is Support.WHOLE and each.job_id for each in new)
    is_new = at and len({each.id for each in later}) == len(later)
    is_a_sum = all(each.verb is Verb.TELL for each in later) and all(
        each.verb in (Verb.TELL, Verb.AMEND, Verb.DELETE) for each in card.evidence[summed:at]
    )
    if not (is_plain and is_new and is_a_sum and later[-1].support is Support.WHOLE):
        return None
    evidence, reach = (*card.evidence[:at], *later), at + later.index(new[-1]) + 1
    data = reduce(merge_patch, (each.patch for each in evidence[summed:reach] if each.verb is not Verb.DELETE), data)
    content = _content(card.tier, reduce(merge_patch, (each.patch for each in evidence[reach:]), data))
    text, owner = card.tier.wording(content), later[-1].owner
    return replace(card, content=content, text=text, owner=owner, evidence=evidence, checkpoint=(reach, data))


def _content(tier: Tier, data: JsonObject) -> Content:
    """Each revision was checked as it was written, and a sum of them may pass a limit without being wrong."""
    content = _BLANK.model_copy(update=tier.trim(data) if tier.trim else data)
    object.__setattr__(content, "__pydantic_fields_set__", _shared(frozenset(content.model_fields_set)))
    return content


@lru_cache(maxsize=256)
def _shared(names: frozenset[str]) -> set[str]:
    """A set of field names for each fact would take a fifth of its memory. `Content` is frozen, so they can share."""
    return set(names)


_BLANK = Content()
