"""The change set of a job that reads the story or writes entries."""

from lorewright.books import entries, entry_sources
from lorewright.books.entry_fields import wording_of
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Entry, Job
from lorewright.queue import jobs
from worker.engine.kind import ChangeSet, Outdated


class StoryChanges(ChangeSet):
    """Changes that are saved only if their sources and targets are still as the job read them."""

    sources: Sources = Sources()
    targets: dict[int, str] = {}
    """The ids of the entries that will be overwritten, each with its `wording_of` when it was read."""

    def require_current(self, tx: Tx, job: Job) -> None:
        if not entry_sources.unchanged(tx, jobs.chat_of(tx, job), self.sources):
            raise Outdated("sources_changed", "What this was made from has changed since.")
        for entry_id, wording in self.targets.items():
            entry = entries.by_id(tx, entry_id)
            if entry is None or wording not in self.wordings_of(tx, entry):
                raise Outdated("target_changed", "The entry has been changed or deleted since.")

    def wordings_of(self, tx: Tx, entry: Entry) -> list[str]:
        """Return the wordings that the job may have read, for the entry to count as unchanged."""
        return [wording_of(entry.data)]
