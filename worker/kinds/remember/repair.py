"""A stale scene memory that automation wrote, and nobody has touched, is written again without a review."""

from typing import Any

from lorewright.books import authorship, entries, regenerable, staleness
from lorewright.books.cast import copies
from lorewright.books.cast.links import is_copy, link_of
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, title_of, wording_of
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.ranges import Position, Span, requested_span
from lorewright.text.strings import Name
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Preflight, RangeParams, Request
from worker.kinds.automation_status import REPAIR_JOB
from worker.kinds.books.regeneration_plan import RegeneratedDraft, RegenerationParams, Rewrite, check_draft, rewrite_of
from worker.kinds.changes import StoryChanges
from worker.kinds.living.extract_plan import last_settled


class RepairParams(RangeParams):
    book: Name | None = None
    """The book that holds `uid`."""
    uid: Position | None = None
    """With `book`, the one memory to repair. Otherwise it is every memory that touches the range."""


def repairable(tx: Tx, chat: Chat, span: Span | None = None) -> list[Entry]:
    """The stale memories that may be repaired, in story order. Of identical copies, only one is listed."""
    found: list[Entry] = []
    for entry in _stale_memories(tx, chat, span):
        if not any(other.start == entry.start and copies.are_identical(other, entry) for other in found):
            found.append(entry)
    return found


def _stale_memories(tx: Tx, chat: Chat, span: Span | None) -> list[Entry]:
    """A memory that ends with a reply that is being swiped waits, or each swipe would cost a call."""
    stale = staleness.in_chat(tx, chat)
    memories = (entry for id_ in stale if (entry := entries.by_id(tx, id_)) and entry.kind == EntryKind.MEMORY)
    wanted = (
        entry
        for entry in memories
        if entry.span and (span is None or entry.span.overlaps(span))
        if stale[entry.id].reason == "message_deleted" or entry.span.end <= last_settled(tx, chat)
        if is_in_use(entry) and authorship.is_automatic(tx, entry) and not regenerable.obstacle(tx, entry, chat)
    )
    return sorted(wanted, key=lambda entry: (entry.start or 0, is_copy(entry.data), entry.id))


def _targets(request: Request[RepairParams], span: Span | None) -> list[Entry]:
    params, found = request.params, repairable(request.tx, request.chat, span)
    return [entry for entry in found if params.book in (None, entry.book.name) and params.uid in (None, entry.uid)]


def _rewrite(request: Request[Any], entry: Entry) -> Rewrite:
    params = RegenerationParams(uid=entry.uid, book=entry.book.name, linked=bool(link_of(entry.data)) and "identical")
    rewrite = rewrite_of(Request(request.tx, request.chat, params, request.profile_name, job=request.job), entry)
    rewrite.automatic = True
    return rewrite


class RepairedMemory(StoryChanges):
    draft: RegeneratedDraft | None = None
    """`None` unless there was exactly one memory to repair."""

    def apply(self, commit: Commit[RepairParams]) -> JsonObject:
        request = commit.request
        if self.draft is None:
            for each in _targets(request, request.span):
                commit.spawn(KIND, RepairParams(book=each.book.name, uid=each.uid), each.span)
            commit.await_children()
            return {"regenerated": 0}
        allowed = _stale_memories(request.tx, request.chat, request.span)
        entry = next((each for each in allowed if each.id in self.targets), None)
        if entry is None or _rewrite(request, entry).has_other_sources_than(self.sources):
            raise Outdated("sources_changed", "The memory or its messages have changed since.")
        identical = [each for each in allowed if each is entry or copies.are_identical(entry, each)]
        writer = EntryWriter(request.tx, commit.job.id, approved=True)  # fewer messages may well make a shorter text
        for each in identical:
            _rewrite(request, each).save(writer, self.draft, self.sources)
        return {"book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data), "regenerated": len(identical)}


class MemoryRepairKind(Kind[RepairParams]):
    name = REPAIR_JOB
    label = "Memory repair"
    params = RepairParams
    changes = RepairedMemory
    asks_once = True

    def pin(self, request: Request[RepairParams]) -> Span:
        params, count = request.params, request.chat.message_count
        found = _targets(request, requested_span(params.start, params.end, first_new=0, message_count=count))
        if not found:
            raise Invalid("nothing_new", "No automatic memory needs a repair.")
        return Span(found[0].start or 0, max(entry.end or 0 for entry in found))

    def lane(self, request: Request[RepairParams]) -> str:
        return self.name

    def preflight(self, request: Request[RepairParams], report: Preflight) -> None:
        for entry in _targets(request, request.span):
            with report.blocking():
                _rewrite(request, entry).check(report)

    def run(self, attempt: Attempt[RepairParams]) -> RepairedMemory:
        with attempt.read() as request:
            if len(found := _targets(request, request.span)) != 1:
                return RepairedMemory()
            rewrite, targets = _rewrite(request, found[0]), {found[0].id: wording_of(found[0].data)}
            prompt, read, redact = rewrite.prompt(), rewrite.sources, rewrite.redactor()
        draft = attempt.ask("memory", prompt, rewrite.read, rewrite.schema, check=check_draft)
        return RepairedMemory(draft=redact(draft), sources=read, targets=targets)


KIND = MemoryRepairKind()
