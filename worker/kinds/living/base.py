"""Code shared by the job kinds of living memory, mainly the summary, canon, recap and continuity check."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic

from lorewright import resources
from lorewright.chats import latest
from lorewright.chats.messages import Message
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.content import Content
from lorewright.living.facts import Fact
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import Stores
from lorewright.living.tiers.base import Tier
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import read_text
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.strings import fill
from worker.engine.kind import Kind, Outdated, P, Request

_WORDS_IN_A_TOKEN = 0.6
_LONGEST_TEXT = 100_000
_OUR_TAGS = re.compile(r"</?(?:summary|history)(?:_so_far)?>")


def living_settings(request: Request[Any]) -> LivingSettings:
    return settings_as(LivingSettings, request.tx, request.chat)


class LivingKind(Kind[P]):
    def preferred_profile(self, request: Request[P]) -> str | None:
        return living_settings(request).living.profile or None

    def lane(self, request: Request[P]) -> str | None:
        return self.name


@dataclass
class LivingJobContext(Generic[P]):
    """A request, with what its chat remembers."""

    request: Request[P]

    @cached_property
    def stores(self) -> Stores:
        return loading.stores_of(self.request.tx, self.request.chat, living_settings(self.request))

    @cached_property
    def known(self) -> ChatMemory:
        self.request.tx.session.flush()
        return loading.memory_of(self.request.tx, self.request.chat, living_settings(self.request), self.stores)

    def record_of(self, tier: Tier, owner: str = "") -> Fact | None:
        """The summary, or one store's canon, even if the user has deleted it."""
        return self.known.find(tier.id_for(owner, Content()))

    def text_of(self, tier: Tier, owner: str = "") -> Fact | None:
        record = self.record_of(tier, owner)
        return record if record and record.status == "active" else None

    def recent(self, tokens: int, before: int | None = None) -> list[Message]:
        """The last messages, in story order: at least one, and as many more as fit."""
        messages: list[Message] = []
        for message in latest.backwards(self.request.tx, self.request.chat, before):
            if (tokens := tokens - estimate_tokens(message.text)) < 0 and messages:
                break
            messages.append(message)
        return messages[::-1]

    def room_for(self, wanted: int, reply: int | None = None) -> int:
        """Return `wanted` prompt tokens, limited by the model's context and the token threshold."""
        fits = self.request.prompt_room(reply)
        return min(wanted, self.request.settings.token_threshold, wanted if fits is None else fits)


@dataclass(frozen=True)
class TextLength:
    """How long a text may be, and the reply that carries it."""

    tokens: int
    reply: int

    @classmethod
    def of(cls, request: Request[Any], wanted: int) -> "TextLength":
        """Limit the length so that the context holds the old and new text.

        The reply gets room to overrun and reason.
        """
        profile = request.model.profile if request.model else None
        tokens = min(wanted, max(1, profile.context_tokens // 6)) if profile and profile.context_tokens else wanted
        return cls(tokens, max(tokens * 3 // 2, profile.reply_tokens if profile else 0))


def instructions(name: str, length: TextLength | None = None, **values: str) -> str:
    words = {"words": str(max(1, int(length.tokens * _WORDS_IN_A_TOKEN)))} if length else {}
    return fill(resources.prompt(f"narration/{name}"), words | values)


def read_prose(reply: Reply) -> str:
    """Return the reply's text without the prompt's tags, which a model may copy."""
    text = read_text(replace(reply, text=_OUR_TAGS.sub("", reply.text)))
    if len(text) > _LONGEST_TEXT:
        raise ModelFailure("reply_malformed", f"The reply is longer than {_LONGEST_TEXT:,} characters.")
    return text


def fitting(facts: Iterable[Fact], tokens: int) -> list[Fact]:
    """Return the first facts that fit. Each text counts once."""
    chosen: dict[str, Fact] = {}
    for fact in facts:
        if fact.text not in chosen:
            if (tokens := tokens - estimate_tokens(line_of(fact)) - 1) < 0:
                break
            chosen[fact.text] = fact
    return list(chosen.values())


def line_of(fact: Fact) -> str:
    outcome = f" Outcome: {fact.content.resolution}" if fact.content.resolution and fact.content.resolved else ""
    return " ".join(f"{fact.text}{outcome}".split())


def listed(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- {line_of(fact)}" for fact in facts)


def transcript(messages: Iterable[Message]) -> str:
    return "\n\n".join(f"{message.speaker}: {message.text}" for message in messages)


def rewritten_meanwhile() -> Outdated:
    return Outdated("target_changed", "The text, or what it is made from, changed while the model was writing.")
