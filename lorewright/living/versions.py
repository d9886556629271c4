"""Versions of a summary or a canon. Each has its own id and the id of the version that it extends."""

import secrets
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from lorewright.jsontext import digest
from lorewright.living.facts import Fact, Revision, Verb, VersionBasis, replay

ENDED = "ended"
"""In place of a fact's mark: the version was told that the fact is no longer true."""


def on_top_of(base: Fact | None) -> VersionBasis:
    return VersionBasis(secrets.token_hex(6), _link_of(base))


def identity(version: Fact | None) -> str:
    """Return a digest that changes when a job or the user replaces the text."""
    return digest(version.text, _link_of(version)) if version else ""


def _link_of(text: Fact | None) -> str | None:
    return text.version.link if text and text.version else None


def newest_first(fact: Fact | None, wanted: Callable[[Revision], bool] = lambda _: True) -> Iterator[Fact]:
    """Yield each version, newest first, with the corrections made to it before the next."""
    evidence = fact.evidence if fact else ()
    end = len(evidence)
    for at in reversed(range(end)):
        if evidence[at].verb is Verb.TELL:
            if wanted(evidence[at]) and (version := replay(evidence[:end], as_told=True)):
                yield version
            end = at


def last_valid(head: Fact, is_stale: Callable[[Fact], bool] = lambda version: version.stale) -> Fact | None:
    """Return the newest version that is not stale, or `head` if going back would lose the user's edits."""
    for version in newest_first(head):
        if not is_stale(version):
            return version
        if version.last.job_id is None:
            return head
    return None


def marks_of(facts: Iterable[Fact]) -> dict[str, str]:
    return {fact.id: digest(fact.text, fact.content.resolved, fact.content.resolution) for fact in facts}


def sources_of(version: Fact | None) -> dict[str, str]:
    """Return the `marks_of` the facts that went into this version or any version that it extends."""
    sources: dict[str, str] = {}
    wanted = _link_of(version)
    for revision in reversed(version.evidence if version else ()):
        if revision.version and revision.version.link == wanted:
            sources, wanted = revision.version.sources | sources, revision.version.base
    return sources


def has_lost_a_source(version: Fact, facts: Mapping[str, Fact], ever_known: Container[str]) -> bool:
    """Whether a source was removed or edited by the user. Replaced ones and other chats' do not count."""
    for id_, mark in sources_of(version).items():
        if mark == ENDED:
            continue
        if (fact := facts.get(id_)) is None:
            if id_ in ever_known:
                return True
        elif fact.status == "deleted" or (fact.by_user and marks_of([fact])[id_] != mark):
            return True
    return False


def fold_version(fold: Fact) -> str:
    return digest(fold.id, fold.content.text)
