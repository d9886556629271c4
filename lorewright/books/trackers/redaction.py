"""Removing secrets from trackers. A tracker reads raw messages, and is in every speaker's prompt."""

from collections.abc import Callable

from lorewright.books import lineage
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import content_of
from lorewright.books.privacy.known_secrets import KnownSecrets
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, LeakFinder
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry


def redactor(tx: Tx, tracker: Entry | None, finder: LeakFinder) -> Callable[[str], str]:
    """Return a function that removes the secrets from a text for the tracker. The lines that the user typed stay."""
    versions = lineage.of(tx, tracker) if tracker and finder.secrets else []
    typed = {line for version in versions for line in version.typed_lines}
    return lambda text: finder.redact(text, keep=typed) or NOTHING_PUBLIC


def public_text(tx: Tx, tracker: Entry | None, text: str, finder: LeakFinder) -> str:
    """Like `redactor`, but the tracker's history is read only if the text gives a secret away."""
    return text if finder.redact(text) == text else redactor(tx, tracker, finder)(text)


def trackers_of(tx: Tx, chat: Chat) -> list[Entry]:
    """Return the chat's trackers that may be changed without asking."""
    return [tracker for tracker in lineage.written_in(tx, chat) if not tracker.locked and not tracker.book.read_only]


def redact(tx: Tx, trackers: list[Entry], known: KnownSecrets) -> None:
    for tracker in trackers:
        old = content_of(tracker.data)
        new = public_text(tx, tracker, old, known.kept_from_readers(tracker.book.name, tracker.data))
        if new != old:
            EntryWriter(tx).change(tracker, tracker.data | {"content": new}, action=Action.REDACTED)
