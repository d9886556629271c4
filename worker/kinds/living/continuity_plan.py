"""Which reply is checked, against what, and what the last check found."""

from itertools import chain

from lorewright.chats import chats, latest
from lorewright.chats.messages import Message
from lorewright.db.tables import Job
from lorewright.jsontext import JsonObject, digest
from lorewright.lazy import cached_property
from lorewright.living.facts import Fact
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.summary import SUMMARY
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.jobs import last_completed
from lorewright.text.sections import assemble, section
from lorewright.text.terms import terms
from worker.engine.kind import Params
from worker.kinds.living.base import LivingJobContext, fitting, instructions, line_of, transcript

LANE = "continuity"

_LONGEST_PROMPT = 8000
_FOR_INSTRUCTIONS = 500
_STATEMENTS = [tier for tier in TIERS.values() if tier.checked_for_continuity]


class ContinuityParams(Params):
    repair: bool | None = None
    """Whether a conflict leaves a note for the next reply. If omitted, the settings decide."""


def mark_of(reply: Message) -> str:
    return digest(reply.id, reply.hash)


class ContinuityPlan(LivingJobContext[ContinuityParams]):
    @cached_property
    def reply(self) -> Message | None:
        request = self.request
        if request.pinned is None:
            return latest.last_reply(request.tx, request.chat)
        return next((m for m in chats.messages(request.tx, request.chat, request.span) if m.readable), None)

    @cached_property
    def last_check(self) -> Job | None:
        """The last completed check, or `None` if it was not of this reply's current text."""
        job = last_completed(self.request.tx, self.request.chat, LANE)
        result: JsonObject = (job and job.result) or {}
        return job if self.reply and result.get("reply") == mark_of(self.reply) else None

    @cached_property
    def facts(self) -> list[Fact]:
        """The facts from before the reply, most shared words first, then the summary and canon if they fit."""
        if (reply := self.reply) is None:
            return []
        speaker, said = self.stores.named(reply.speaker), set(terms(reply.text))
        owner = speaker.key if speaker else None
        held = chain.from_iterable(map(self.known.current, _STATEMENTS))
        usable = [f for f in held if (not owner or self.stores.holds(owner, f)) and self._is_usable(f, reply)]
        usable.sort(key=lambda fact: (len(said.intersection(terms(fact.text))), self.known.worth(fact)), reverse=True)
        canon = self.text_of(CANON, owner) if owner and not self.stores.is_group else None
        prose = [text for text in (self.text_of(SUMMARY), canon) if text and not text.stale]
        room = self._room - estimate_tokens(transcript([*self._lead_up, reply]))
        chosen = fitting(usable, min(room, max(room // 2, room - sum(estimate_tokens(text.text) for text in prose))))
        return fitting([*chosen, *prose], room - len(chosen))

    @property
    def prompt(self) -> str:
        assert self.reply
        return assemble(
            instructions("continuity"),
            section("known", "\n".join(f"{n}. {line_of(fact)}" for n, fact in enumerate(self.facts, 1))),
            section("lead_up", transcript(self._lead_up)),
            section("reply", transcript([self.reply])),
            instructions("continuity_format"),
            self.request.language_rule,
        )

    @cached_property
    def _room(self) -> int:
        return self.room_for(_LONGEST_PROMPT) - _FOR_INSTRUCTIONS

    @cached_property
    def _lead_up(self) -> list[Message]:
        """The messages before the reply. They may have changed a fact, since extraction lags behind the story."""
        return self.recent(self._room // 6, self.reply.position) if self.reply else []

    def _is_usable(self, fact: Fact, reply: Message) -> bool:
        """Whether the fact may be used. No secret may: the player sees the verdict, and any member gets the note."""
        private = (
            fact.is_spoiler or fact.id in self.known.ended_for or (self.stores.is_group and fact.tier is KNOWLEDGE)
        )
        return not private and not (fact.first.chat_id == self.request.chat.id and fact.first.read.get(reply.id))
