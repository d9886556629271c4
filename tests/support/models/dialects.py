"""Each provider's wire format, for the scripted model to answer in. The shapes follow the providers' own documents."""

import json
import threading
from dataclasses import replace

from tests.support.models.model_server import Answer

THOUGHT = '{"title": "A draft", "content": "Only a thought.", "keywords": []}'
CONTEXT = 16_384
PROMPT_TOKENS, REPLY_TOKENS, CACHED_TOKENS = 1000, 20, 600


def _stream(*events, prefix="data: ", content_type="text/event-stream"):
    lines = (event if isinstance(event, str) else prefix + json.dumps(event) for event in events)
    return Answer("".join(f"{line}\n\n" for line in lines).encode(), headers={"content-type": content_type})


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _error(status, headers=None, /, **error):
    return Answer({"error": error}, status, headers or {})


class OpenAi:
    name, suffix, path = "openai", "/v1", "/v1/chat/completions"
    key_header = "authorization"
    cached_tokens, retry_after, context_tokens = CACHED_TOKENS, 7, CONTEXT
    refusal_code, overflow_size = "reply_refused", 4096
    reasoning_field = "reasoning_content"

    @property
    def usage(self):
        return {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": REPLY_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }

    def profile_at(self, model):
        """Makes `model` this provider's server, and answers the fields that point a profile at it."""
        model.pages |= self.pages()
        return {"provider": self.name, "base_url": model.url.removesuffix("/v1") + self.suffix}

    def pages(self):
        return {"/v1/models": {"data": [{"id": "scripted", "max_model_len": CONTEXT}, {"id": "other"}]}}

    def schema_in(self, body):
        return body.get("response_format", {}).get("json_schema", {}).get("schema")

    def cap_in(self, body):
        return body["max_tokens"]

    def says(self, text, *, cut=False, thinking=False):
        return _stream(
            self._delta(role="assistant", content=None),
            *([self._delta(**{self.reasoning_field: THOUGHT})] if thinking else []),
            *(self._delta(content=half) for half in _halves(text)),
            self._delta("length" if cut else "stop"),
            {"choices": [], "usage": self.usage},
            "data: [DONE]",
        )

    def refuses(self):
        return _stream(self._delta(refusal="That is not something for me."), self._delta("stop"), "data: [DONE]")

    def breaks(self, text):
        return _stream(self._delta(content=text), {"error": {"message": "The worker died.", "type": "server_error"}})

    def stalls(self):
        return replace(self.says("Too late."), opening=b": keep-alive\n\n", after=threading.Event())

    def rejects(self, words):
        return _error(400, message=words, type="invalid_request_error")

    def rate_limit(self):
        return _error(429, {"retry-after": 7}, message="Rate limit reached.", code="rate_limit_exceeded")

    def no_credit(self):
        return _error(429, message="You exceeded your current quota.", type="insufficient_quota")

    def overload(self):
        return _error(503, message="The engine is currently overloaded, please try again later.")

    def bad_key(self, key):
        return _error(401, message=f"Incorrect API key provided: {key}.", code="invalid_api_key")

    def overflow(self):
        return self.rejects("This model's maximum context length is 4096 tokens. However, you requested 9000 tokens.")

    def _delta(self, finish_reason=None, **delta):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


class OpenRouter(OpenAi):
    name, reasoning_field, refusal_code = "openrouter", "reasoning", "content_blocked"

    def pages(self):
        return {"/v1/models": {"data": [{"id": "scripted", "context_length": CONTEXT}, {"id": "other"}]}}

    def says(self, text, **how):
        answer = super().says(text, **how)
        return replace(answer, body=b": OPENROUTER PROCESSING\n\n" + answer.body)

    def refuses(self):
        return _error(403, code=403, message="This model requires moderation, and your input was flagged.")

    def breaks(self, text):
        failed = self._delta("error") | {"error": {"code": "server_error", "message": "The worker died."}}
        return _stream(self._delta(content=text), failed, "data: [DONE]")

    def no_credit(self):
        return _error(402, code=402, message="This request requires more credits.")

    def overload(self):
        return _error(200, code=502, message="Provider returned error", metadata={"raw": "Overloaded"})


class Anthropic(OpenAi):
    name, suffix, path, key_header = "anthropic", "", "/v1/messages", "x-api-key"

    def pages(self):
        model = {"id": "scripted", "max_input_tokens": CONTEXT}
        return {"/v1/models": {"data": [model, {"id": "other"}]}, "/v1/models/scripted": model}

    def schema_in(self, body):
        return body.get("output_config", {}).get("format", {}).get("schema")

    def says(self, text, *, cut=False, thinking=False):
        thought = [self._block(type="thinking_delta", thinking=THOUGHT)] if thinking else []
        pieces = (self._block(type="text_delta", text=half) for half in _halves(text))
        return self._message(*thought, *pieces, *self._ending("max_tokens" if cut else "end_turn"))

    def refuses(self):
        return self._message(*self._ending("refusal"))

    def breaks(self, text):
        error = self._error(500, "api_error", "The worker died.").body
        return self._message(self._block(type="text_delta", text=text), error)

    def rate_limit(self):
        return self._error(429, "rate_limit_error", "This request would exceed your rate limit.", {"retry-after": 7})

    def no_credit(self):
        return self._error(400, "invalid_request_error", "Your credit balance is too low to access the API.")

    def overload(self):
        return self._error(529, "overloaded_error", "Overloaded")

    def bad_key(self, key):
        return self._error(401, "authentication_error", f"invalid x-api-key {key}")

    def overflow(self):
        return self._error(400, "invalid_request_error", "prompt is too long: 9000 tokens > 4096 maximum")

    def _message(self, *events):
        usage = {"input_tokens": 300, "cache_creation_input_tokens": 100, "cache_read_input_tokens": CACHED_TOKENS}
        start = {"type": "message_start", "message": {"content": [], "usage": usage | {"output_tokens": 1}}}
        return _stream(
            *(f"event: {one['type']}\ndata: {json.dumps(one)}" for one in (start, {"type": "ping"}, *events))
        )

    def _block(self, **delta):
        return {"type": "content_block_delta", "index": 0, "delta": delta}

    def _ending(self, reason):
        usage = {"input_tokens": 300, "output_tokens": REPLY_TOKENS}
        return {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {"type": "message_stop"}

    def _error(self, status, kind, message, headers=None):
        return Answer({"type": "error", "error": {"type": kind, "message": message}}, status, headers or {})


class Gemini(OpenAi):
    name, suffix, path, key_header = "gemini", "", "/v1beta/models/scripted:generateContent", "x-goog-api-key"
    refusal_code = "content_blocked"

    @property
    def usage(self):
        return {
            "promptTokenCount": PROMPT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": 15,
            "thoughtsTokenCount": 5,
        }

    def pages(self):
        model, other, embedder = (
            {"name": f"models/{name}", "inputTokenLimit": CONTEXT, "supportedGenerationMethods": [method]}
            for name, method in (("scripted", "generateContent"), ("other", "generateContent"), ("e", "embedContent"))
        )
        return {"/v1beta/models": {"models": [model, other, embedder]}, "/v1beta/models/scripted": model}

    def schema_in(self, body):
        return body["generationConfig"].get("responseJsonSchema")

    def cap_in(self, body):
        return body["generationConfig"]["maxOutputTokens"]

    def says(self, text, *, cut=False, thinking=False):
        parts = [{"text": THOUGHT, "thought": True}] * thinking + [{"text": half} for half in _halves(text)]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "MAX_TOKENS" if cut else "STOP"}
        return Answer({"candidates": [candidate], "usageMetadata": self.usage})

    def refuses(self):
        return Answer({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": self.usage})

    def breaks(self, text):
        error = {"code": 500, "status": "INTERNAL", "message": "The worker died."}
        return _stream({"candidates": [{"content": {"parts": [{"text": text}]}}]}, {"error": error})

    def stalls(self):
        return Answer(b"{}", opening=b"\n", after=threading.Event())

    def rate_limit(self):
        return self._quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")

    def no_credit(self):
        return self._quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")

    def overload(self):
        return _error(503, code=503, status="UNAVAILABLE", message="The model is overloaded. Please try again later.")

    def bad_key(self, key):
        return _error(400, code=400, message=f"API key not valid: {key}", details=[{"reason": "API_KEY_INVALID"}])

    def overflow(self):
        return self.rejects("The input token count (9000) exceeds the maximum number of tokens allowed (4096).")

    def _quota(self, quota):
        details = [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s"},
        ]
        message = "You exceeded your current quota, please check your plan and billing details."
        return _error(429, code=429, status="RESOURCE_EXHAUSTED", message=message, details=details)


class Ollama(OpenAi):
    """Keys, limits and credit come with its hosted service, or with a proxy."""

    name, suffix, path = "ollama", "", "/api/chat"
    cached_tokens, overflow_size = None, CONTEXT

    def pages(self):
        return {
            "/api/tags": {"models": [{"name": "scripted:latest"}, {"name": "other:latest"}]},
            "/api/show": {"model_info": {"general.architecture": "llama", "llama.context_length": CONTEXT}},
            "/api/ps": {"models": []},
        }

    def schema_in(self, body):
        return body.get("format")

    def cap_in(self, body):
        return body["options"]["num_predict"]

    def says(self, text, *, cut=False, thinking=False, counted=PROMPT_TOKENS):
        parts = [{"content": "", "thinking": THOUGHT}] * thinking + [{"content": half} for half in _halves(text)]
        ending = {"done_reason": "length" if cut else "stop", "prompt_eval_count": counted, "eval_count": REPLY_TOKENS}
        return self._lines(*({"message": part, "done": False} for part in parts), {"done": True} | ending)

    def refuses(self):
        return self.says("I'm sorry, but I can't help with that.")

    def breaks(self, text):
        return self._lines({"message": {"content": text}, "done": False}, {"error": "The worker died."})

    def stalls(self):
        return replace(super().stalls(), opening=b'{"message": {"content": "The"}, "done": false}\n')

    def rejects(self, words):
        return Answer({"error": words}, 400)

    def rate_limit(self):
        return Answer({"error": "too many requests"}, 429, {"retry-after": 7})

    def no_credit(self):
        return Answer({"error": "payment required"}, 402)

    def overload(self):
        return Answer({"error": "server busy, please try again.  maximum pending requests exceeded"}, 503)

    def bad_key(self, key):
        return Answer({"error": f"unauthorized: {key}"}, 401)

    def overflow(self):
        return self.rejects("the input length exceeds the context length")

    def _lines(self, *events):
        return _stream(*events, prefix="", content_type="application/x-ndjson")


class KoboldCpp(OpenAi):
    """Limits and credit can only come from a proxy in front of it."""

    name, suffix, cached_tokens = "koboldcpp", "", None

    def pages(self):
        return {
            "/v1/models": {"data": [{"id": "scripted", "owned_by": "koboldcpp"}, {"id": "other"}]},
            "/api/extra/true_max_context_length": {"value": CONTEXT},
            "/api/extra/tokencount": lambda call: {"value": len(call.body["prompt"]) // 4},
            "/api/extra/abort": {"success": "true"},
        }

    def says(self, text, *, cut=False, thinking=False):
        return self._whole(f"<think>{THOUGHT}</think>" * thinking + text, "length" if cut else "stop")

    def refuses(self):
        return self.says("I'm sorry, but I can't help with that.")

    def breaks(self, text):
        return self._whole(text, "error")

    def stalls(self):
        return replace(self.says("Too late."), after=threading.Event())

    def overload(self):
        return Answer(
            {"detail": {"msg": "Server is busy; please try again later.", "type": "service_unavailable"}}, 503
        )

    def bad_key(self, key):
        return Answer({"detail": {"error": "Unauthorized", "msg": f"Authentication key {key} is invalid."}}, 401)

    def _whole(self, text, finish):
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": REPLY_TOKENS}
        return Answer({"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage})


class SillyTavern(OpenAi):
    """With an OpenAI-compatible server behind it. The browser tests run the real one."""

    name, suffix, path = "sillytavern", "", "/api/backends/chat-completions/generate"
    key_header = None

    def profile_at(self, model):
        self.choose(model, custom_url=model.url, custom_model="scripted")
        return super().profile_at(model)

    def choose(self, model, source="custom", **settings):
        """Makes these SillyTavern's current Chat Completion settings."""
        chosen = {"main_api": "openai", "oai_settings": {"chat_completion_source": source, **settings}}
        model.pages["/api/settings/get"] = {"settings": json.dumps(chosen)}

    def pages(self):
        listed = super().pages()["/v1/models"]
        return {"/csrf-token": {"token": "a-token"}, "/api/backends/chat-completions/status": listed}

    def schema_in(self, body):
        return body.get("json_schema", {}).get("value")

    def bad_key(self, key):
        return replace(super().bad_key(key), status=400)


DIALECTS = [OpenAi(), OpenRouter(), Anthropic(), Gemini(), Ollama(), KoboldCpp(), SillyTavern()]
BY_NAME = {dialect.name: dialect for dialect in DIALECTS}
