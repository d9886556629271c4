"""Pydantic's errors in plain words. No rejected value is repeated, since it may be a key or story text."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from lorewright.errors import FieldProblem, Invalid

Detail = Mapping[str, Any]

_MOST_FIELDS = 5
_UNION_MEMBER = re.compile(r"([A-Z][a-z]+){2,}|[\w-]+\[.*\]|constrained-\w+|str|int|float|bool")
_LABELS = {"base_url": "Address", "api_key": "API key", "uid": "Entry", "uids": "Entries", "params": "Options"}
_REASONS = {
    "missing": "is needed",
    "extra_forbidden": "is not known here",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_short": "needs at least {min_length} characters",
    "string_too_long": "can have at most {max_length} characters",
    "too_short": "needs at least {min_length} items",
    "too_long": "can have at most {max_length} items",
    "string_pattern_mismatch": "has characters that cannot be used here",
    "literal_error": "must be one of the choices on offer",
    "enum": "must be one of the choices on offer",
    "union_tag_invalid": "is of a kind that Lorewright does not know",
    "union_tag_not_found": "does not say what kind it is",
    "json_invalid": "cannot be read",
    "value_error": "{error}",
}
_BY_EXPECTED_TYPE = {
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a number",
    "bool": "must be yes or no",
    "string": "must be text",
    "list": "must be a list",
}


class FieldError(ValueError):
    """Raised by a validator of a whole model, to say which of its fields is wrong."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


def invalid(code: str, lead: str, error: ValidationError) -> Invalid:
    """The error to raise for a failed validation. `lead` says what cannot be done."""
    fields = fields_in(error.errors())
    return Invalid(code, f"{lead}: {_clauses(fields)}.", fields=fields)


def describe(error: ValidationError) -> str:
    """Say what is wrong with each field, as part of a sentence."""
    return _clauses(fields_in(error.errors()))


def sentence(fields: Sequence[FieldProblem]) -> str:
    clauses = _clauses(fields)
    return f"{clauses[:1].upper()}{clauses[1:]}."


def fields_in(details: Sequence[Detail]) -> list[FieldProblem]:
    found = dict.fromkeys((_path(detail), _reason(detail)) for detail in _of_closest_members(details))
    return [FieldProblem(path=path, message=reason) for path, reason in found][:_MOST_FIELDS]


def _of_closest_members(details: Sequence[Detail]) -> list[Detail]:
    """A union reports every member's errors. Keep those of the member that has the fewest, which was meant."""
    unions: defaultdict[tuple[Any, ...], defaultdict[str, list[Detail]]] = defaultdict(lambda: defaultdict(list))
    for detail in details:
        location = tuple(detail["loc"])
        at = next((at for at, part in enumerate(location) if _UNION_MEMBER.fullmatch(str(part))), len(location))
        unions[location[:at]]["".join(location[at : at + 1])].append(detail)
    return [detail for members in unions.values() for detail in min(members.values(), key=len)]


def _path(detail: Detail) -> str:
    parts = [str(part) for part in detail["loc"] if part != "[key]" and not _UNION_MEMBER.fullmatch(str(part))]
    cause = detail.get("ctx", {}).get("error")
    return ".".join([*parts, cause.field] if isinstance(cause, FieldError) else parts)


def _reason(detail: Detail) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind.endswith("too_short") and context["min_length"] == 1:
        return "cannot be empty"
    if kind in _REASONS:
        return _REASONS[kind].format(**context)
    return _BY_EXPECTED_TYPE.get(kind.partition("_")[0], "is not in a form that Lorewright can use")


def _clauses(fields: Sequence[FieldProblem]) -> str:
    return "; ".join(f"{_label(field.path)} {field.message}" for field in fields)


def _label(path: str) -> str:
    name = next((part for part in reversed(path.split(".")) if part and not part.isdigit()), None)
    return f"“{_LABELS.get(name) or name.replace('_', ' ').capitalize()}”" if name else "what was sent"
