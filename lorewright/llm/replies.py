"""Deciding whether a reply holds a real answer. Each reader returns one or raises `ModelFailure`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.loose_json import MAX_OBJECTS, find_objects
from lorewright.llm.reasoning import answer_in
from lorewright.text.strings import well_formed

T = TypeVar("T")

_REFUSAL = re.compile(
    r"""(?: (?:i['’]?m|i\ am)\ (?:\w+\ )?(?:sorry|afraid) | sorry | i\ apologi[sz]e
          | unfortunately | as\ an\ ai\b[^.,]* )?
        [,.]?\ *(?:but\ )?
        i (?: \ can['’]?t | \ can\ ?not | \ won['’]t | \ will\ not | \ must\ decline
            | \ do(?:n['’]t|\ not)\ feel\ comfortable
            | (?:['’]m|\ am)\ (?:unable|not\ able|not\ going) )
        (?:\ to)?\ (?:be\ able\ to\ )?
        (?: help\ (?:you\ )?with | assist | comply | fulfil | provid | summari | generat | creat | produc | writ
          | engage | continue\ (?:with\ )?this | process | do\ that )""",
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_REFUSAL = 600
_PLACEHOLDER = re.compile(
    r"""[\W_]* | <[^<>]*> | \[[^\[\]]*\] | \{\{[^{}]*\}\} | string | n/?a | none | null | todo | tbd | placeholder
      | lorem\ ipsum.* | keyword\ ?\d* | \w+:
      | (?:(?:an?|the|your|short|brief|detailed|scene|memory|insert|one|two)\ )*
        (?:title|content|summary|text|sentences?)(?:\ of\ the\ scene)?(?:\ (?:goes\ )?here)?\W*""",
    re.VERBOSE | re.IGNORECASE,
)
_FENCED = re.compile(r"```[\w-]*\n(?P<text>(?>(?!```).)*+)```", re.DOTALL)
_DEEPEST_WRAPPER = 4


def object_schema(**properties: JsonObject) -> JsonObject:
    """An object schema with no extra fields and every field required, as strict structured output demands."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


STRING: JsonObject = {"type": "string"}


def read_text(reply: Reply) -> str:
    answer = _answer(reply)
    if fenced := _FENCED.fullmatch(answer):
        answer = fenced["text"].strip()
    return real_text(answer, "reply")


def read_json(reply: Reply, convert: Callable[[JsonObject], T]) -> T:
    """The last object that `convert` accepts, wrapped or not: models put schemas and drafts before their answer."""
    answer = _answer(reply)
    found = list(islice(find_objects(_unquoted(answer)), MAX_OBJECTS + 1))
    if len(found) > MAX_OBJECTS:
        raise ModelFailure("reply_malformed", f"The reply holds more than {MAX_OBJECTS:,} JSON objects.")
    if not found:
        _reject_refusal(answer)
        raise ModelFailure("reply_malformed", "The reply holds no JSON object.")
    if found[-1].value is None:
        raise ModelFailure("reply_cut_off", "The reply stops in the middle of its JSON.")
    whole_list = answer.strip("`json \n").startswith("[") and len(found) > 1
    failures: list[ModelFailure] = []
    for value in [[item.value for item in found]] if whole_list else [item.value for item in reversed(found)]:
        if accepted := list(_accepted(value, convert, failures, _DEEPEST_WRAPPER)):
            if any(other != accepted[0] for other in accepted):
                raise ModelFailure("reply_malformed", "The reply lists several answers where one was asked for.")
            return accepted[0]
    failures.append(ModelFailure("reply_malformed", "The reply's JSON is not what was asked for."))
    raise min(failures, key=lambda failure: failure.problem.code == "reply_malformed")


def field(fields: JsonObject, *names: str) -> Any:
    """The first of `names` that is present, in any letter case and with or without underscores."""
    plain = {re.sub(r"[\s_-]", "", key.lower()): value for key, value in fields.items()}
    return next((plain[key] for name in names if (key := name.replace("_", "")) in plain), None)


def real_text(value: object, what: str) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    if not isinstance(value, str):
        raise ModelFailure("reply_malformed", f"The reply has no {what}.")
    if not (text := well_formed(value).strip()):
        raise ModelFailure("reply_empty", f"The {what} that the model wrote is blank.")
    if is_placeholder(text):
        raise ModelFailure("reply_placeholder", f"The {what} that the model wrote is only a placeholder.")
    _reject_refusal(text)
    return text


def is_placeholder(text: str) -> bool:
    return len(text) < 200 and bool(_PLACEHOLDER.fullmatch(text))


def _answer(reply: Reply) -> str:
    if reply.finish == "blocked":
        raise ModelFailure("content_blocked", "The provider's content filter stopped the reply.")
    if reply.finish == "refused":
        raise _refused(reply.text)
    if reply.finish == "cut_off":
        raise ModelFailure("reply_cut_off", "The reply reached its length limit before it was finished.")
    if not (answer := answer_in(reply.text)):
        raise ModelFailure("reply_empty", "The model's reply is empty.")
    return answer


def _unquoted(answer: str) -> str:
    """Unwrap JSON that a model sent as one JSON string."""
    if answer.startswith('"{') and answer.endswith('}"'):
        with suppress(StopIteration):
            wrapped = next(find_objects(f'{{"json": {answer}}}')).value
            return well_formed(wrapped and wrapped.get("json")) or answer
    return answer


def _accepted(value: Any, convert: Callable[[JsonObject], T], failures: list[ModelFailure], depth: int) -> Iterator[T]:
    if len(failures) > MAX_OBJECTS:
        return
    if isinstance(value, dict):
        try:
            yield convert(value)
            return
        except ModelFailure as failure:
            failures.append(failure)
    if depth and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _accepted(inner, convert, failures, depth - 1)


def _reject_refusal(text: str) -> None:
    if len(text) <= _LONGEST_REFUSAL and _REFUSAL.match(text):
        raise _refused(text)


def _refused(words: str) -> ModelFailure:
    return ModelFailure("reply_refused", f"The model refused: {' '.join(words.split())[:200]}")
