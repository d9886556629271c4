"""What `remember` is likely to cost, from the length of the chat's own messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from lorewright.chats import latest
from lorewright.context.settings import Settings
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.documented import Documented
from lorewright.library import profiles
from lorewright.library.chat_settings import settings_if_remembering
from lorewright.living.extraction.inputs import NOTES_TOKENS
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.summary import SUMMARY
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue import usage
from worker.kinds.books.catchup import TOKENS_IN_A_MEMORY
from worker.kinds.living.extract_plan import INSTRUCTION_TOKENS

MESSAGES = 100
_SAMPLE, _SMALLEST_SAMPLE = 200, 4
_USUAL_MESSAGE_TOKENS = 150
_MEMORY_INSTRUCTIONS, _PROSE_INSTRUCTIONS, _EXTRACTION_REPLY = 600, 1000, 500
_MEMORIES_A_SUMMARY = 3


class LikelyCost(Documented):
    messages: int = MESSAGES
    """The number of messages that the other figures are for."""
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """Of the prompts and the replies. Null unless every profile that is used has prices."""
    context_tokens: int
    """The most that memory adds to each prompt of the role-play model. The other figures do not include it."""


@dataclass(frozen=True)
class _ExpectedCalls:
    profile: str | None
    calls: float
    prompt_tokens: float
    """Of one call, as is `reply_tokens`."""
    reply_tokens: float


def likely_cost(tx: Tx, chat: Chat) -> LikelyCost:
    """The cost with the switch on, whether or not it is. Single settings that override it are taken into account."""
    settings, prompts, replies = settings_if_remembering(Settings, tx, chat), 0, 0
    parts, costs = list(_parts(tx, chat, settings)), []
    for part in parts:
        model = profiles.measured(tx, part.profile)
        sent = round(part.calls * part.prompt_tokens * (model.token_scale if model else 1))
        written = round(part.calls * part.reply_tokens)
        prompts, replies = prompts + sent, replies + written
        costs.append(usage.cost_of(model.profile.prices if model else None, sent, completion_tokens=written))
    return LikelyCost(
        calls=round(sum(part.calls for part in parts)),
        prompt_tokens=prompts,
        completion_tokens=replies,
        cost=None if None in costs else sum(filter(None, costs)),
        context_tokens=settings.context.budget if settings.context.enabled else 0,
    )


def _parts(tx: Tx, chat: Chat, settings: Settings) -> Iterator[_ExpectedCalls]:
    sample = list(islice(latest.backwards(tx, chat), _SAMPLE))
    length, reply_share = float(_USUAL_MESSAGE_TOKENS), 0.5
    if len(sample) >= _SMALLEST_SAMPLE:
        length = sum(estimate_tokens(f"{message.speaker}: {message.text}") for message in sample) / len(sample)
        reply_share = max(1, sum(message.is_reply for message in sample)) / len(sample)

    living, narration, scene = settings.living, settings.narration, settings.auto_memory.interval
    default, own = tx.workspace.default_profile, living.profile or tx.workspace.default_profile
    if settings.auto_memory.enabled:
        yield _ExpectedCalls(default, MESSAGES / scene, _MEMORY_INSTRUCTIONS + scene * length, TOKENS_IN_A_MEMORY)
    if living.extracts:
        window = min(living.replies_a_pass / reply_share, living.profiles.every, living.window or MESSAGES)
        calls = MESSAGES / window * (living.extracted_tiers if living.split else 1)
        yield _ExpectedCalls(own, calls, INSTRUCTION_TOKENS + NOTES_TOKENS + (window + 2) * length, _EXTRACTION_REPLY)
    if living.enabled and living.is_on(SUMMARY):
        read = narration.summary.length + _MEMORIES_A_SUMMARY * TOKENS_IN_A_MEMORY
        yield _ExpectedCalls(
            own, MESSAGES / scene / _MEMORIES_A_SUMMARY, _PROSE_INSTRUCTIONS + read, narration.summary.length
        )
    if living.enabled and living.is_on(CANON) and narration.canon.automatic is not False:
        calls = MESSAGES / max(narration.canon.every, scene)
        yield _ExpectedCalls(own, calls, _PROSE_INSTRUCTIONS + narration.canon.length, narration.canon.length)
    if living.enabled and narration.continuity.automatic:
        yield _ExpectedCalls(
            own, MESSAGES * reply_share, _PROSE_INSTRUCTIONS + NOTES_TOKENS + length, _EXTRACTION_REPLY / 5
        )
