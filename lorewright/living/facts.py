"""Facts and their revisions. A fact is the result of replaying the revisions that the story still supports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import reduce
from typing import Literal

from lorewright.jsontext import JsonObject, merge_patch
from lorewright.living.content import Content
from lorewright.living.tiers.base import Shape, Tier

MessageHashes = Mapping[int, str | None]
"""The hash that was read, by message id. An id without a hash only marks the range."""
FactStatus = Literal["active", "archived", "retired", "resolved", "deleted"]
IMPORTER = "smart-memory"
"""The job id of imported revisions."""
CLEARED = "cleared"
"""Marks the deletion of a fact that was erased with others and kept only so that the user can restore it."""
_WORDS = {"text", "resolution"}


class Verb(StrEnum):
    TELL = "tell"
    """Creates the fact, or adds to it."""
    CONFIRM = "confirm"
    """Adds evidence. Its text is used only if all earlier revisions have lost their support."""
    AMEND = "amend"
    """Changes the fact, but only while another revision creates it."""
    DELETE = "delete"


class Support(StrEnum):
    """The state of a revision's source messages."""

    WHOLE = "whole"
    CHANGED = "changed"
    GONE = "gone"
    UNDONE = "undone"

    @classmethod
    def of(cls, read: MessageHashes, now: Mapping[int, str]) -> "Support":
        if all(hash_ is None or now.get(id_) == hash_ for id_, hash_ in read.items()):
            return cls.WHOLE
        return cls.CHANGED if any(id_ in now for id_ in read) else cls.GONE


@dataclass(frozen=True, slots=True)
class Revision:
    id: int
    fact: str
    tier: Tier
    owner: str
    """The store that carries the fact into other chats. Empty if it stays in its own chat."""
    chat_id: int | None
    job_id: str | None
    verb: Verb
    support: Support
    rank: int
    last_source_id: int
    created_at: float
    read: MessageHashes
    patch: JsonObject

    @property
    def order(self) -> tuple[int, int, int]:
        """The sort key for story order. An old passage that is read late sorts before later passages."""
        return self.rank, self.last_source_id, self.id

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

    @property
    def first(self) -> Revision:
        return self.evidence[0]

    @property
    def last(self) -> Revision:
        return self.evidence[-1]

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
    revisions = sorted(history, key=lambda revision: revision.order)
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
        if revision.verb in (Verb.AMEND, Verb.DELETE) and not evidence:
            continue
        if revision.verb is Verb.DELETE:
            deleted = True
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
    owner = next((revision.owner for revision in reversed(evidence) if revision.owner), "")
    status: FactStatus = "deleted" if deleted else "resolved" if content.resolved else "active"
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
        status,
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
            extra = revision.patch.get("extra", {})
            base, link = extra.get("continues"), extra.get("link")
            inherited = by_link.get(base, {base}) - set(extra.get("repairs") or ()) if base else set()
            flaws = by_link[link] = inherited | ({link} if revision.support is Support.CHANGED else set())
    return flaws


def updated(card: Fact | None, changes: Iterable[Revision]) -> Fact | None:
    """The card with `news` added, or `None` if it must be replayed. A card gains a revision in every pass."""
    if card is None or card.tier.shape is not Shape.CARDS or card.tier.trim or card.status != "active" or card.stale:
        return None
    later = sorted(changes, key=lambda revision: revision.order)
    is_plain = all(each.verb is Verb.TELL and each.support is Support.WHOLE and each.job_id for each in later)
    if not is_plain or later[0].order <= card.last.order:
        return None
    content = _content(card.tier, reduce(merge_patch, (each.patch for each in later), card.content.as_patch()))
    return replace(card, content=content, text=card.tier.wording(content), evidence=(*card.evidence, *later))


def _content(tier: Tier, data: JsonObject) -> Content:
    """Each revision was checked as it was written, and a sum of them may pass a limit without being wrong."""
    return _BLANK.model_copy(update=tier.trim(data) if tier.trim else data)


_BLANK = Content()
