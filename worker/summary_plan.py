"""What a model is told when it writes summaries, and how their titles look. Regeneration shares it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lorewright import resources
from lorewright.jsontext import JsonObject
from lorewright.store import chats, prompt_library, tiers
from lorewright.store.tables import Entry
from lorewright.story.consolidation import labelled, tier_macros
from lorewright.story.prompts import assemble, quoted_entries, section
from lorewright.story.ranges import Span
from lorewright.story.sources import Sources
from lorewright.story.text import fill
from lorewright.story.titles import TitleFormat, summary_format
from worker.kind import Request
from worker.kinds.memory import title_values


@dataclass(frozen=True)
class SummaryPrompt:
    """It holds only text, so it can be used between model calls, outside any transaction."""

    instructions: str

    @classmethod
    def for_grouping(cls, request: Request[Any], tier: int, key: str | None) -> "SummaryPrompt":
        chosen = prompt_library.CONSOLIDATION.get(request.tx, key or request.settings.consolidation.prompt)
        return cls._of(request, tier, chosen.text, resources.prompt("parts/consolidation_format"))

    @classmethod
    def for_one(cls, request: Request[Any], tier: int) -> "SummaryPrompt":
        return cls._of(
            request, tier, resources.prompt("parts/one_summary"), resources.prompt("parts/one_summary_format")
        )

    @classmethod
    def _of(cls, request: Request[Any], tier: int, task: str, reply_format: str) -> "SummaryPrompt":
        filled = fill(task, chats.names_of(request.chat) | tier_macros(tier))
        return cls(assemble(filled, resources.prompt("parts/summary_rules"), reply_format, request.language_rule))

    def about(self, sources: Iterable[JsonObject], canon: JsonObject | None) -> str:
        return assemble(
            self.instructions,
            section("previous_summary", quoted_entries([canon] if canon else [])),
            *(labelled(position, source) for position, source in enumerate(sources, 1)),
            resources.prompt("parts/summary_closing"),
        )


def canon_before(request: Request[Any], parts: Sequence[Entry]) -> JsonObject | None:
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
