"""Reading a provider's error: what kind it is, in the provider's own words.

One set of rules serves all providers, because proxies, OpenRouter and SillyTavern pass each other's errors on.
"""

import re
from collections.abc import Collection

from lorewright import jsontext
from lorewright.jsontext import object_at
from lorewright.llm import redaction
from lorewright.llm.failures import ModelFailure, Recovery
from lorewright.llm.transport import Response
from lorewright.text.strings import well_formed


def _any_of(*signs: str) -> re.Pattern[str]:
    return re.compile("|".join(signs), re.IGNORECASE)


_NO_CREDIT = _any_of(
    "insufficient.(quota|credit|balance|funds)",
    "credit balance|out of credit|credits are depleted",
    "billing.(hard.limit|error)|api usage limits|spend(ing)?.(cap|limit)|key limit exceeded",
)
_DAILY_QUOTA = _any_of(r'quotaId"\s*:\s*"[^"]*PerDay', "free-models-per-day")
_OVERFLOW = _any_of(
    "context.(length|size|window|limit)",
    "prompt is too long|too many tokens|reduce the length|input token count.{0,20} exceeds",
)
_SHARED_CONTEXT_FULL = _any_of("context size has been exceeded")  # llama.cpp's slots share one cache
_OUTPUT_CAP = _any_of(
    r"max_(completion_)?tokens\W* must be (less|at most|<)",
    r"maximum allowed number of output tokens|supports at most \d+ completion tokens",
    "valid range of max_tokens|maxOutputTokens value",
)
_NEVER_WITHIN_THE_RATE = _any_of("request too large")
_FILTERED = _any_of("content.(filter|policy|management)|moderation|flagged")
_BAD_KEY = _any_of("authentication_error|invalid.api.key|api.key.(invalid|expired|not valid)")
_BUSY = _any_of(
    "overloaded|busy|high demand|at capacity|insufficient.system.resource", "(?<!error )(?<!failed )loading model"
)
_NO_ENDPOINT_FOR_THE_FIELDS = _any_of("can handle the requested parameters")
_CONTEXT_SIZE = _any_of(
    r'"n_ctx"\s*:\s*(\d{3,8})\b',
    r"maximum context length (?:is|of) (\d{3,8})\b",
    r"context length of only (\d{3,8})\b",
    r"(?:context size|tokens allowed) \((\d{3,8})\b",
    r"\d(?: tokens)? > (\d{3,8})\b",
)
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')
_GATEWAY_DOWN = {502, 503, 504, 521, 522, 523}
_TEXT_JUDGED = 5000
_WORDS_KEPT = 500


def failure_of(response: Response, secrets: Collection[str]) -> ModelFailure:
    text = response.text if response.json is None else jsontext.dumps(response.json)
    words = _error_text(response.json) or re.sub(r"<[^<>]*>", " ", redaction.from_error(text, secrets)[:_TEXT_JUDGED])
    return _failure(response, response.status, text, redaction.from_error(words, secrets))


def failure_inside(response: Response, error: object, secrets: Collection[str]) -> ModelFailure:
    """Classify an error inside a successful response. Only the error is read, so story text cannot match."""
    stated = object_at(error).get("code")
    status = stated if isinstance(stated, int) and 400 <= stated < 600 else 500
    return _failure(response, status, jsontext.dumps(error), redaction.from_error(_error_text(error), secrets))


def _failure(response: Response, status: int, text: str, words: str) -> ModelFailure:
    text = text[:_TEXT_JUDGED]
    code = _code(response, status, text)
    said = " ".join(well_formed(words).split())[:_WORDS_KEPT] or "no reason given"
    how = "failed while answering" if response.status == 200 else f"answered {status}"
    failure = ModelFailure(code, f"The provider {how}: {said}", retry_after=response.retry_after)
    if delay := _RETRY_DELAY.search(text):
        failure.retry_after = float(delay[1])
    if code == "no_credit" and _DAILY_QUOTA.search(text):
        failure.retry_after = None  # the delay that comes with it is for the next minute, not the next day
        failure.problem.hint = "Today's quota is used up. Retry tomorrow, or use another profile."
    if code == "context_overflow" and (size := _CONTEXT_SIZE.search(text)):
        failure.context_tokens = int(size[size.lastindex or 0]) or None
    elif code == "context_overflow":
        failure.context_is_shared = bool(_SHARED_CONTEXT_FULL.search(text))
    if code == "request_rejected" and _OUTPUT_CAP.search(text):
        failure.problem.hint, failure.limit_too_high = "Lower the profile's “Longest reply in tokens”.", True
    if code == "no_credit" and "fewer max_tokens" in text:  # OpenRouter sets credit aside for the whole limit
        failure.limit_too_high = True
    if code == "provider_error" and status in _GATEWAY_DOWN:
        failure.next = Recovery.WAIT_FOR_SERVER
    return failure


def _code(response: Response, status: int, text: str) -> str:
    if 300 <= status < 400:
        return "redirected"
    if status == 402 and response.retry_after is not None:
        return "rate_limited"  # a budget for calls in flight, not an empty account
    if status == 402 or _NO_CREDIT.search(text) or _DAILY_QUOTA.search(text):
        return "no_credit"
    if status == 429 or (response.status == 200 and "rate_limit" in text):
        return "context_overflow" if _NEVER_WITHIN_THE_RATE.search(text) else "rate_limited"
    if _OUTPUT_CAP.search(text):
        return "request_rejected"  # it may mention the context, but no shorter prompt would help
    if status == 413 or _OVERFLOW.search(text):
        return "context_overflow"
    if status in (400, 403) and _FILTERED.search(text):
        return "content_blocked"
    if status in (401, 403) or _BAD_KEY.search(text):
        return "auth_failed"
    if (status == 404 and not _NO_ENDPOINT_FOR_THE_FIELDS.search(text)) or "model_not_found" in text:
        return "model_not_found"
    if status == 529 or (status >= 500 and _BUSY.search(text)):
        return "model_busy"
    retryable = (status >= 500 or status in (408, 409)) and response.headers.get("x-should-retry") != "false"
    return "provider_error" if retryable else "request_rejected"


def _error_text(body: object) -> str:
    if isinstance(body, list) and body:
        return _error_text(body[0])
    if isinstance(body, dict):
        raw = well_formed(object_at(body, "metadata").get("raw"))
        said = next(
            (words for key in ("message", "msg", "error", "detail") if (words := _error_text(body.get(key)))), ""
        )
        return f"{said} {raw}".strip()
    return body if isinstance(body, str) else ""
