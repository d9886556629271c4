"""Compaction shortens one entry. The entry keeps its title, its keywords and its sources.

The draft has `content`, `before`, `tokens_before`, `tokens_after` and `warnings`. These never stop an approval.
`name_lost`, `macro_lost` and `wrapper_lost` say that a name, a macro, or a marker, heading or tag is missing. Words
that are capitalised in mid-sentence count as names.
"""

import re
from dataclasses import replace

from lorewright.books import entries, entry_sources
from lorewright.books.books import book_of
from lorewright.books.entry_fields import EntryKind, content_of, title_of, wording_of
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, LeakFinder
from lorewright.db.database import Tx
from lorewright.db.tables import Entry, Job
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject
from lorewright.library import prompt_library
from lorewright.llm.exchange import Reply
from lorewright.llm.prose.check import ENTRY
from lorewright.llm.replies import read_text
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Position
from lorewright.text.sections import assemble, section
from lorewright.text.strings import Name, fill
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Params, Preflight, Request
from worker.kinds.books.base import check_book, entry_title, entry_writer, refuse_second_draft
from worker.kinds.books.compared_draft import ComparedDraft, cast_names, compared
from worker.kinds.books.privacy import secrets_for, secrets_section
from worker.kinds.changes import StoryChanges

_KIND_NAMES: dict[str, str] = {EntryKind.CLIP: "Clip", EntryKind.TRACKER: "SidePrompt"}
_TAG = "entry_to_shorten"


class CompactionParams(Params):
    uid: Position
    """The memory, summary, tracker or clip to shorten."""
    book: Name | None = None
    """The book that holds the entry. The default is the chat's Memory Book."""


class CompactionDraft(ComparedDraft):
    entry_title: str


class Compacted(StoryChanges):
    draft: CompactionDraft

    def apply(self, commit: Commit[CompactionParams]) -> JsonObject:
        (entry_id,) = self.targets
        entry = commit.tx.session.get_one(Entry, entry_id)
        before = content_of(entry.data)
        entry_writer(commit).change(entry, entry.data | {"content": self.draft.content})
        return {
            "book": entry.book.name,
            "uid": entry.uid,
            "title": title_of(entry.data),
            "tokens_before": estimate_tokens(before),
            "tokens_after": estimate_tokens(self.draft.content),
        }


def _target(request: Request[CompactionParams]) -> Entry:
    book = book_of(request.tx, request.chat, request.params.book)
    entry = entries.get(request.tx, book, request.params.uid)
    if entry.kind == EntryKind.LORE:
        hint = "Choose a memory, a summary, a tracker or a clip."
        raise Invalid("not_compactable", f"{title_of(entry.data)!r} is ordinary lore.", hint)
    if entry.kind == EntryKind.PRIVATE:
        raise Invalid("not_compactable", f"{title_of(entry.data)!r} is a private entry.", "Edit it by hand.")
    if not content_of(entry.data).strip():
        raise Invalid("not_compactable", f"{title_of(entry.data)!r} has no text to shorten.")
    return entry


def _prompt(request: Request[CompactionParams], entry: Entry) -> str:
    template = prompt_library.COMPACTION.get(request.tx, request.settings.compaction_prompt)
    values = {
        "ENTRY_CONTENT": section(_TAG, content_of(entry.data)),
        "ENTRY_KIND": _KIND_NAMES.get(entry.kind, "Memory"),
        "ENTRY_TITLE": title_of(entry.data),
    }
    secrets = secrets_section(_secrets(request, entry), content_of(entry.data))
    return assemble(fill(template.text, values), secrets, request.language_rule)


def _secrets(request: Request[CompactionParams], entry: Entry) -> LeakFinder:
    return secrets_for(request).kept_from_readers(entry.book.name, entry.data)


def _read(reply: Reply) -> str:
    """Read the reply without our wrapper tag, which a model may copy because it is told to keep every tag."""
    return read_text(replace(reply, text=re.sub(f"</?{_TAG}>", "", reply.text)))


def _side_effects(request: Request[CompactionParams], entry: Entry) -> list[Problem]:
    dependants = (other for other in entry_sources.dependants(request.tx, entry) if other.kind != EntryKind.PRIVATE)
    built_on_it = ", ".join(repr(title_of(other.data)) for other in dependants)
    message = f"What was made from this entry will be marked stale: {built_on_it}."
    hint = "If no fact was lost, confirm it afterwards; that costs no call."
    return [Problem(code="makes_stale", message=message, hint=hint)] if built_on_it else []


class CompactionKind(Kind[CompactionParams]):
    name = "compaction"
    label = "Compaction"
    params = CompactionParams
    changes = Compacted
    review = "always"
    asks_once = True

    def subject(self, tx: Tx, job: Job) -> str | None:
        return entry_title(tx, job)

    def reuse(self, request: Request[CompactionParams]) -> Reuse:
        return Reuse.UNSAVED

    def preflight(self, request: Request[CompactionParams], report: Preflight) -> None:
        if not check_book(report, request.chat, request.params.book):
            return
        entry = _target(request)
        report.warnings += _side_effects(request, entry)
        with report.blocking():
            entries.require_writable(entry.book, entry)
            report.count_call(request, estimate_tokens(_prompt(request, entry)), repr(title_of(entry.data)))
        if not report.problems:
            refuse_second_draft(request, self.name, entry)

    def run(self, attempt: Attempt[CompactionParams]) -> Compacted:
        with attempt.read() as request:
            entry = _target(request)
            entry_id, data, prompt = entry.id, entry.data, _prompt(request, entry)
            cast, side_effects, secrets = cast_names(request), _side_effects(request, entry), _secrets(request, entry)
        reply = secrets.redact(attempt.ask("compaction", prompt, _read, check=ENTRY)) or NOTHING_PUBLIC
        draft = CompactionDraft(entry_title=title_of(data), **compared(data, reply, cast))
        if draft.tokens_after >= draft.tokens_before:
            message = "The draft is no shorter than the entry."
            draft.warnings.append(Problem(code="not_shorter", message=message, hint="Reject or regenerate it."))
        draft.warnings += side_effects
        return Compacted(draft=draft, targets={entry_id: wording_of(data)})


KIND = CompactionKind()
