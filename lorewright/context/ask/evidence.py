"""Finding what the whole story says about a question: messages with their neighbours, facts and lorebook entries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TypeVar

from lorewright.books import books, entries
from lorewright.books.entry_fields import EntryKind
from lorewright.chats import chats
from lorewright.chats.messages import Message
from lorewright.context.ask.reply import Quote
from lorewright.context.ask.spoiler_guard import SpoilerGuard
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.context.search import Hit, Search, SearchSource
from lorewright.context.view import SearchableChat
from lorewright.db.tables import Chat
from lorewright.lazy import cached_property
from lorewright.living import stories
from lorewright.living.facts import Fact
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span
from lorewright.text.cutting import passages
from lorewright.text.terms import term_set

T = TypeVar("T")

_MOST_HITS = 40
_MOST_MESSAGES, _MOST_FACTS, _MOST_ENTRIES, _LATEST_FACTS = 12, 12, 3, 12
_BEST_MESSAGES = 3
_MOST_SOURCES = 3
"""A fact with more source messages than this, such as a summary, does not point at any of them."""
_LEAST_MATCH = 0.15
"""For a text that has none of the question's words. Embeddings find a little likeness in everything."""
_PASSAGES_QUOTED = 2
_FACTS_SHARE, _ENTRIES_SHARE = 0.2, 0.15


@dataclass(frozen=True)
class Evidence:
    quotes: list[Quote] = field(default_factory=list)
    """In story order."""
    facts: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    """The facts that the quoted messages gave, and that are no longer true."""
    entries: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.quotes or self.facts or self.entries)


@dataclass
class EvidenceFinder:
    view: SearchableChat
    question: str
    spoilers: bool

    def within(self, tokens: int) -> Evidence:
        """Return evidence of at most `tokens`. It is empty if nothing that may be shown matches the question."""
        if not (self._found_messages or self._found_facts or self._found_entries):
            return Evidence()
        notes = _fitting(((text, text) for text in self._found_entries), int(tokens * _ENTRIES_SHARE))
        for_facts = int(tokens * _FACTS_SHARE)
        quotes = _fitting(((quote, quote.line) for quote in self._quotes()), tokens - for_facts - _cost(notes))
        ended = self._ended_in(quotes)
        successors = (new for old in ended for new in self.view.known.successors_of(old))
        past = self._lines(ended, for_facts // 3)
        current = (fact for fact in chain(successors, self._found_facts, self._present()) if fact.is_current)
        quotes.sort(key=lambda quote: (quote.chapter or len(self.story), quote.position))
        return Evidence(quotes, self._lines(current, for_facts - _cost(past)), past, notes)

    @cached_property
    def story(self) -> list[Chat]:
        """The earlier chats, oldest first, and then this one."""
        tx, chat = self.view.tx, self.view.chat
        return [*(tx.session.get_one(Chat, id_) for id_ in stories.earlier_ids(tx, chat)), chat]

    @cached_property
    def guard(self) -> SpoilerGuard:
        return SpoilerGuard() if self.spoilers else SpoilerGuard.of(self.view, self.story)

    def _search(self, source: SearchSource, chat: Chat | None = None) -> list[Hit]:
        view = replace(self.view, chat=chat) if chat and chat is not self.view.chat else self.view
        hits = Search(view, self.question, _MOST_HITS, [source], spoilers=True).run().items
        return [hit for hit in hits if hit.match >= _LEAST_MATCH or self._shared_terms(hit.text)]

    def _shared_terms(self, text: str) -> int:
        language = self.view.known.language
        return len(term_set(self.question, language) & term_set(text, language))

    @cached_property
    def _found_messages(self) -> list[tuple[Chat, int]]:
        """The best first. Each chat's scores have their own scale, so the chats take turns, the latest first."""
        ranked = []
        for chat in reversed(self.story):
            found = (hit.position for hit in self._search("messages", chat) if hit.position is not None)
            usable = (at for at in found if self._quotes_at(chat, Span(at, at)))
            ranked += [(rank, chat, at) for rank, at in enumerate(islice(usable, _MOST_MESSAGES))]
        ranked.sort(key=lambda each: each[0])
        return [(chat, at) for _, chat, at in ranked[: max(_MOST_MESSAGES, len(self.story))]]

    @cached_property
    def _found_facts(self) -> list[Fact]:
        facts = (self.view.known.facts[hit.fact] for hit in self._search("facts") if hit.fact)
        return list(islice((fact for fact in facts if fact.is_current and self._text_of(fact)), _MOST_FACTS))

    @cached_property
    def _found_entries(self) -> list[str]:
        tx, story_ids = self.view.tx, {None, *(chat.id for chat in self.story)}
        texts = []
        for hit in self._search("entries"):
            entry = entries.get(tx, books.get(tx, hit.book or ""), hit.uid or 0)
            # A private entry adds nothing to its messages, which are quoted if the player knows the secret.
            is_wanted = self.spoilers or entry.kind != EntryKind.PRIVATE
            if is_wanted and entry.chat_id in story_ids and is_in_use(entry):
                texts.append(self._excerpt(hit.text))
        return list(dict.fromkeys(filter(None, texts)))[:_MOST_ENTRIES]

    def _quotes(self) -> Iterator[Quote]:
        """Yield each message once: the best with their neighbours, then facts' sources and the rest with theirs."""
        best, others = self._found_messages[:_BEST_MESSAGES], self._found_messages[_BEST_MESSAGES:]
        others = [*self._sources(self._found_facts[: _MOST_FACTS // 2]), *others]
        spans = (
            (chat, Span(at - reach, at + reach)) for places in (best, others) for reach in (0, 1) for chat, at in places
        )
        seen: set[str] = set()
        for quote in (quote for chat, span in spans for quote in self._quotes_at(chat, span)):
            if quote.label not in seen:
                seen.add(quote.label)
                yield quote

    def _sources(self, facts: Sequence[Fact]) -> Iterator[tuple[Chat, int]]:
        for fact in facts:
            for chat in self.story:
                if 0 < len(ids := fact.message_ids(chat.id)) <= _MOST_SOURCES:
                    yield from ((chat, at) for at in sorted(chats.positions(self.view.tx, chat, ids).values()))

    def _quotes_at(self, chat: Chat, span: Span) -> list[Quote]:
        chapter = 0 if chat is self.view.chat else self.story.index(chat) + 1
        found = chats.messages(self.view.tx, chat, Span(max(0, span.start), span.end))
        texts = ((message, self._excerpt(message.text)) for message in found if self._may_quote(chat, message))
        return [Quote(chapter, m.position, m.id, " ".join(m.speaker.split()), text) for m, text in texts if text]

    def _may_quote(self, chat: Chat, message: Message) -> bool:
        """The user is asking, so messages that they hid count unless they have said that those must not be recalled."""
        is_allowed = message.readable or self.view.settings.context.recall.include_hidden is not False
        return message.is_story and is_allowed and (chat.id, message.id) not in self.guard.messages

    def _excerpt(self, text: str) -> str:
        """Return the parts of a text that best match the question, without secrets and on one line."""
        parts = passages(self.guard.leaks.redact(text))
        best = sorted(range(len(parts)), key=lambda n: -self._shared_terms(parts[n]))[:_PASSAGES_QUOTED]
        kept = [part if n in best else "…" for n, part in enumerate(parts) if n in best or n - 1 in best or not n]
        return " ".join(" ".join(kept).split())

    def _ended_in(self, quotes: Sequence[Quote]) -> list[Fact]:
        """That a secret has replaced a fact is part of the secret."""
        known = self.view.known
        quoted = {(self.story[quote.chapter - 1].id, quote.message_id) for quote in quotes}
        return [
            fact
            for fact in chain(known.of(LONG_TERM), known.of(SESSION))
            if fact.status == "retired" and any((fact.first.chat_id, id_) in quoted for id_ in fact.first.read)
            if not any(new.id in self.guard.facts or fact.id in new.content.merges for new in known.successors_of(fact))
        ]

    def _present(self) -> list[Fact]:
        """The state cards and the latest facts, which may overrule what was found without sharing its words."""
        known = self.view.known
        latest = sorted(chain(known.current(LONG_TERM), known.current(SESSION)), key=lambda fact: fact.first.order)
        return [*known.active(STATE), *latest[: -_LATEST_FACTS - 1 : -1]]

    def _text_of(self, fact: Fact) -> str:
        if fact.id in self.guard.facts:
            return ""
        is_the_players_own = fact.is_spoiler  # it may share words with another's secret
        return " ".join(fact.text.split()) if is_the_players_own else self._excerpt(fact.text)

    def _lines(self, facts: Iterable[Fact], tokens: int) -> list[str]:
        return _fitting(((text, text) for text in dict.fromkeys(filter(None, map(self._text_of, facts)))), tokens)


def _cost(texts: Iterable[str]) -> int:
    return sum(estimate_tokens(text) + 2 for text in texts)


def _fitting(items: Iterable[tuple[T, str]], tokens: int) -> list[T]:
    """Return the items whose texts fit. Earlier items have priority."""
    chosen = []
    for item, text in items:
        if (cost := _cost([text])) <= tokens:
            chosen.append(item)
            tokens -= cost
    return chosen
