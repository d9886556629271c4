"""Texts that grow. Each version of a summary or a canon names itself, and the version that it was written on top of."""

import secrets
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from lorewright.jsontext import JsonObject, digest, object_at
from lorewright.living.content import Content
from lorewright.living.facts import Fact, Revision, Verb, replay


def on_top_of(base: Fact | None, text: str, **extra: object) -> Content:
    continues = base.content.extra.get("link", False) if base else False
    return Content(text=text, extra={"link": secrets.token_hex(6), "continues": continues, **extra})


def identity(version: Fact | None) -> str:
    """Changes when a job or the user replaces the text."""
    return digest(version.text, version.content.extra.get("link")) if version else ""


def newest_first(fact: Fact | None, wanted: Callable[[Revision], bool] = lambda _: True) -> Iterator[Fact]:
    """Each version, with the corrections that were made to it before the next."""
    evidence = fact.evidence if fact else ()
    end = len(evidence)
    for at in reversed(range(end)):
        if evidence[at].verb is Verb.TELL:
            if wanted(evidence[at]) and (version := replay(evidence[:end], as_told=True)):
                yield version
            end = at


def last_sound(head: Fact, is_stale: Callable[[Fact], bool] = lambda version: version.stale) -> Fact | None:
    """What to write on top of, so that nothing wrong is carried on. The user's words are never given up for that."""
    for version in newest_first(head):
        if not is_stale(version):
            return version
        if version.last.job_id is None:
            return head
    return None


def marks_of(facts: Iterable[Fact]) -> dict[str, str]:
    return {fact.id: digest(fact.text, fact.content.resolved, fact.content.resolution) for fact in facts}


def sources_of(version: Fact | None) -> dict[str, str]:
    """The `marks_of` the facts that went into it, or into any version under it."""
    sources: dict[str, str] = {}
    wanted = version and version.content.extra.get("link")
    for revision in reversed(version.evidence if version else ()):
        extra: JsonObject = object_at(revision.patch, "extra")
        if wanted and revision.job_id and extra.get("link") == wanted:
            sources, wanted = dict(extra.get("sources", ())) | sources, extra.get("continues")
    return sources


def has_lost_a_source(version: Fact, facts: Mapping[str, Fact], ever_known: Container[str]) -> bool:
    """A source that only another chat can see is not judged. One that the story has moved on from is not lost."""
    for id_, mark in sources_of(version).items():
        if (fact := facts.get(id_)) is None:
            if id_ in ever_known:
                return True
        elif fact.status == "deleted" or (fact.by_user and marks_of([fact])[id_] != mark):
            return True
    return False
