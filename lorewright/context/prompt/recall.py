"""Recall for the current turn: facts found by trigger, and facts and old passages found by similarity."""

from collections.abc import Container, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice

import numpy as np

from lorewright.chats.messages import Message
from lorewright.context import ranking
from lorewright.context.corpus import Mask, Query
from lorewright.context.embeddings.embedder import Floats
from lorewright.context.index import Index
from lorewright.context.indexer import indexer_of, query_vector
from lorewright.context.prompt.candidates import candidate_of, worth_of
from lorewright.context.prompt.history import History
from lorewright.context.prompt.packing import Candidate, cost_of
from lorewright.context.prompt.said import Said
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.transcript import MessageTable
from lorewright.context.view import SearchableChat
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.ranges import Span
from lorewright.text.cutting import ending
from lorewright.text.terms import terms

_QUERY_LENGTH = 200
"""The query is short because the turn waits for its embedding. Keywords come from the whole message."""
_SHORTEST_QUERY = 20
_LONGEST_MESSAGE = 4000
_EARLIER_WEIGHT = 0.5
_MOST_CONSIDERED = 300
_MOST_TRIGGER_CANDIDATES = 80
_MOST_TRIGGERED = 12


def query_text_of(recent: Sequence[Message]) -> str:
    """Return the text to embed: the end of the last message, and of earlier ones if it is very short."""
    query = ""
    for message in reversed(recent):
        if len(query) < _SHORTEST_QUERY:
            query = f"{ending(message.text, _QUERY_LENGTH)}\n{query}".strip()
    return query


@dataclass(frozen=True)
class RecallRequest:
    view: SearchableChat
    speaker: SpeakerView
    history: History
    wants_triggered: bool
    wants_recalled: bool


@dataclass
class Recalled:
    """What a turn brings back, best first."""

    triggered: list[Candidate] = field(default_factory=list)
    recalled: list[Candidate] = field(default_factory=list)
    why_nothing: str | None = None
    hidden_left_out: int = 0


@dataclass
class PendingRecall:
    request: RecallRequest
    recent: list[Message]
    meaning: Future[Floats] | None

    def result(self, said: Said, tokens: int) -> Recalled:
        """Return what `said` lacks. About `tokens` are free for it."""
        request, view = self.request, self.request.view
        choices, found = view.settings.context.recall, Recalled()
        if not (self.recent and (request.wants_triggered or request.wants_recalled)):
            return found
        with indexer_of(view.chat).try_current(view, choices.wait_ms / 1000, embed=request.wants_recalled) as index:
            if index is None:
                return found
            recall, texts = (
                TurnRecall(view, index, request.speaker, self.recent),
                {view.known.facts[id_].text for id_ in said.facts},
            )
            found.triggered = recall.triggered(texts, ()) if request.wants_triggered else []
            if request.wants_recalled:
                visible_from, story = request.history.visible_from, index.transcript.story()
                if visible_from is None:
                    visible_from = view.chat.message_count - choices.assume_visible
                secrets = {id_ for chat, id_ in request.speaker.secret_messages if chat == view.chat.id}
                eligible = recall.recallable_messages(
                    story, visible_from, [f.span for f in request.history.folds], secrets
                )
                found.recalled = recall.recalled(
                    query_vector(self.meaning, choices.wait_ms / 1000), texts, story, eligible
                )
        return found


def start_recall(request: RecallRequest) -> PendingRecall:
    """Begin embedding the turn, which goes on while the other blocks are packed."""
    view = request.view
    recent = request.history.recent(view.settings.context.recall.recent_messages)
    meaning = indexer_of(view.chat).embed_query(view, query_text_of(recent)) if request.wants_recalled else None
    return PendingRecall(request, recent, meaning)


@dataclass
class TurnRecall:
    view: SearchableChat
    index: Index
    speaker: SpeakerView
    recent: Sequence[Message]

    @cached_property
    def _turn_terms(self) -> dict[str, float]:
        """The turn's terms with their weights. The cast's names are left out, since every turn has them."""
        language = self.index.corpus.language
        weights = {
            term: 1.0 if message is self.recent[-1] else _EARLIER_WEIGHT
            for message in self.recent
            for term in terms(message.text[-_LONGEST_MESSAGE:], language)
        }
        cast = " ".join([*self.speaker.audience.names, self.view.chat.user_name or ""])
        return {term: weights[term] for term in weights.keys() - terms(cast, language)}

    def triggered(self, said: Container[str], far_from_the_reply: Container[str]) -> list[Candidate]:
        """Return the triggered facts. One that is already far up the prompt is repeated if new ones leave room."""
        known, notes = self.view.known, self.index.facts
        listening = (
            known.replayed[id_] for id_ in notes.candidates_for_terms(self._turn_terms, _MOST_TRIGGER_CANDIDATES)
        )
        likeliest = nlargest(
            _MOST_TRIGGER_CANDIDATES, listening, key=lambda fact: (fact.content.importance, fact.first.id)
        )
        fired = [
            (fact, words)
            for listener in likeliest
            if (words := notes.fired(listener.id, self._turn_terms))
            and (fact := self._recallable_fact(listener.id))
            and (fact.text not in said or fact.text in far_from_the_reply)
        ]
        fired.sort(key=lambda hit: (hit[0].text not in said, len(hit[1]), worth_of(known, hit[0])), reverse=True)
        return [
            candidate_of(self.speaker, fact, "triggered", detail=", ".join(words))
            for fact, words in fired[:_MOST_TRIGGERED]
        ]

    def recalled(self, meaning: Floats | None, said: set[str], story: MessageTable, eligible: Mask) -> list[Candidate]:
        """Return facts and passages similar to the turn. Passages come only from `eligible` messages."""
        choices, (numbers, fact_slots) = self.view.settings.context.recall, self.index.facts.current()
        slots = np.concatenate([story.passage_slots, fact_slots])
        evidence = self.index.corpus.weigh(Query(self._turn_terms, meaning), slots)
        scores, fits = ranking.combined(evidence), evidence.match >= max(choices.min_match, 1e-6)
        split = len(story.passage_slots)

        def passages() -> Iterator[tuple[float, Candidate]]:
            told, rows = {f"{message.speaker}: {message.text}" for message in self.recent}, set()
            for at in ranking.best_first(scores[:split], fits[:split] & eligible[story.passage_rows], _MOST_CONSIDERED):
                text, row = " ".join(self.index.corpus.texts[slots[at]].split()), story.passage_rows[at]
                if text not in told and row not in rows:
                    told.add(text)
                    rows.add(row)
                    position, match = int(story.positions[row]), float(evidence.match[at])
                    yield scores[at], Candidate(text, cost_of(text), "similar", (1, position), None, position, match)

        def facts() -> Iterator[tuple[float, Candidate]]:
            for at in ranking.best_first(scores[split:], fits[split:], _MOST_CONSIDERED):
                if (fact := self._recallable_fact(self.index.facts.key_of(numbers[at]))) and fact.text not in said:
                    said.add(fact.text)
                    match = float(evidence.match[split + at])
                    yield scores[split + at], candidate_of(self.speaker, fact, "similar", match)

        found = [*islice(facts(), choices.facts), *islice(passages(), choices.passages)]
        return [candidate for _, candidate in sorted(found, key=lambda each: -each[0])]

    def recallable_messages(
        self, story: MessageTable, visible_from: int, folds: Sequence[Span], secrets: set[int]
    ) -> Mask:
        """Mark the messages that have left the prompt and that the speaker witnessed."""
        gone = (story.positions < visible_from) | story.hidden
        for fold in folds:
            first, end = np.searchsorted(story.positions, (fold.start, fold.end + 1))
            gone[first:end] = True
        gone &= story.positions < self.recent[0].position
        if not self.view.settings.context.recall.include_hidden:
            gone &= story.readable
        if self.speaker.audience.stores.is_group:
            gone &= story.witnessed_by(self.speaker.audience.names)
        return gone & ~np.isin(story.ids, list(secrets)) if secrets else gone

    def _recallable_fact(self, fact_id: str) -> Fact | None:
        fact, settings = self.view.known.facts.get(fact_id), self.view.settings
        if (
            not fact
            or not (fact.tier.block and fact.tier.block.recallable)
            or fact.status not in ("active", "archived")
        ):
            return None
        block = settings.context.tiers[fact.tier.name]
        return (
            fact
            if block.enabled and settings.living.is_on(fact.tier) and not self.speaker.tell(fact).objection
            else None
        )
