"""Building the request for a prompt, and applying the incoming regex scripts to its reply."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from lorewright import resources
from lorewright.db.tables import Call
from lorewright.errors import Failed
from lorewright.jsontext import JsonObject
from lorewright.library.profiles import MeasuredProfile
from lorewright.library.regex_scripts import ScriptChain
from lorewright.llm import thinking_room
from lorewright.llm.exchange import ModelRequest, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.sections import assemble

T = TypeVar("T")


def build(
    prompt: str,
    schema: JsonObject | None,
    room: int | None,
    model: MeasuredProfile,
    unusable: Sequence[Call],
    longest_thinking: int | None,
) -> ModelRequest:
    """Build the request.

    After an unusable reply it adds a reminder, and after a cut-off reply it allows more tokens. A model that thinks
    gets room for that as well, unless the user has set the limit.
    """
    prompt = assemble(prompt, resources.prompt("parts/ask_again") if unusable else "")
    usual = room or model.profile.reply_tokens
    for_the_answer = usual * 2 if was_cut_off(unusable) else usual
    wanted = for_the_answer + (0 if model.profile.max_tokens else thinking_room.room_for(longest_thinking))
    if (left := room_beside(prompt, model)) is not None:
        wanted = max(usual, min(wanted, left))
    return ModelRequest(prompt, wanted, schema, spare_tokens=wanted - usual)


def room_beside(prompt: str, model: MeasuredProfile) -> int | None:
    """The tokens of the context that the prompt leaves, if its size is known."""
    context = model.profile.context_tokens
    return context - estimate_tokens(prompt, model.token_scale) if context else None


def was_cut_off(unusable: Sequence[Call]) -> bool:
    return any(call.finish == "cut_off" for call in unusable)


def read_rewritten(reply: Reply, scripts: ScriptChain, read: Callable[[Reply], T]) -> T:
    """Apply the scripts and parse the reply.

    If a script breaks it, the reply is kept, since a new one would break too.
    """
    text = scripts.apply(reply.text)
    try:
        return read(replace(reply, text=text))
    except ModelFailure as failure:
        if text == reply.text:
            raise
        read(reply)  # raises if the model is at fault
        message = f"The reply was usable until the incoming regex scripts changed it. {failure.problem.message}"
        hint = "Correct or deselect them, then retry. The reply is kept, so that costs nothing."
        raise Failed("regex_broke_reply", message, hint) from None
