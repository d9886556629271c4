"""Reading a consolidation reply: its summaries, and which sources each of them names."""

import re
from collections.abc import Sequence
from typing import Any

from lorewright.books.consolidation.passes import Grouping, SummaryDraft
from lorewright.books.memory_reply import KEYWORDS, check_memory, memory_from
from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.replies import STRING, field, object_schema, read_json
from lorewright.text.strings import well_formed

_ID = re.compile(r"(?:id|source)?[\s:#]*(\d{1,9})", re.IGNORECASE)


def _array_of(item: JsonObject) -> JsonObject:
    return {"type": "array", "items": item}


GROUPING_SCHEMA = object_schema(
    summaries=_array_of(object_schema(title=STRING, summary=STRING, keywords=KEYWORDS, member_ids=_array_of(STRING))),
    unassigned_items=_array_of(object_schema(id=STRING, reason=STRING)),
)


def read_grouping(reply: Reply, batch: Sequence[int]) -> Grouping:
    """Parse a reply about the sources whose uids are in `batch`. The reply's ids are positions in `batch`, from 1."""
    return read_json(reply, lambda fields: _grouping_from(fields, batch))


def check_grouping(grouping: Grouping, prompt: str, language: str) -> None:
    for summary in grouping.summaries:
        check_memory(summary, prompt, language)


def _grouping_from(fields: JsonObject, batch: Sequence[int]) -> Grouping:
    written = field(fields, "summaries", "arcs")
    items = _as_list(written)
    if written is None or not all(isinstance(item, dict) for item in items):
        raise ModelFailure("reply_malformed", "The reply has no list of summaries.")

    reasons: dict[int, str] = {}
    for item in _as_list(field(fields, "unassigned_items", "unassigned_memories", "unassigned")):
        outlier = item if isinstance(item, dict) else {"id": item}
        reasons |= dict.fromkeys(_uids_of(field(outlier, "id"), batch), well_formed(field(outlier, "reason")).strip())

    summaries = []
    for item in items:
        text = memory_from(item)
        # A source listed as both a member and an outlier may be missing from the summary, so it stays in use.
        if uids := [uid for uid in _uids_of(field(item, "member_ids", "members"), batch) if uid not in reasons]:
            summaries.append(SummaryDraft(**dict(text), uids=uids))
    if not summaries and (items or not reasons):
        raise ModelFailure("reply_malformed", "The reply holds no summary that names its sources.")
    return Grouping(sorted(summaries, key=lambda summary: batch.index(summary.uids[0])), reasons)


def _uids_of(ids: object, batch: Sequence[int]) -> list[int]:
    """Return the uids that the reply's ids refer to, in the batch's order. Unknown ids are ignored."""
    listed = ids.split(",") if isinstance(ids, str) else _as_list(ids)
    positions = {int(match[1]) for item in listed if (match := _ID.fullmatch(str(item).strip()))}
    return [uid for position, uid in enumerate(batch, 1) if position in positions]


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
