"""The prompts and titles of summaries, shared by consolidation and regeneration."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lorewright import resources
from lorewright.books.cast import chat_cast
from lorewright.books.cast.routing import Destination, destination_of
from lorewright.books.consolidation import tiers
from lorewright.books.consolidation.passes import labelled, tier_macros
from lorewright.books.entry_fields import quoted_entries
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.titles import TitleFormat, summary_format
from lorewright.chats.sources import Sources
from lorewright.db.tables import Entry
from lorewright.jsontext import JsonObject
from lorewright.library import prompt_library
from lorewright.ranges import Span
from lorewright.text.sections import assemble, section
from lorewright.text.strings import fill
from worker.engine.kind import Request
from worker.kinds.books.memory_entries import title_values
from worker.kinds.books.privacy import secrets_for, secrets_section

_FOR_A_CAST = "ensemble"


@dataclass(frozen=True)
class SummaryPrompt:
    """A prompt for summaries. It holds only text, so it can be used between model calls, outside a transaction."""

    instructions: str
    secrets: LeakFinder
    """The secrets that one of the summary's readers does not know."""

    @classmethod
    def for_grouping(cls, request: Request[Any], tier: int, key: str | None, parts: Sequence[Entry]) -> "SummaryPrompt":
        """Build the prompt that groups sources into summaries.

        A cast's main book gets the ensemble prompt, unless it is the only book and the user has chosen another prompt.
        """
        usual, destination = request.settings.consolidation.prompt, _destination(request, parts)
        if destination and destination.canonical and (usual == "default" or any(m.book for m in destination.members)):
            usual = _FOR_A_CAST
        chosen = prompt_library.CONSOLIDATION.get(request.tx, key or usual)
        return cls._of(request, tier, chosen.text, "parts/consolidation_format", parts)

    @classmethod
    def for_one(cls, request: Request[Any], tier: int, parts: Sequence[Entry]) -> "SummaryPrompt":
        task = resources.prompt("parts/one_summary")
        return cls._of(request, tier, task, "parts/one_summary_format", parts)

    @classmethod
    def _of(
        cls, request: Request[Any], tier: int, task: str, reply_format: str, parts: Sequence[Entry]
    ) -> "SummaryPrompt":
        names, destination = request.chat.names | tier_macros(tier), _destination(request, parts)
        if destination and destination.viewpoint:
            names["char"] = destination.viewpoint.name
        rules = resources.prompt("parts/summary_rules"), resources.prompt(reply_format), request.language_rule
        secrets = secrets_for(request).kept_from_readers(parts[0].book.name if parts else None)
        return cls(assemble(fill(task, names), _whose_book(destination), *rules), secrets)

    def about(self, sources: Iterable[JsonObject], previous: JsonObject | None) -> str:
        quoted = assemble(*(labelled(position, source) for position, source in enumerate(sources, 1)))
        return assemble(
            self.instructions,
            section("previous_summary", quoted_entries([previous] if previous else [])),
            quoted,
            secrets_section(self.secrets, quoted),
            resources.prompt("parts/summary_closing"),
        )


def _destination(request: Request[Any], parts: Sequence[Entry]) -> Destination | None:
    """Return the destination of the parts' book, or `None` if that is not one of a cast's books."""
    cast = chat_cast.of(request.tx, request.chat, request.settings)
    return destination_of(cast, parts[0].book.name, parts[0].data) if parts and cast.members else None


def _whose_book(destination: Destination | None) -> str:
    if destination is None:
        return ""
    note = resources.prompt("parts/whole_cast" if destination.canonical else "parts/character_book")
    return fill(note, {"owners": " and ".join(member.name for member in destination.members)})


def previous_summary(request: Request[Any], parts: Sequence[Entry]) -> JsonObject | None:
    summary = tiers.summary_before(request.tx, parts) if parts else None
    return summary.data if summary else None


def as_sources(parts: Iterable[Entry]) -> Sources:
    return Sources(entries={part.id: part.hash for part in parts})


def summary_title(request: Request[Any], parts: Sequence[Entry], number: int, title: str) -> str:
    tier = (parts[0].tier or 0) + 1
    chosen = request.settings.consolidation.arc_title_format if tier == 1 else None
    spans = [part.span for part in parts if part.span] or [Span(0, 0)]
    values = title_values(request, title, Span(spans[0].start, spans[-1].end), sum(map(len, spans)))
    return TitleFormat(chosen or summary_format(tier), tier).render(number, values)
