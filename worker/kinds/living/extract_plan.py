"""Which messages an `extract` job has yet to read, for which tiers, and in which windows."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import select

from lorewright.chats import chats
from lorewright.chats.messages import Message
from lorewright.chats.scene_breaks import sent_at
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.lazy import cached_property
from lorewright.living import stories
from lorewright.living.extraction.inputs import NOTES_TOKENS
from lorewright.living.extraction.passage import Passage
from lorewright.living.settings import Preset
from lorewright.living.tiers import EXTRACTED, TIERS, TierName
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.profiles import PROFILES
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Position, Span
from worker.engine.kind import RangeParams, Request
from worker.kinds.living.base import LivingJobContext, living_settings

INSTRUCTION_TOKENS = 1000
_MESSAGES_A_WINDOW = {"local": 16, "hosted": 25}
_TOKENS_A_WINDOW = {"local": 2800, "hosted": 8000}
_SHORTEST_WINDOW_TOKENS = 300
_MESSAGES_BEFORE = 8
_USUAL_CONTEXT = 16_000
_READ_WHILE_READ_ONLY = {tier for tier in EXTRACTED if tier.read_while_read_only}


def _extracted(name: str) -> str:
    if TIERS[name] not in EXTRACTED:
        raise ValueError(f"can hold only these: {', '.join(tier.label for tier in EXTRACTED)}")
    return name


class ExtractParams(RangeParams):
    tiers: (
        Annotated[list[Annotated[TierName, AfterValidator(_extracted)]], Field(min_length=1, max_length=20)] | None
    ) = None
    """The tiers to extract. If omitted, every tier that is on is extracted."""
    again: bool = False
    """Read even the messages that have been read for these tiers and have not changed since."""
    include_hidden: bool = False
    """Read messages that you hid."""
    summary_since: Position | None = None
    """Afterwards, bring the summary up to date, reading from this message."""


@dataclass(frozen=True)
class Window:
    messages: list[Message]
    tiers: frozenset[Tier]

    @property
    def span(self) -> Span:
        return Span(self.messages[0].position, self.messages[-1].position)

    @property
    def tokens(self) -> int:
        return sum(map(_tokens_of, self.messages))


def last_settled(tx: Tx, chat: Chat) -> int:
    """The last position that can no longer be swiped."""
    last = chat.message_count - 1
    return last - any(message.is_reply for message in chats.messages(tx, chat, Span(last, last)))


def preset_of(request: Request[ExtractParams]) -> Preset:
    return living_settings(request).living.preset_for(request.profile.provider if request.profile else None)


class ExtractPlan(LivingJobContext[ExtractParams]):
    @classmethod
    def of(cls, request: Request[ExtractParams]) -> "ExtractPlan":
        """Return the plan cached on the request, so that preflight and run read the story only once."""
        plan: ExtractPlan = vars(request).setdefault("extract_plan", cls(request))
        return plan

    @cached_property
    def tiers(self) -> frozenset[Tier]:
        living, preset = living_settings(self.request).living, preset_of(self.request)
        named = [TIERS[name] for name in self.request.params.tiers or ()]
        return frozenset(named or (tier for tier in EXTRACTED if living.is_on(tier, preset)))

    @cached_property
    def story(self) -> list[Message]:
        return [m for m in chats.messages(self.request.tx, self.request.chat, self.request.span) if m.is_story]

    @cached_property
    def readable(self) -> list[Message]:
        return [message for message in self.story if message.readable or self.request.params.include_hidden]

    @cached_property
    def windows(self) -> list[Window]:
        """The unread messages in windows. No window crosses the start of a read-only window."""
        request = self.request
        most, room = living_settings(request).living.window or _MESSAGES_A_WINDOW[preset_of(request)], self._room
        runs: list[list[Message]] = []
        used = 0
        for message in filter(self._unread_tiers, self.readable):
            used += _tokens_of(message)
            if (
                not runs
                or len(runs[-1]) == most
                or used > room
                or self._is_read_only(message) != self._is_read_only(runs[-1][0])
            ):
                runs.append([])
                used = _tokens_of(message)
            runs[-1].append(message)
        return [Window(run, frozenset().union(*map(self._unread_tiers, run))) for run in runs]

    def passage(self, window: Window) -> Passage:
        start = window.span.start
        before = chats.messages(self.request.tx, self.request.chat, Span(max(0, start - _MESSAGES_BEFORE), start - 1))
        return Passage(window.messages, [message for message in before if message.readable])

    def notes_tokens(self, window: Window) -> int:
        """The room for known notes: what the context has left, up to a quarter of it."""
        longest = min(self.request.prompt_room() or _USUAL_CONTEXT, self.request.settings.token_threshold)
        return max(NOTES_TOKENS, min(longest // 4, longest - INSTRUCTION_TOKENS - window.tokens - NOTES_TOKENS))

    def corrected_later(self, window: Window) -> frozenset[str]:
        """The facts that the user has changed in later chats, which matters only when the window is read again."""
        tx, log = self.request.tx, self.known.readings
        if not any(message.id in log.tiers or message.id in log.lapsed for message in window.messages):
            return frozenset()
        later = FactRevision.chat_id.in_(stories.Lines(tx).after({self.request.chat.id}))
        return frozenset(tx.all(select(FactRevision.fact).where(later, FactRevision.job_id.is_(None))))

    def profiles_are_due(self, window: Window) -> bool:
        """Whether the profile timer has run out. It goes by the messages' own times, so a retry asks the same."""
        timer, last = living_settings(self.request).living.profiles, window.messages[-1]
        written = max((card.last for card in self.known.active(PROFILES)), key=lambda each: each.order, default=None)
        if written is None or self.request.params.tiers or self.request.params.again:
            return True
        sent = sent_at(last)
        is_stale = sent is not None and sent.timestamp() - written.created_at >= 60 * timer.stale_minutes
        return is_stale or last.id - written.last_source_id >= timer.every

    @property
    def _room(self) -> int:
        """The token limit for the transcript. A single longer message is sent whole, or named in a refusal."""
        usual, longest = _TOKENS_A_WINDOW[preset_of(self.request)], self.request.prompt_room()
        left = min(longest or 10**9, self.request.settings.token_threshold) - INSTRUCTION_TOKENS - NOTES_TOKENS
        return max(_SHORTEST_WINDOW_TOKENS, min(usual, left))

    def _is_read_only(self, message: Message) -> bool:
        since = self.request.chat.read_only_from
        return since is not None and message.id >= since

    def _unread_tiers(self, message: Message) -> frozenset[Tier]:
        allowed = self.tiers & _READ_WHILE_READ_ONLY if self._is_read_only(message) else self.tiers
        read = frozenset() if self.request.params.again else self.known.readings.tiers.get(message.id, frozenset())
        return frozenset(tier for tier in allowed - read if tier.applies_to(message))


def _tokens_of(message: Message) -> int:
    return estimate_tokens(f"[{message.position}] {message.speaker}: {message.text}")
