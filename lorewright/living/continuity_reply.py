"""Reading a continuity check's reply."""

from pydantic import BaseModel

from lorewright.jsontext import JsonObject, as_index
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import STRING, field, is_placeholder, object_schema, read_json
from lorewright.text.strings import well_formed

_MOST_CONFLICTS = 10
_LONGEST = 2000

_CONFLICT = object_schema(claim=STRING, known=STRING, number={"type": "integer"})
VERDICT_SCHEMA = object_schema(
    conflicts={"type": "array", "items": _CONFLICT, "maxItems": _MOST_CONFLICTS}, note=STRING
)


class Objection(BaseModel):
    claim: str
    known: str = ""
    number: int | None = None
    """The fact's number in the list that the model was shown."""


class Verdict(BaseModel):
    objections: list[Objection] = []
    note: str = ""


def read_verdict(reply: Reply) -> Verdict:
    return read_json(reply, _verdict_from)


def _verdict_from(fields: JsonObject) -> Verdict:
    listed = field(fields, "conflicts", "contradictions")
    if not isinstance(listed, list):
        raise ModelFailure("reply_malformed", "The reply has no list of conflicts.")
    objections = [objection for item in listed if (objection := _objection_from(item)).claim]
    if not objections and any(isinstance(item, dict) and item and field(item, "claim") is None for item in listed):
        raise ModelFailure("reply_malformed", "The reply lists conflicts without saying what they are.")
    return Verdict(objections=objections[:_MOST_CONFLICTS], note=_real(field(fields, "note")) if objections else "")


def _objection_from(item: object) -> Objection:
    fields = item if isinstance(item, dict) else {"claim": item}
    claim, known = _real(field(fields, "claim")), _real(field(fields, "known"))
    return Objection(claim=claim, known=known, number=as_index(field(fields, "number")))


def _real(value: object) -> str:
    text = well_formed(value).strip()[:_LONGEST]
    return "" if is_placeholder(text) else text
