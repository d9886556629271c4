"""What the kinds that write entries have in common."""

from typing import Any

from lorewright.books import books
from lorewright.books.entries import EntryWriter
from lorewright.db.tables import Chat
from worker.engine.commit import Commit
from worker.engine.kind import Preflight


def entry_writer(commit: Commit[Any]) -> EntryWriter:
    """Return a writer that records the job as the author of its revisions."""
    return EntryWriter(commit.tx, commit.job.id, commit.job.approved)


def check_book(report: Preflight, chat: Chat, named: str | None) -> bool:
    """Return whether there is a book to work in. If not, report a problem that blocks the job until there is."""
    if named or chat.book:
        return True
    report.problems.append(books.no_book().problem)
    return False
