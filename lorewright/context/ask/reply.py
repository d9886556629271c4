"""Reading an answer and its citations from a model's reply, which may be JSON or prose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import STRING, field, is_placeholder, object_schema, read_json, read_text, real_text
from lorewright.text.terms import term_set

SCHEMA = object_schema(answer=STRING, messages={"type": "array", "items": STRING})

_LABEL = re.compile(r"(?:E\d{1,6}\.)?\d{1,9}", re.IGNORECASE)
_LABELS = rf"#?{_LABEL.pattern}(?:\s*(?:,\s*and|,|;|and|&)\s*#?{_LABEL.pattern})*"
_BRACKETED = re.compile(rf"\s*(?:\[(?:messages?:? ?)?{_LABELS}\]|\(messages?:? ?{_LABELS}\))", re.IGNORECASE)
_NAMED = re.compile(rf"\bmessages?:? {_LABELS}", re.IGNORECASE)
_LONGEST_ANSWER = 10_000
_MOST_INFERRED = 3


@dataclass(frozen=True)
class Quote:
    """A message as the model is shown it."""

    chapter: int
    """The place of an earlier chat in the story, counting from 1. It is 0 for the chat that is asked."""
    position: int
    message_id: int
    speaker: str
    text: str

    @property
    def label(self) -> str:
        return f"E{self.chapter}.{self.position}" if self.chapter else str(self.position)

    @property
    def line(self) -> str:
        return f"[{self.label}] {self.speaker}: {self.text}"


@dataclass(frozen=True)
class Answer:
    text: str
    """Empty if the story does not tell."""
    labels: list[str] | None
    """The messages that the model cites. `None` if it does not say."""

    def sources(self, shown: Sequence[Quote], question: str, language: str) -> list[Quote]:
        """Return the cited messages that were shown. Without citations, those that have most of the answer's words."""
        if self.labels is not None:
            return [quote for quote in shown if quote.label in self.labels]
        speakers = " ".join(quote.speaker for quote in shown)
        news = term_set(self.text, language) - term_set(f"{question} {speakers}", language)
        shared = [len(news & term_set(quote.text, language)) for quote in shown]
        enough = max([1, len(news) / 3, *shared])
        return [quote for quote, count in zip(shown, shared, strict=True) if count >= enough][-_MOST_INFERRED:]


def read_answer(reply: Reply) -> Answer:
    try:
        return read_json(reply, _from_json)
    except ModelFailure as failure:
        if failure.problem.code != "reply_malformed" or (prose := read_text(reply)).startswith("{"):
            raise
    return _with_citations(prose, None)


def _from_json(fields: JsonObject) -> Answer:
    if not any(key.lower() == "answer" for key in fields):
        raise ModelFailure("reply_malformed", "The reply has no answer.")
    answer, cited = field(fields, "answer"), field(fields, "messages", "sources", "citations")
    if isinstance(answer, int | float):
        answer = ("Yes." if answer else "No.") if isinstance(answer, bool) else str(answer)
    if answer is None or (isinstance(answer, str) and is_placeholder(answer.strip())):
        return Answer("", [])
    return _with_citations(real_text(answer, "answer"), None if cited is None else _labels_in(str(cited)))


def _with_citations(text: str, labels: list[str] | None) -> Answer:
    if len(text) > _LONGEST_ANSWER:
        raise ModelFailure("reply_malformed", f"The answer is longer than {_LONGEST_ANSWER:,} characters.")
    if within := _labels_in(" ".join([*_BRACKETED.findall(text), *_NAMED.findall(text)])):
        labels = [*(labels or []), *within]
    return Answer(_BRACKETED.sub("", text).strip(), labels)


def _labels_in(text: str) -> list[str]:
    return _LABEL.findall(text.upper())
