"""The story so far: the summary, then scenes, and scene memories for the stretches that neither of those tells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select

from lorewright.books import entries
from lorewright.books.entry_fields import EntryKind, content_of, disabled_by
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.chats import chats, latest
from lorewright.context.prompt.candidates import SpeakerCandidates, candidate_of
from lorewright.context.prompt.history import History
from lorewright.context.prompt.packing import Candidate, RetoldEntry, cost_of
from lorewright.db.tables import Entry, StoredMessage
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.summary import SUMMARY
from lorewright.ranges import Span
from lorewright.text.cutting import beginning

_MOST_SCENES = 40
MOST_MEMORIES = 40
_MEMORIES_TOLD_WHOLE = 2
_BRIEF_LENGTH = 280
_BRIEF_TOKENS = 75


@dataclass
class StorySoFar:
    history: History
    candidates: SpeakerCandidates
    with_scenes: bool

    @cached_property
    def summary(self) -> list[Candidate]:
        """The items of the summary's block, the first to be kept first."""
        return [*self._summaries, *self._memories()]

    @cached_property
    def scenes(self) -> list[Candidate]:
        """The latest scenes, and every one that has left the prompt and is not in the summary."""
        if self.history.visible_from is None or not self.with_scenes:
            return self.candidates.offered[SCENES.name]
        view, chat_id = self.candidates.view, self.history.view.chat.id
        newest_first = view.known.current(SCENES)[: -_MOST_SCENES - 1 : -1]
        untold = (
            scene
            for scene in newest_first
            if max(scene.message_ids(chat_id), default=self._through + 1) > self._through
        )
        return [
            replace(candidate_of(view, scene, "always_on"), important=True)
            for scene in untold
            if not (self.history.holds_the_sources_of(scene) or view.tell(scene).objection)
        ]

    @cached_property
    def _summaries(self) -> list[Candidate]:
        offered = self.candidates.offered[SUMMARY.name]
        return [item for item in offered if item.fact and not self.history.holds_the_sources_of(item.fact)]

    @cached_property
    def _through(self) -> int:
        """The id of the last message that the summary tells of."""
        summary = next((item.fact for item in self._summaries), None)
        if summary is None:
            return -1
        through = summary.version.through if summary.version else None
        return summary.first.last_source_id if through is None else through

    def _memories(self) -> Iterator[Candidate]:
        view, speaker = self.history.view, self.candidates.view
        if not (found := self._memories_out_of_the_prompt()):
            return
        speakers = speakers_of(view.tx, view.chat)
        readers = {*(speakers.named(speaker.audience.names) or speakers.members)}
        told = self._spans_of([item.fact for item in self.scenes if item.fact] if self.with_scenes else [])
        wanted = (
            entry
            for entry in found
            if is_in_use(entry) and not entry.data.get("constant")
            if readers <= {*speakers.readers(entry.book.name, entry.data)}
            if not _is_mostly_within(Span(entry.start or 0, entry.end or 0), told)
        )
        for number, entry in enumerate(wanted):
            whole = content_of(entry.data)
            text = speaker.prose_without_secrets(
                whole if number < _MEMORIES_TOLD_WHOLE else beginning(whole, _BRIEF_LENGTH)
            )
            if text:
                source = RetoldEntry(entry.id, entry.hash, entry.book.name, entry.uid, text == whole)
                yield Candidate(
                    text, cost_of(text), "story_so_far", (1, entry.start or 0), position=entry.start, entry=source
                )

    def _memories_out_of_the_prompt(self) -> list[Entry]:
        """The chat's scene memories after the summary whose first message has left the prompt, newest first."""
        tx, chat = self.history.view.tx, self.history.view.chat
        if chat.book_id is None:
            return []
        reach = latest.position_at(tx, chat, self._through) if self._through >= 0 else -1
        first_message = (StoredMessage.chat_id == chat.id) & (StoredMessage.position == Entry.start)
        memories = select(Entry).filter_by(chat_id=chat.id, book_id=chat.book_id, kind=EntryKind.MEMORY, deleted=False)
        is_out = StoredMessage.hidden | (Entry.start < (self.history.visible_from or 0))
        query = memories.join(StoredMessage, first_message).where(is_out, Entry.end > reach)
        return tx.all(query.order_by(Entry.end.desc()).limit(MOST_MEMORIES))

    def _spans_of(self, scenes: Sequence[Fact]) -> list[Span]:
        view = self.history.view
        ends = [(min(ids), max(ids)) for scene in scenes if (ids := scene.message_ids(view.chat.id))]
        at = chats.positions(view.tx, view.chat, [id_ for pair in ends for id_ in pair])
        return [Span(at[first], at[last]) for first, last in ends if first in at and last in at]


def _is_mostly_within(span: Span, others: Sequence[Span]) -> bool:
    """Scenes leave gaps, since one that is secret or was never retold is missing."""
    within = sum(max(0, min(span.end, each.end) - max(span.start, each.start) + 1) for each in others)
    return 2 * within > len(span)


def tokens_to_tell(sizes: Sequence[int]) -> int:
    """About how many tokens it takes to tell memories of these sizes, newest first."""
    return sum(sizes[:_MEMORIES_TOLD_WHOLE]) + sum(min(size, _BRIEF_TOKENS) for size in sizes[_MEMORIES_TOLD_WHOLE:])


def is_in_use(memory: Entry) -> bool:
    """A memory that was switched off because it has been consolidated is still true."""
    return entries.in_use(memory) or (not (memory.deleted or memory.retired) and disabled_by(memory.data) is not None)
