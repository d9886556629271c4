"""What each item of a context rests on, so that a client's saved copy can lose exactly what is no longer true."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from lorewright.chats import chats
from lorewright.chats.sources import Support
from lorewright.context.prompt.answer import ItemSource, Section, ToldEntry
from lorewright.context.prompt.packing import BlockDraft, Candidate
from lorewright.context.view import SearchableChat
from lorewright.db.database import Tx
from lorewright.db.tables import FactRevision
from lorewright.jsontext import JsonObject, digest
from lorewright.living import fact_counter
from lorewright.living.facts import Fact
from lorewright.ranges import Span, spans_of

_MOST_LISTED = 50
"""A fact with more source messages, such as a summary, names only the range from the first to the last."""


def facts_version(tx: Tx) -> str:
    """Return a token that changes whenever any fact of the workspace does."""
    return f"{tx.workspace.fact_era}:{tx.workspace.fact_ticks}" if tx.workspace.fact_era else ""


def note_settings_change(tx: Tx, patch: JsonObject) -> None:
    """Change the version if the patch may turn the context off, so that clients check the contexts that they saved."""
    if "remember" in patch or "context" in patch:
        fact_counter.tick(tx)


def sections_of(view: SearchableChat, drafts: Sequence[BlockDraft]) -> list[Section]:
    cited = {item.fact.id: _cited_ids(item.fact, view.chat.id) for d in drafts for item in d.chosen if item.fact}
    positions = chats.positions(view.tx, view.chat, {id_ for ids, _ in cited.values() for id_ in ids})

    def source(item: Candidate, line: str) -> ItemSource:
        if item.fact is None:
            spans = spans_of([] if item.position is None else [item.position])
        else:
            ids, is_range = cited[item.fact.id]
            found = sorted(positions[id_] for id_ in ids if id_ in positions)
            spans = [Span(found[0], found[-1])] if is_range and found else spans_of(found)
        fact, mark = (item.fact.id, _mark_of(item.fact)) if item.fact else (None, None)
        entry = ToldEntry(book=item.entry.book, uid=item.entry.uid) if item.entry else None
        return ItemSource(line=line, entry=entry, fact=fact, mark=mark, messages=[(s.start, s.end) for s in spans])

    return [
        Section(tier=d.name, before=d.frame[0], after=d.frame[1], items=[source(*each) for each in d.lines])
        for d in drafts
    ]


def outdated(view: SearchableChat, version: str, marks: Mapping[str, str]) -> list[str]:
    """Return the ids of the facts that are no longer as they were when they got these marks, at `version`."""
    if not _may_have_changed(view, version):
        return []
    facts = view.known.facts
    return [id_ for id_, mark in marks.items() if id_ not in facts or _mark_of(facts[id_]) != mark]


def _may_have_changed(view: SearchableChat, version: str) -> bool:
    """Ignore what jobs merely added in other chats, or every extraction would load every chat's memory."""
    era, _, ticks = version.partition(":")
    workspace = view.tx.workspace
    if not (workspace.fact_era == era and ticks.isdecimal() and int(ticks) <= workspace.fact_ticks):
        return True
    since = select(FactRevision.id).filter_by(workspace_id=workspace.id).where(FactRevision.changed > int(ticks))
    is_correction = FactRevision.job_id.is_(None) | (FactRevision.support != Support.WHOLE)
    return view.tx.first(since.where((FactRevision.chat_id == view.chat.id) | is_correction)) is not None


def _mark_of(fact: Fact) -> str:
    return digest(fact.content.as_patch(), fact.owner, fact.is_current or fact.status, fact.stale)


def _cited_ids(fact: Fact, chat_id: int) -> tuple[set[int], bool]:
    """Return the ids of the fact's source messages, and whether they are only the two ends of a range."""
    ids = {id_ for each in fact.evidence if each.chat_id == chat_id for id_, hash_ in each.read.items() if hash_}
    if len(ids) <= _MOST_LISTED:
        return ids, False
    in_order = sorted(ids)  # several from each end, because some may have been deleted
    return {*in_order[:5], *in_order[-5:]}, True
