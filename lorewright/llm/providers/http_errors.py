"""Reading a provider's error: what kind it is, in the provider's own words."""

import re

from lorewright.jsontext import object_at
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Response
from lorewright.story.text import well_formed

_NO_CREDIT = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance|billing.hard.limit|out of credit", re.I
)
_OVERFLOW = re.compile(r"context.(length|size|window)|prompt is too long|too many tokens|reduce the length", re.I)
_FILTERED = re.compile(r"content.(filter|policy|management)|moderation|flagged", re.I)
_WORDS_KEPT = 500


def failure_of(response: Response, key: str, *, error: object = None) -> ModelFailure:
    """`error` is one that was found inside a successful response."""
    status = response.status
    if error is not None:
        stated = error.get("code") if isinstance(error, dict) else None
        status = stated if isinstance(stated, int) and stated >= 400 else 500
    words = _words(response.json if error is None else error) or re.sub(r"<[^<>]*>", " ", response.text[:5000])
    if key:
        words = words.replace(key, "[key]")
    message = (
        f"The provider answered {status}: {' '.join(well_formed(words).split())[:_WORDS_KEPT] or 'no reason given'}"
    )
    return ModelFailure(_code(status, response), message, retry_after=response.retry_after)


def _code(status: int, response: Response) -> str:
    text = response.text[:5000]
    if 300 <= status < 400:
        return "redirected"
    if status == 402 and response.retry_after is not None:
        return "rate_limited"  # a budget for calls in flight, not an empty account
    if status == 402 or _NO_CREDIT.search(text):
        return "no_credit"
    if status == 429 or (response.status == 200 and "rate_limit" in text):
        return "rate_limited"
    if status == 413 or _OVERFLOW.search(text):
        return "context_overflow"
    if status in (400, 403) and _FILTERED.search(text):
        return "content_blocked"
    if status in (401, 403):
        return "auth_failed"
    if status == 404 or "model_not_found" in text:
        return "model_not_found"
    retryable = (status >= 500 or status in (408, 409)) and response.headers.get("x-should-retry") != "false"
    return "provider_error" if retryable else "request_rejected"


def _words(body: object) -> str:
    if isinstance(body, list) and body:
        return _words(body[0])
    if isinstance(body, dict):
        raw = well_formed(object_at(body, "metadata").get("raw"))
        said = next((words for key in ("error", "message", "detail", "msg") if (words := _words(body.get(key)))), "")
        return f"{said} {raw}".strip()
    return body if isinstance(body, str) else ""
