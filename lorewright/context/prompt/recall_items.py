"""Wording what a turn matched for the prompt: only what is true now and may be known, with its time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from lorewright.books import entries
from lorewright.books.clips.clip_text import Clip
from lorewright.books.entry_fields import EntryKind, content_of
from lorewright.books.privacy.private_entries import without_who_knew
from lorewright.context.notes import EntryNote, is_recallable
from lorewright.context.prompt.candidates import candidate_of
from lorewright.context.prompt.history import History
from lorewright.context.prompt.packing import Candidate, RetoldEntry, cost_of
from lorewright.context.prompt.recall_scope import RecallScope
from lorewright.context.prompt.said import Said
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.recall.matches import Match, MessagePassage
from lorewright.context.recall.small_talk import is_small_talk
from lorewright.context.transcript import MessageTable
from lorewright.db.tables import Entry
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.living.outdated import ReplacedValue
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.tiers.wishes import in_character
from lorewright.text.cutting import PASSAGE_LENGTH, beginning, sentences, with_gaps
from lorewright.text.terms import term_set

_LONGEST_TOLD_WHOLE = 800
_LONGEST_CHAIN = 20
_LEAST_SHARE_QUOTED = 0.2
"""A smaller remnant of a passage no longer says what it was recalled for."""


@dataclass
class RecallItems:
    speaker: SpeakerView
    history: History
    said: Said
    scopes: Mapping[int, RecallScope]
    """By chapter, which is the place of a chat in the story."""
    tables: Mapping[int, MessageTable]
    """The messages of each chat that is indexed, by its chapter."""
    turn_terms: Set[str]
    cast: str
    shown: Set[str]
    """The passages of the messages in the prompt. A story's chats often open with the same greeting."""

    def of(self, match: Match) -> Iterator[Candidate]:
        """Yield what to tell for a match: itself, what has replaced it, both or nothing."""
        if isinstance(match.source, MessagePassage):
            yield from self._of_message(match, match.source)
        elif isinstance(match.source, EntryNote):
            yield from self._of_entry(match, match.source)
        elif fact := self.scopes[match.chapter].view.known.facts.get(match.source):
            if fact.tier in (SCENES, SUMMARY):
                yield from self._of_retelling(match, fact)
            elif self.speaker.objection(fact) == "ended":
                yield from self._successors([fact], match.match)
            elif item := self.of_fact(fact, "similar", match.match):
                is_long = len(item.text) > _LONGEST_TOLD_WHOLE and not (fact.is_spoiler or fact.content.fields)
                text = _part_of(item.text, match.passage) if is_long else item.text
                yield replace(item, text=text, tokens=cost_of(text))

    def of_fact(self, fact: Fact, reason: str, match: float | None = None, detail: str = "") -> Candidate | None:
        if not self._is_wanted(fact) or fact.id in self.said.facts or self.speaker.tell(fact).objection:
            return None
        item = candidate_of(self.speaker, fact, reason, match, detail)
        order = self._order(fact.first.chapter, fact.first.last_source_id) if fact.first.read else (0, 0)
        return None if self.said.repeats(item) else replace(item, order=(*order, 0, fact.first.id))

    def _is_wanted(self, fact: Fact) -> bool:
        settings, tier = self.history.view.settings, fact.tier
        is_on = is_recallable(tier) and settings.context.tiers[tier.name].enabled and settings.living.is_on(tier)
        return is_on and fact.is_current and not self.history.holds_the_sources_of(fact)

    def _of_message(self, match: Match, passage: MessagePassage) -> Iterator[Candidate]:
        scope, whole = self.scopes[match.chapter], in_character(match.passage.removeprefix(f"{passage.speaker}: "))
        if match.passage in self.shown or is_small_talk(text := scope.without_secrets(whole), self.cast):
            return
        place = scope.view.chat.id, passage.id
        cited = self.speaker.ended_by_source.get(place, [])
        ended = [fact for fact in (*cited, *self.speaker.ended_in(text)) if not self._tells_of_its_end(fact, *place)]
        yield from self._successors(ended, match.match)
        if len(text := self._still_true(text, ended)) > _LEAST_SHARE_QUOTED * len(whole) and not self.said.holds(text):
            said = term_set(whole, self.speaker.known.language)
            changes = [each for each in self.speaker.changed_by_source.get(place, ()) if each.is_given_in(said)]
            yield from self._present_values(changes, match.match)
            quote = with_gaps(text, whole, at_the_ends=True)
            quote = quote if passage.is_first else f"… {quote.removeprefix('… ')}"
            quote = quote if passage.is_last else f"{quote.removesuffix(' …')} …"
            label = _label(self._time(match.chapter, passage.id), changes)
            order = match.chapter, passage.position, 1, passage.number
            item = self._item(match, f"{label}{passage.speaker}: {quote}", order)
            yield replace(item, position=None if scope.view.is_earlier else passage.position)

    def _of_retelling(self, match: Match, fact: Fact) -> Iterator[Candidate]:
        """A scene, or the part of a summary that matches. The prompt may hold another part of that summary."""
        scope, is_scene = self.scopes[match.chapter], fact.tier is SCENES
        told = scope.speaker_then.tell(fact)
        if told.objection or not self._is_wanted(fact) or (is_scene and fact.id in self.said.facts):
            return
        text = told.text
        if scope.view.is_earlier:
            text = text if fact.is_spoiler else self.speaker.prose_without_secrets(text)
        ended = self.speaker.ended_in(text := _part_of(text, match.passage))
        yield from self._successors(ended, match.match)
        if text := self._unsaid(self._still_true(text, ended)):
            at = fact.first.last_source_id if is_scene else -1
            time = self._time(match.chapter, *([at] if is_scene else [])) if scope.view.is_earlier else ""
            yield from self._present_values(changes := self.speaker.changed_in(text), match.match)
            item = self._item(match, _label(time, changes) + text, (*self._order(match.chapter, at), 0, fact.first.id))
            yield replace(item, fact=fact if is_scene else None, is_private=fact.is_spoiler)

    def _of_entry(self, match: Match, note: EntryNote) -> Iterator[Candidate]:
        entry = None if note.id in self.said.entries else entries.by_id(self.history.view.tx, note.id)
        if entry is None or not (chapter := self._chapter_of(entry, match.chapter)):
            return
        scope, story = self.scopes[chapter], self.tables[chapter]
        if not (scope.lacks(entry, story) and scope.may_read(entry) and self.scopes[max(self.scopes)].may_read(entry)):
            return
        whole = Clip.of(entry.data).body if entry.kind == EntryKind.CLIP else content_of(entry.data).strip()
        ended = self.speaker.ended_in(text := _part_of(scope.prose_without_secrets(whole), match.passage))
        yield from self._successors(ended, match.match)
        if without_who_knew(text := self._unsaid(self._still_true(text, ended))):
            ends = np.searchsorted(story.positions, (entry.start or 0, entry.end or 0)).clip(max=len(story.ids) - 1)
            time = self._time(chapter, *story.ids[ends].tolist()) if entry.span and len(story.ids) else ""
            yield from self._present_values(changes := self.speaker.changed_in(text), match.match)
            item = self._item(
                match, _label(time, changes) + with_gaps(text, whole), (chapter, entry.start or 0, -1, entry.id)
            )
            source = RetoldEntry(entry.id, entry.hash, entry.book.name, entry.uid, is_whole=text == whole)
            position = None if scope.view.is_earlier else entry.start
            yield replace(item, entry=source, position=position, is_private=entry.kind == EntryKind.PRIVATE)

    def _chapter_of(self, entry: Entry, found_in: int) -> int | None:
        own = (chapter for chapter in self.tables if self.scopes[chapter].view.chat.id == entry.chat_id)
        return next(own, found_in if self.scopes[found_in].has_made(entry) else None)

    def _item(self, match: Match, text: str, order: tuple[int, ...]) -> Candidate:
        text = " ".join(text.split())
        return Candidate(text, cost_of(text), "similar", order, match=match.match)

    def _successors(self, ended: Iterable[Fact], match: float) -> Iterator[Candidate]:
        """Yield what is true now in place of the ended facts."""
        known, pending = self.speaker.known, list(ended)
        for _ in range(_LONGEST_CHAIN):
            later = {new.id: known.facts.get(new.id) for old in pending for new in known.successors_of(old)}
            pending = [fact for fact in later.values() if fact]
            yield from filter(None, (self.of_fact(fact, "replaces", match) for fact in pending))

    def _present_values(self, changes: Iterable[ReplacedValue], match: float) -> Iterator[Candidate]:
        facts = (self.speaker.known.facts.get(change.now.id) for change in changes)
        return filter(None, (self.of_fact(fact, "replaces", match) for fact in facts if fact))

    def _tells_of_its_end(self, ended: Fact, chat_id: int, message_id: int) -> bool:
        return any(message_id in new.message_ids(chat_id) for new in self.speaker.known.successors_of(ended))

    def _still_true(self, text: str, ended: Sequence[Fact]) -> str:
        """Leave out each sentence that shares a word with an ended fact, and all of them if the rest is off topic."""
        if not ended:
            return text
        language, parts = self.speaker.known.language, sentences(text)
        outdated = term_set(" ".join(fact.content.text for fact in ended), language) - self._cast_terms
        rest = [part for part in parts if outdated.isdisjoint(term_set(part, language))]
        is_found = len(rest) < len(parts)
        is_on_topic = not self.turn_terms.isdisjoint(term_set("".join(rest), language))
        return "".join(rest).strip() if is_found and is_on_topic else ""

    def _unsaid(self, text: str) -> str:
        return "".join(sentence for sentence in sentences(text) if not self.said.holds(sentence)).strip()

    def _order(self, chapter: int, message_id: int) -> tuple[int, int]:
        story = self.tables.get(chapter)
        found = story.positions[story.ids == message_id].tolist() if story else []
        return chapter, found[0] if found else -1

    def _time(self, chapter: int, *message_ids: int) -> str:
        clock = self.speaker.known.clock
        if clock.settings and message_ids:
            earlier = [bisect_right(clock.settings, (chapter, id_), key=attrgetter("place")) for id_ in message_ids]
            days = [clock.times[count - 1].day if count else 1 for count in earlier]
            return f"Days {days[0]} to {days[-1]}" if days[0] < days[-1] else f"Day {days[0]}"
        return "Earlier chat" if chapter < max(self.scopes) else ""

    @cached_property
    def _cast_terms(self) -> frozenset[str]:
        members = " ".join(member.name for member in self.speaker.audience.stores.members)
        return term_set(f"{self.cast} {members}", self.speaker.known.language)


def _label(time: str, changes: Iterable[ReplacedValue]) -> str:
    changed = ", ".join(dict.fromkeys(change.what for change in changes))
    label = "; ".join(filter(None, (time, changed and f"changed since: {changed}")))
    return label and f"({label}) "


def _part_of(text: str, passage: str) -> str:
    """Cut a long text to the sentences that are in the passage which matched."""
    if len(text) <= _LONGEST_TOLD_WHOLE:
        return text
    part = "".join(sentence for sentence in dict.fromkeys(sentences(text)) if sentence.strip() in passage).strip()
    return part or beginning(text, PASSAGE_LENGTH)
