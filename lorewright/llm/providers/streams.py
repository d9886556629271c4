"""Putting a reply together, whether it came whole or as a stream. Each event shows by its shape whose format it is in.

Reasoning comes in fields of its own, which never become part of the reply.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lorewright import jsontext, limits
from lorewright.jsontext import JsonObject, as_index, object_at, objects_in
from lorewright.llm import redaction
from lorewright.llm.exchange import Finish, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.providers.http_errors import failure_inside
from lorewright.llm.reasoning import leading_thinking
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.transport import Response, too_large
from lorewright.text.strings import well_formed

STREAM_BYTES = 8 * limits.REPLY_BYTES
"""The size limit for a stream, which wraps every few letters in an event and so is far larger than its reply."""

_FILTERS = (
    *("content_filter", "sensitive", "safety", "prohibited_content", "recitation", "language", "blocklist", "spii"),
    *("escalation", "pup_limited_disabled", "model_armor", "image_safety", "image_prohibited_content"),
)
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "pause_turn", "continuation"), "cut_off"),
    **dict.fromkeys(_FILTERS, "blocked"),
    "refusal": "refused",
}
_BROKE_THE_SCHEMA = "schema_enforcement_failed"
_FAILED_ENDINGS = {
    "error": "generation failed",
    **dict.fromkeys(("abort", "aborted"), "generation was aborted"),
    "insufficient_system_resource": "insufficient system resources",
    "model_context_window_exceeded": "the reply filled the context window",
    **dict.fromkeys(("malformed_response", "malformed_function_call"), "the reply was malformed"),
    "other": "generation stopped for no stated reason",
}


@dataclass
class _StreamedReply:
    pieces: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    finish: Finish | None = None
    counts: dict[str, int] = field(default_factory=dict)
    hides_thinking: bool = False
    fingerprint: str = ""

    def take(self, event: JsonObject) -> None:
        if "choices" in event:
            self._openai(event)
        elif event.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            self._gemini(event)
        elif "done" in event:
            self._ollama(event)
        elif event.get("type") in ("content-delta", "message-end"):
            self._cohere(object_at(event, "delta"))
        else:
            self._claude(event)

    def reply(self) -> Reply:
        prompt, completion, cached = map(self.counts.get, ("prompt", "completion", "cached"))
        text, finish = "".join(self.pieces), self.finish or "complete"
        inline, answer = leading_thinking(text)
        thinking = ("".join(self.thoughts) + inline).strip()
        reasoning = self.counts.get("reasoning", 0)
        if not reasoning and (thinking or self.hides_thinking):
            reasoning = max(0, completion - estimate_tokens(answer)) if completion else estimate_tokens(thinking)
        is_misplaced = finish == "complete" and not answer.strip() and thinking[:1] + thinking[-1:] == "{}"
        return Reply(
            text,
            finish,
            prompt,
            completion,
            cached,
            reasoning_tokens=reasoning,
            answered_in_reasoning=is_misplaced,
            fingerprint=self.fingerprint,
        )

    def so_far(self) -> Reply | None:
        """The tokens that a failed call had generated, if any. The final count comes last, so it may be missing."""
        written = max(self.counts.get("completion", 0), estimate_tokens("".join(self.thoughts + self.pieces)))
        return replace(self.reply(), text="", completion_tokens=written) if written else None

    def _openai(self, event: JsonObject) -> None:
        choice = _first_of(event["choices"])
        part = object_at(choice, "delta") or object_at(choice, "message")
        if part.get("refusal"):
            self.finish = "refused"
        self.pieces.append(_text_of(part.get("refusal") or part.get("content") or choice.get("text")))
        self.thoughts.append(well_formed(part.get("reasoning_content") or part.get("reasoning")))
        is_whole = "delta" not in choice and bool(part)
        self._stop(choice.get("finish_reason") or is_whole)
        usage = object_at(event, "usage")
        cached = object_at(usage, "prompt_tokens_details").get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
        reasoning = object_at(usage, "completion_tokens_details").get("reasoning_tokens")
        self._count(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached, reasoning)
        if prompt := as_index(usage.get("prompt_tokens")):  # xAI counts reasoning only in the total
            written = _sum(usage, "total_tokens") - prompt
            self._count(prompt, max(0, written))
            self.hides_thinking |= written > _sum(usage, "completion_tokens") > 0
        self.fingerprint = well_formed(event.get("system_fingerprint")) or self.fingerprint

    def _claude(self, event: JsonObject) -> None:
        delta = object_at(event, "delta")
        # Asked for a schema through SillyTavern, Claude answers with the arguments of a tool call.
        self.pieces.append(_text_of(delta.get("text") or delta.get("partial_json") or event.get("content")))
        self.thoughts.append(well_formed(delta.get("thinking")))
        self.hides_thinking |= str(object_at(event, "content_block").get("type")).endswith("thinking")
        self._stop((delta or event).get("stop_reason"))
        usage = object_at(event, "usage") or object_at(event, "message", "usage")
        prompt = _sum(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        self._count(prompt, usage.get("output_tokens"), usage.get("cache_read_input_tokens"))

    def _gemini(self, event: JsonObject) -> None:
        candidate = _first_of(event.get("candidates"))
        parts = objects_in(object_at(candidate, "content").get("parts"))
        self.pieces += (well_formed(part.get("text")) for part in parts if not part.get("thought"))
        self.thoughts += (well_formed(part.get("text")) for part in parts if part.get("thought"))
        if object_at(event, "promptFeedback").get("blockReason"):
            self.finish = "blocked"
        self._stop(candidate.get("finishReason"))
        usage = object_at(event, "usageMetadata")
        paid_for = _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
        cached, reasoning = usage.get("cachedContentTokenCount"), usage.get("thoughtsTokenCount")
        self._count(usage.get("promptTokenCount"), paid_for, cached, reasoning)

    def _ollama(self, event: JsonObject) -> None:
        self.pieces.append(well_formed(object_at(event, "message").get("content")))
        self.thoughts.append(well_formed(object_at(event, "message").get("thinking")))
        self._stop(event.get("done_reason") or event["done"])
        self._count(event.get("prompt_eval_count"), event.get("eval_count"))

    def _cohere(self, delta: JsonObject) -> None:
        self.pieces.append(well_formed(object_at(delta, "message", "content").get("text")))
        self._stop(delta.get("finish_reason"))
        usage = object_at(delta, "usage", "billed_units")
        self._count(usage.get("input_tokens"), usage.get("output_tokens"))

    def _stop(self, reason: object) -> None:
        if reason and not self.finish:
            self.finish = _FINISHES.get(str(reason).lower().partition(":")[0], "complete")

    def _count(self, prompt: object, completion: object, cached: object = None, reasoning: object = None) -> None:
        """Counts are running totals, and a later event may repeat only a part of one."""
        for name, value in (
            ("prompt", prompt),
            ("completion", completion),
            ("cached", cached),
            ("reasoning", reasoning),
        ):
            if count := as_index(value):
                self.counts[name] = max(count, self.counts.get(name, 0))


def reply_in(response: Response, secrets: Collection[str]) -> Reply:
    """Read the reply from a response with status 200, which may still contain an error."""
    assembly = _StreamedReply()
    try:
        _assemble(assembly, response, secrets)
        if len((reply := assembly.reply()).text.encode()) > limits.REPLY_BYTES:
            raise too_large(limits.REPLY_BYTES)
    except ModelFailure as failure:
        failure.paid_for = assembly.so_far()
        raise
    return replace(reply, text=redaction.from_reply(reply.text, secrets))


def _assemble(assembly: _StreamedReply, response: Response, secrets: Collection[str]) -> None:
    is_whole, began = isinstance(response.json, dict), False
    for event in [response.json] if is_whole else _events(response.text):
        assembly.take(event)  # one that reports an error may bring the usage too
        if error := _error_in(event):
            raise failure_inside(response, error, secrets)
        if _BROKE_THE_SCHEMA in _endings(event):
            raise ModelFailure("reply_malformed", "The provider discarded the reply, which did not match its schema.")
        began = not is_whole or event.get("done") is False
    if not (assembly.finish or (began and response.text.rstrip().endswith("[DONE]"))):
        if began or response.text.startswith((":", "data:", "event:")):
            raise ModelFailure("connection_lost", "The model's reply broke off before its end.")
        raise ModelFailure("bad_response", "The server answered, but not with a model's reply.")


def _events(stream: str) -> Iterator[JsonObject]:
    """Parse server-sent events or JSON lines, skipping keep-alives and the end marker."""
    for line in stream.split("\n"):
        if (payload := line.removeprefix("data:").removeprefix("error:").strip()).startswith("{"):
            with suppress(ValueError):
                event = jsontext.loads(payload)
                yield {"error": event} if line.startswith("error:") else event


def _error_in(event: JsonObject) -> object:
    gemini = str(_first_of(event.get("candidates")).get("finishReason") or "stop").lower()
    if gemini != "stop" and gemini not in _FINISHES:  # Gemini has many reasons, and only one of them is success
        return f"generation stopped with the reason {gemini.upper()}"
    failed = next(filter(None, map(_FAILED_ENDINGS.get, _endings(event))), None)
    return event.get("error") or _ending_part(event).get("error") or failed


def _endings(event: JsonObject) -> list[str]:
    """The event's reasons for stopping. OpenRouter passes the provider's own on, beside its translation."""
    names = ("native_finish_reason", "finish_reason", "stop_reason")
    return [str(reason).lower() for name in names if (reason := _ending_part(event).get(name))]


def _ending_part(event: JsonObject) -> JsonObject:
    return _first_of(event.get("choices")) or object_at(event, "delta") or event


def _first_of(alternatives: object) -> JsonObject:
    return next(iter(objects_in(alternatives)), {})


def _text_of(content: object) -> str:
    parts = (part.get("text") for part in objects_in(content) if part.get("type") == "text")
    return well_formed(content) or "".join(map(well_formed, parts))


def _sum(usage: JsonObject, *counts: str) -> int:
    return sum(as_index(usage.get(count)) or 0 for count in counts)
