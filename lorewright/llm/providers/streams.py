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
from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.transport import Response, too_large
from lorewright.text.strings import well_formed

STREAM_BYTES = 8 * limits.REPLY_BYTES
"""The size limit for a stream, which wraps every few letters in an event and so is far larger than its reply."""

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "pause_turn"), "cut_off"),
    **dict.fromkeys(("content_filter", "safety", "sensitive", "prohibited_content", "recitation"), "blocked"),
    "refusal": "refused",
}
_GEMINI_FINISHES: dict[str, Finish] = {"stop": "complete", "max_tokens": "cut_off"}
_FAILED_ENDINGS = {
    "error": "generation failed",
    **dict.fromkeys(("abort", "aborted"), "generation was aborted"),
    "insufficient_system_resource": "insufficient system resources",
    "model_context_window_exceeded": "the reply filled the context window",
}


@dataclass
class _Assembly:
    pieces: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    finish: Finish | None = None
    counts: dict[str, int] = field(default_factory=dict)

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
        return Reply("".join(self.pieces), self.finish or "complete", prompt, completion, cached)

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
        self._count(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)
        if prompt := as_index(usage.get("prompt_tokens")):  # xAI counts reasoning only in the total
            self._count(prompt, max(0, _sum(usage, "total_tokens") - prompt))

    def _claude(self, event: JsonObject) -> None:
        delta = object_at(event, "delta")
        # Asked for a schema through SillyTavern, Claude answers with the arguments of a tool call.
        self.pieces.append(_text_of(delta.get("text") or delta.get("partial_json") or event.get("content")))
        self.thoughts.append(well_formed(delta.get("thinking")))
        self._stop((delta or event).get("stop_reason"))
        usage = object_at(event, "usage") or object_at(event, "message", "usage")
        prompt = _sum(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        self._count(prompt, usage.get("output_tokens"), usage.get("cache_read_input_tokens"))

    def _gemini(self, event: JsonObject) -> None:
        candidate = _first_of(event.get("candidates"))
        parts = objects_in(object_at(candidate, "content").get("parts"))
        self.pieces += (well_formed(part.get("text")) for part in parts if not part.get("thought"))
        if reason := candidate.get("finishReason") or object_at(event, "promptFeedback").get("blockReason"):
            self.finish = _GEMINI_FINISHES.get(str(reason).lower(), "blocked")
        usage = object_at(event, "usageMetadata")
        paid_for = _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
        self._count(usage.get("promptTokenCount"), paid_for, usage.get("cachedContentTokenCount"))

    def _ollama(self, event: JsonObject) -> None:
        self.pieces.append(well_formed(object_at(event, "message").get("content")))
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

    def _count(self, prompt: object, completion: object, cached: object = None) -> None:
        """Counts are running totals, and a later event may repeat only a part of one."""
        for name, value in (("prompt", prompt), ("completion", completion), ("cached", cached)):
            if count := as_index(value):
                self.counts[name] = max(count, self.counts.get(name, 0))


def reply_in(response: Response, secrets: Collection[str]) -> Reply:
    """Read the reply from a response with status 200, which may still contain an error."""
    assembly = _Assembly()
    try:
        _assemble(assembly, response, secrets)
        if len((reply := assembly.reply()).text.encode()) > limits.REPLY_BYTES:
            raise too_large(limits.REPLY_BYTES)
    except ModelFailure as failure:
        failure.paid_for = assembly.so_far()
        raise
    return replace(reply, text=redaction.from_reply(reply.text, secrets))


def _assemble(assembly: _Assembly, response: Response, secrets: Collection[str]) -> None:
    is_whole, began = isinstance(response.json, dict), False
    for event in [response.json] if is_whole else _events(response.text):
        assembly.take(event)  # one that reports an error may bring the usage too
        if error := _error_in(event):
            raise failure_inside(response, error, secrets)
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
    ending = _first_of(event.get("choices")) or object_at(event, "delta") or event
    reason = str(ending.get("finish_reason") or ending.get("stop_reason")).lower()
    return event.get("error") or ending.get("error") or _FAILED_ENDINGS.get(reason)


def _first_of(alternatives: object) -> JsonObject:
    return next(iter(objects_in(alternatives)), {})


def _text_of(content: object) -> str:
    parts = (part.get("text") for part in objects_in(content) if part.get("type") == "text")
    return well_formed(content) or "".join(map(well_formed, parts))


def _sum(usage: JsonObject, *counts: str) -> int:
    return sum(as_index(usage.get(count)) or 0 for count in counts)
