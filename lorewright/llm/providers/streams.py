"""Putting a streamed reply together. Each event shows by its shape whose format it is in."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lorewright import limits
from lorewright.jsontext import JsonObject, as_index, object_at
from lorewright.llm.exchange import Finish, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.providers import openai
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.providers.openai import first_of
from lorewright.llm.transport import Response, too_large
from lorewright.story.text import well_formed

STREAM_BYTES = 8 * limits.REPLY_BYTES
"""A stream wraps every few letters in an event, so it is many times the size of its reply."""

_FINISHES: dict[str, Finish] = openai.FINISHES | {"model_context_window_exceeded": "cut_off", "refusal": "refused"}
_GEMINI_FINISHES: dict[str, Finish] = {"stop": "complete", "max_tokens": "cut_off"}


@dataclass
class _Assembly:
    pieces: list[str] = field(default_factory=list)
    finish: Finish | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    def take(self, event: JsonObject) -> None:
        if "choices" in event:
            self._openai(event)
        elif event.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            self._gemini(event)
        elif event.get("type") in ("content-delta", "message-end"):
            self._cohere(object_at(event, "delta"))
        else:
            self._claude(event)

    def _openai(self, event: JsonObject) -> None:
        choice = first_of(event["choices"])
        delta = object_at(choice, "delta")
        if delta.get("refusal"):
            self.finish = "refused"
        self.pieces.append(openai.text_of(delta.get("refusal") or delta.get("content") or choice.get("text")))
        self._stop(choice.get("finish_reason"))
        self._count(object_at(event, "usage"), "prompt_tokens", "completion_tokens")

    def _claude(self, event: JsonObject) -> None:
        delta = object_at(event, "delta")
        # Asked for a schema, Claude answers with the arguments of a tool call.
        self.pieces.append(well_formed(delta.get("text") or delta.get("partial_json")))
        self._stop(delta.get("stop_reason"))
        self._count(object_at(event, "usage") or object_at(event, "message", "usage"), "input_tokens", "output_tokens")

    def _gemini(self, event: JsonObject) -> None:
        candidate = first_of(event.get("candidates"))
        if isinstance(parts := object_at(candidate, "content").get("parts"), list):
            self.pieces += (well_formed(part.get("text")) for part in map(object_at, parts) if not part.get("thought"))
        if reason := candidate.get("finishReason") or object_at(event, "promptFeedback").get("blockReason"):
            self.finish = _GEMINI_FINISHES.get(str(reason).lower(), "blocked")
        usage = object_at(event, "usageMetadata")
        paid_for = sum(as_index(usage.get(part)) or 0 for part in ("candidatesTokenCount", "thoughtsTokenCount"))
        self._count(usage | {"paid_for": paid_for}, "promptTokenCount", "paid_for")

    def _cohere(self, delta: JsonObject) -> None:
        self.pieces.append(well_formed(object_at(delta, "message", "content").get("text")))
        self._stop(delta.get("finish_reason"))
        self._count(object_at(delta, "usage", "billed_units"), "input_tokens", "output_tokens")

    def _stop(self, reason: object) -> None:
        if reason and not self.finish:
            self.finish = _FINISHES.get(str(reason).lower(), "complete")

    def _count(self, usage: JsonObject, prompt: str, completion: str) -> None:
        self.prompt_tokens = as_index(usage.get(prompt)) or self.prompt_tokens
        self.completion_tokens = as_index(usage.get(completion)) or self.completion_tokens


def reply_in(response: Response, key: str) -> Reply:
    """`key` is kept out of any failure's message."""
    payloads = [line.removeprefix("data:").strip() for line in response.text.split("\n") if line.startswith("data:")]
    if not payloads:
        return openai.reply_in(response, key)  # some servers ignore the request to stream
    assembly = _Assembly()
    for event in _events(payloads):
        if error := _error_in(event):
            # Judged alone, so that the story's words before it are not taken for the cause.
            raise failure_of(replace(response, text=json.dumps(error)), key, error=error)
        assembly.take(event)
    if not assembly.finish and "[DONE]" not in payloads:
        raise ModelFailure("connection_lost", "The model's reply broke off before its end.")
    if len((text := "".join(assembly.pieces)).encode()) > limits.REPLY_BYTES:
        raise too_large(limits.REPLY_BYTES)
    return Reply(text, assembly.finish or "complete", assembly.prompt_tokens, assembly.completion_tokens)


def _events(payloads: list[str]) -> Iterator[JsonObject]:
    for payload in payloads:
        with suppress(ValueError, RecursionError):  # keep-alives and the closing mark are not JSON
            yield object_at(json.loads(payload))


def _error_in(event: JsonObject) -> object:
    ending = first_of(event.get("choices")) or object_at(event, "delta")
    failed = str(ending.get("finish_reason")).lower() == "error"
    return event.get("error") or ending.get("error") or (failed and "generation failed")
