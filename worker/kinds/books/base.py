"""What the kinds that write entries have in common."""

from typing import Any

from lorewright.books import books, entries
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import title_of
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry, Job, JobState
from lorewright.errors import Conflict
from lorewright.queue import jobs
from worker.engine.commit import Commit
from worker.engine.kind import Preflight, Request


def entry_writer(commit: Commit[Any]) -> EntryWriter:
    """Return a writer that records the job as the author of its revisions."""
    return EntryWriter(commit.tx, commit.job.id, commit.job.approved)


def check_book(report: Preflight, chat: Chat, named: str | None) -> bool:
    """Return whether there is a book to work in. If not, report a problem that blocks the job until there is."""
    if named or chat.book:
        return True
    report.problems.append(books.no_book().problem)
    return False


def entry_named_by(tx: Tx, job: Job) -> Entry | None:
    """Return the entry that a job's `book` and `uid` name, if it still exists."""
    named, uid = job.params.get("book"), job.params.get("uid")
    if uid is None:
        return None
    book = books.find(tx, named) if named else jobs.chat_of(tx, job).book
    return entries.find(tx, book, uid) if book else None


def entry_title(tx: Tx, job: Job) -> str | None:
    entry = entry_named_by(tx, job)
    return title_of(entry.data) or None if entry else None


def refuse_second_draft(request: Request[Any], kind: str, entry: Entry | None) -> None:
    """Refuse a new job while another of its kind is rewriting the entry: only one of the drafts could be saved."""
    if request.job or entry is None:
        return
    for job in jobs.unfinished(request.tx, request.chat):
        if job.kind == kind and job.state in jobs.ACTIVE and entry_named_by(request.tx, job) is entry:
            title = title_of(entry.data)
            if job.state == JobState.NEEDS_REVIEW:
                hint = "Approve or reject it, or ask for another one there."
                raise Conflict("draft_waiting", f"A new draft of {title!r} is waiting for your review.", hint)
            raise Conflict("draft_under_way", f"A new draft of {title!r} is being written.", "Wait for it.")
