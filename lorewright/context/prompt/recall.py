"""Recall for the current turn: facts found by their triggers, and whatever else in the story resembles the post."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from lorewright.chats.messages import Message
from lorewright.context.index import Index
from lorewright.context.indexer import Indexer, indexer_of, query_vector
from lorewright.context.notes import Fired
from lorewright.context.prompt.history import History
from lorewright.context.prompt.packing import Candidate
from lorewright.context.prompt.recall_items import RecallItems
from lorewright.context.prompt.recall_scope import RecallScope
from lorewright.context.prompt.said import Said
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.recall.cues import Cue, TurnText
from lorewright.context.recall.earlier_chat import story_of
from lorewright.context.recall.matches import ChatComparison, Ranking
from lorewright.context.recall.small_talk import stock_terms
from lorewright.context.settings import USUAL_BUDGET, USUAL_RECENT, RecallChoices
from lorewright.context.view import SearchableChat
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.living.tiers.entities import ENTITIES
from lorewright.text.terms import term_set
from lorewright.text.vectors import Floats

_LOOKED_BACK = 5
"""The messages in which the player's post, and what its pronouns stand for, are looked for."""
_FIRST_WAIT_FOR_THE_INDEX, _FIRST_WAIT_FOR_THE_MODEL = 30.0, 2.0
_ENOUGH_FIRED = 60
_MOST_TRIGGERED = 12
_MOST_TRIED = 300
_SURPLUS = 1.3
"""More is offered than fits, because the triggered block takes some of it and short items fill the gaps."""
_MOST_IMPORTANT, _IMPORTANT_AMONG, _IMPORTANT_MATCH = 4, 12, 0.2

_WHY_NOTHING = {
    "off": "Recall is switched off.",
    "no_message": "There is no message to answer yet.",
    "small_talk": "The post is only a greeting, an assent or a gesture, so there was nothing to look for.",
    "not_ready": "The chat is still being indexed. The next turn will have recall.",
    "all_visible": "The whole story is still in the prompt.",
    "hidden": "The earlier messages are ones that you hid, and recalling hidden messages is not switched on.",
    "not_witnessed": "The speaker was not there for the messages that have left the prompt, or may not know them.",
    "said": "What resembles the post is in the prompt already, is no longer true, or is not known to the speaker.",
    "no_match": "Nothing earlier in the story resembles the post.",
    "no_keyword": "Nothing earlier in the story shares a telling word with the post, and no embeddings were at hand.",
}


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
    """How many messages are left out because the user hid them, and has not said whether to recall such messages."""


def start_recall(request: RecallRequest) -> "PendingRecall":
    """Begin embedding the turn, which goes on while the other blocks are packed."""
    view, audience = request.view, request.speaker.audience
    count, indexer = view.settings.context.recall.recent_messages, indexer_of(view.chat)
    is_on = request.wants_triggered or request.wants_recalled
    recent = request.history.recent(_LOOKED_BACK if count == USUAL_RECENT else count) if is_on else []
    # In a group, several members answer one post, each after the one before.
    start = next((at for at in reversed(range(len(recent))) if recent[at].is_user), max(len(recent) - 1, 0))
    post, before = [*recent[start:-1][:1], *recent[-1:]], recent[:start]
    cast = " ".join([*sorted(audience.names), audience.player])
    turn = TurnText(post, before, cast) if count == USUAL_RECENT else TurnText(recent, [], cast)
    is_first = not indexer.has_been_asked
    meaning = indexer.embed_queries(view, turn.texts) if request.wants_recalled else None
    return PendingRecall(request, recent, turn, meaning, is_first)


@dataclass
class PendingRecall:
    request: RecallRequest
    recent: Sequence[Message]
    turn: TurnText
    meaning: Future[Floats] | None
    is_first: bool
    """Whether this is the chat's first turn since the start."""

    def result(self, said: Said, tokens: int) -> Recalled:
        """Return what `said` lacks. About `tokens` are free for it."""
        request = self.request
        if not self.recent:
            is_on = request.wants_triggered or request.wants_recalled
            return Recalled(why_nothing=_WHY_NOTHING["no_message" if is_on else "off"])
        if (present := max(self._scopes)) not in (ready := self._ready_indexers()):
            return Recalled(why_nothing=_WHY_NOTHING["not_ready"])
        hidden = self._hidden_by_the_user(ready) if self._choices.include_hidden is None else 0
        if not self.turn.texts:
            return Recalled(why_nothing=_WHY_NOTHING["small_talk"], hidden_left_out=hidden)

        chats, records = [], [record.content for record in request.view.known.active(ENTITIES)]
        for chapter, indexer in ready.items():  # the present chat comes last, and its cues stay
            with indexer.as_it_is() as index:
                cues, background = self.turn.cues(index.corpus, records), self.turn.background(index.corpus.language)
                eligible = self._scopes[chapter].messages(index.transcript.story())
                chats.append(ChatComparison.by_keywords(chapter, index, cues, background, eligible))
                fired = self._fired(index, cues, background) if chapter == present else []
        tables, terms = {chat.chapter: chat.story for chat in chats}, {term for cue in cues for term in cue.terms}
        shown = chats[-1].passages_of(~self._scopes[present].out_of_the_prompt(tables[present]))
        items = RecallItems(request.speaker, request.history, said, self._scopes, tables, terms, self.turn.cast, shown)

        if (vectors := self._vectors(ready[present])) is not None:  # awaited last, to give them the most time
            for chat in chats:
                with ready[chat.chapter].as_it_is():
                    chat.add_meaning(vectors)
        ranking = Ranking(cues, chats)
        recalled = _with_important(list(self._recalled(ranking, items, tokens))) if request.wants_recalled else []
        triggered = self._triggered(fired, ranking, items)
        why = None if triggered or recalled else _WHY_NOTHING[self._why_nothing(ranking, chats, vectors)]
        return Recalled(triggered, recalled, why, hidden)

    @cached_property
    def _choices(self) -> RecallChoices:
        return self.request.view.settings.context.recall

    @cached_property
    def _scopes(self) -> dict[int, RecallScope]:
        """The chats to recall from, by their place in the story."""
        request, story = self.request, story_of(self.request.view)
        return {
            chapter: RecallScope(view, request.speaker, request.history, self.recent)
            for chapter, view in enumerate(story, 1)
            if view and (request.wants_recalled or not view.is_earlier)
        }

    def _seconds(self, at_first: float, *, is_first: bool) -> float:
        is_patient = is_first and "wait_ms" not in self._choices.model_fields_set
        return at_first if is_patient else self._choices.wait_ms / 1000

    def _ready_indexers(self) -> dict[int, Indexer]:
        """Return the indexers that are up to date in time, by their chapter and in story order."""
        views = {chapter: scope.view for chapter, scope in self._scopes.items()}
        indexers = {chapter: indexer_of(view.chat, is_earlier=view.is_earlier) for chapter, view in views.items()}
        is_cold, ready = any(indexer.is_cold for indexer in indexers.values()), {}
        deadline = time.monotonic() + self._seconds(_FIRST_WAIT_FOR_THE_INDEX, is_first=is_cold)
        for chapter, indexer in reversed(indexers.items()):
            if indexer.catch_up(views[chapter], max(0, deadline - time.monotonic()), embed=self.request.wants_recalled):
                ready[chapter] = indexer
        return dict(reversed(ready.items()))

    def _vectors(self, indexer: Indexer) -> Floats | None:
        """Wait for the cues' vectors, and for those of new facts and entries. New messages are in the prompt."""
        seconds = self._seconds(_FIRST_WAIT_FOR_THE_MODEL, is_first=self.is_first)
        deadline = time.monotonic() + seconds
        if (vectors := query_vector(self.meaning, seconds)) is not None:
            wait = indexer.wait_for_embeddings if self.is_first else indexer.wait_for_notes
            wait(max(0, deadline - time.monotonic()))
        return vectors

    def _hidden_by_the_user(self, ready: dict[int, Indexer]) -> int:
        count = 0
        for indexer in ready.values() if self.request.wants_recalled else ():
            with indexer.as_it_is() as index:
                count += int((~index.transcript.story().readable).sum())
        return count

    def _fired(self, index: Index, cues: Sequence[Cue], background: Cue) -> list[Fired]:
        """The facts that the post triggers, and those of which the message before it has more than a stray word."""
        if not self.request.wants_triggered:
            return []
        language, facts = index.corpus.language, self.request.view.known.facts
        in_the_post = {term for cue in cues for term in cue.terms}
        in_both = in_the_post | background.terms.keys()

        def counts(hit: Fired) -> bool:
            needed = [term_set(trigger, language) for trigger in hit.triggers]
            if (fact := facts.get(hit.fact)) is None or _has_a_chosen_trigger(fact, hit, language):
                return fact is not None
            telling = [terms for terms in needed if not terms <= stock_terms(language)]
            return any(terms <= in_the_post for terms in telling) or len(frozenset[str]().union(*telling)) > 1

        found = {hit.fact: hit for terms in (in_the_post, in_both) for hit in index.facts.fired(terms, _ENOUGH_FIRED)}
        return [hit for hit in found.values() if counts(hit)]

    def _triggered(self, fired: Sequence[Fired], ranking: Ranking, items: RecallItems) -> list[Candidate]:
        known, chance = self.request.view.known, ranking.chances_of_facts({hit.passage for hit in fired})
        chosen = {hit.fact for hit in fired if _has_a_chosen_trigger(known.facts[hit.fact], hit, known.language)}
        found: list[Candidate] = []
        for hit in sorted(fired, key=lambda hit: (hit.fact in chosen, chance.get(hit.passage, 0)), reverse=True):
            fact = known.facts[hit.fact]
            if item := items.of_fact(fact, "triggered", detail=", ".join(hit.triggers)):
                found.append(replace(item, important=hit.fact in chosen and fact.content.importance == 3))
            if len(found) == _MOST_TRIGGERED:
                break
        return found

    def _recalled(self, ranking: Ranking, items: RecallItems, tokens: int) -> Iterator[Candidate]:
        choices, context = self._choices, self.request.view.settings.context
        total = context.budget_for(self.request.view.settings.narration.context_tokens)
        own = context.tiers["recalled"].budget * max(1, total / USUAL_BUDGET, tokens / USUAL_BUDGET)
        left = _SURPLUS * (tokens if context.auto_tune else min(tokens, own))
        room, seen = Counter({True: choices.facts, False: choices.passages}), set()
        for _, match in zip(range(_MOST_TRIED), ranking.best_first(choices.min_match), strict=False):
            for item in items.of(match):
                is_fact, key = item.fact is not None, item.fact.id if item.fact else item.text
                if room[is_fact] and key not in seen:
                    seen.add(key)
                    room[is_fact] -= 1
                    left -= item.tokens
                    yield item
            if left <= 0 or not room.total():
                return

    def _why_nothing(self, ranking: Ranking, chats: Sequence[ChatComparison], vectors: Floats | None) -> str:
        if not (self.request.wants_recalled and (self._choices.facts or self._choices.passages)):
            return "off"
        if next(ranking.best_first(self._choices.min_match), None):
            return "said"
        if len(chats) < len(self._scopes):
            return "not_ready"
        if any(chat.pools[0].eligible.any() for chat in chats):
            return "no_match" if vectors is not None else "no_keyword"
        gone = [(self._scopes[chat.chapter].out_of_the_prompt(chat.story), chat.story.readable) for chat in chats]
        if not any(mask.any() for mask, _ in gone):
            return "all_visible"
        is_hidden = not (self._choices.include_hidden or any((mask & readable).any() for mask, readable in gone))
        return "hidden" if is_hidden else "not_witnessed"


def _has_a_chosen_trigger(fact: Fact, hit: Fired, language: str) -> bool:
    """Whether a trigger fired that is not just a word of the fact, so that somebody chose it."""
    own = term_set(fact.text, language)
    return any(word in fact.content.triggers and not term_set(word, language) <= own for word in hit.triggers)


def _with_important(items: list[Candidate]) -> list[Candidate]:
    """Mark the best few facts, unless they are trifles or match only faintly."""
    best = [
        at
        for at, item in enumerate(items[:_IMPORTANT_AMONG])
        if item.fact and item.fact.content.importance > 1 and (item.match or 0) >= _IMPORTANT_MATCH
    ][:_MOST_IMPORTANT]
    return [replace(item, important=at in best) for at, item in enumerate(items)]
