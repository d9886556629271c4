"""Reading and writing the fields of lorebook entries that SillyTavern and Memory Books use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationInfo, field_validator

from lorewright.books.titles import TIER_NAMES, TitleFormat
from lorewright.jsontext import JsonObject, as_index, digest, list_at, object_at
from lorewright.llm.memory_style import HIGHEST_ORDER, EntrySettings
from lorewright.ranges import Span
from lorewright.text.strings import well_formed

CLIP_SUFFIX = "[STMB Clip]"
TRACKER_SUFFIX = " (STMB SidePrompt)"
TRACKER_SUFFIXES = (TRACKER_SUFFIX, " (STMB Plotpoints)", " (STMB Scoreboard)", " (STMB Tracker)")
TRACKER_SNAPSHOT = "STMB_sidePromptRegeneration"
OUR_FIELD = "lorewright"
"""The entry field for our own data: `id`, which identifies our entry in an imported file, `excerpt`, and
`private`, which is the `id` of a private entry's memory."""
PINNED_FIELD = "lorewright_pinned"
"""True on a memory that the user wants in every prompt."""
MOST_PRIVATE_PARTS = 50

_CHECKPOINT_FIELD = re.compile(r"STMB_(sp_.+|score|tracker)_lastMsgId")
_RUN_FIELD = re.compile(rf"STMB_(sp_.+|score|tracker)_last(MsgId|RunAt)|{TRACKER_SNAPSHOT}")
_OUTLET = 7

_ENTRY_DEFAULTS: JsonObject = {
    "selectiveLogic": 0,
    "probability": 100,
    "depth": 4,
    "role": 0,
    "group": "",
    "groupWeight": 100,
    "automationId": "",
    **dict.fromkeys(("selective", "addMemo", "useProbability"), True),
    **dict.fromkeys(("disable", "excludeRecursion", "groupOverride", "matchPersonaDescription"), False),
    **dict.fromkeys(("matchCharacterDescription", "matchCharacterPersonality", "matchCharacterDepthPrompt"), False),
    **dict.fromkeys(("matchScenario", "matchCreatorNotes"), False),
    **dict.fromkeys(("scanDepth", "caseSensitive", "matchWholeWords", "useGroupScoring"), None),
    **dict.fromkeys(("sticky", "cooldown", "delay"), None),
}

NonBlank = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class EntryKind(StrEnum):
    LORE = "lore"
    MEMORY = "memory"
    SUMMARY = "summary"
    TRACKER = "tracker"
    CLIP = "clip"
    PRIVATE = "private"


class MemoryDraft(BaseModel, extra="forbid"):
    title: NonBlank
    content: NonBlank
    keywords: list[NonBlank]

    @field_validator("keywords")
    @classmethod
    def _require_keywords(cls, keywords: list[str], info: ValidationInfo) -> list[str]:
        """Only a review is refused: a stored draft without keywords must still open, so that they can be added."""
        if not keywords and info.context and info.context.get("reviewed"):
            raise ValueError("cannot be empty, or nothing would bring the memory into a prompt")
        return keywords


class PrivatePart(BaseModel, extra="forbid"):
    """Something in a scene that only the people in `known_to` know."""

    text: NonBlank
    known_to: list[NonBlank] = Field([])
    keywords: list[NonBlank] = Field([], exclude_if=lambda keywords: not keywords)


class SceneDraft(MemoryDraft):
    private: list[PrivatePart] = Field([], max_length=MOST_PRIVATE_PARTS, exclude_if=lambda parts: not parts)


def new_entry(title: str, content: str, keywords: list[str], settings: EntrySettings, number: int) -> JsonObject:
    return {
        "comment": title,
        "content": content,
        "key": keywords,
        "keysecondary": [],
        "triggers": [],
        "constant": settings.activation == "constant",
        "vectorized": settings.activation == "vectorized",
        "position": settings.position,
        **({"outletName": settings.outlet_name} if settings.position == _OUTLET else {}),
        "order": settings.order(number),
        "displayIndex": number,
        "preventRecursion": settings.prevent_recursion,
        "delayUntilRecursion": settings.delay_until_recursion,
        "ignoreBudget": settings.ignore_budget,
        **_ENTRY_DEFAULTS,
    }


def title_of(entry: JsonObject) -> str:
    return well_formed(entry.get("comment"))


def content_of(entry: JsonObject) -> str:
    return well_formed(entry.get("content"))


def keywords_of(entry: JsonObject) -> list[str]:
    return [keyword for key in list_at(entry, "key") if (keyword := well_formed(key))]


def content_hash(entry: JsonObject) -> str:
    content = content_of(entry)
    return digest(content if content.strip() else "")


def is_excerpt(entry: JsonObject) -> bool:
    return object_at(entry, OUR_FIELD).get("excerpt") is True


def stands_for_its_messages(entry: JsonObject) -> bool:
    """Whether a memory's messages may be hidden: a model wrote it, and regex scripts left it most of the scene."""
    return not is_excerpt(entry) and object_at(entry, OUR_FIELD).get("partial") is not True


def kind_of(entry: JsonObject) -> EntryKind:
    if object_at(entry, OUR_FIELD).get("private"):
        return EntryKind.PRIVATE
    title = title_of(entry).rstrip()
    if title.endswith(CLIP_SUFFIX):
        return EntryKind.CLIP
    if title.endswith(TRACKER_SUFFIXES):
        return EntryKind.TRACKER
    if entry.get("stmemorybooks") is not True:
        return EntryKind.LORE
    is_summary = entry.get("stmbSummary") is True or entry.get("stmbArc") is True or entry.get("type") == "arc"
    return EntryKind.SUMMARY if is_summary else EntryKind.MEMORY


def tier_of(entry: JsonObject) -> int | None:
    """Return 0 for a scene memory, 1 to 6 for a summary, and `None` for any other entry."""
    if (kind := kind_of(entry)) is EntryKind.SUMMARY:
        return min(as_index(entry.get("stmbSummaryTier")) or 1, len(TIER_NAMES) - 1)
    return 0 if kind is EntryKind.MEMORY else None


def disabled_by(entry: JsonObject) -> int | None:
    """Return the uid of the summary that this entry was disabled for, if any."""
    return as_index(entry.get("disabledBySummaryId", entry.get("disabledByArcId")))


def re_enabled(entry: JsonObject) -> JsonObject:
    return {k: v for k, v in entry.items() if k not in ("disabledBySummaryId", "disabledByArcId")} | {"disable": False}


def source_uids(summary: JsonObject) -> list[int]:
    return [uid for item in list_at(summary, "stmbSourceEntryUids") if (uid := as_index(item)) is not None]


def chat_named_by(entry: JsonObject) -> str | None:
    return well_formed(entry.get("STMB_chatId") or object_at(entry, TRACKER_SNAPSHOT).get("chatId")) or None


def with_chat_name(entry: JsonObject, chat: str) -> JsonObject:
    """Return the entry with its chat name replaced, in whichever fields hold one."""
    renamed = dict(entry)
    if "STMB_chatId" in entry:
        renamed["STMB_chatId"] = chat
    if snapshot := object_at(entry, TRACKER_SNAPSHOT):
        renamed[TRACKER_SNAPSHOT] = snapshot | {"chatId": chat}
    return renamed


def span_named_by(entry: JsonObject) -> Span | None:
    """Return a memory's range, or a tracker's range from the start of its last run to its checkpoint."""
    match kind_of(entry):
        case EntryKind.MEMORY:
            start, end = as_index(entry.get("STMB_start")), as_index(entry.get("STMB_end"))
        case EntryKind.TRACKER:
            checkpoints = [as_index(value) for key, value in entry.items() if _CHECKPOINT_FIELD.fullmatch(key)]
            end = max((position for position in checkpoints if position is not None), default=None)
            start = as_index(object_at(entry, TRACKER_SNAPSHOT).get("sceneStart", end))
        case _:
            return None
    return Span(start, end) if start is not None and end is not None and start <= end else None


def with_span(entry: JsonObject, span: Span) -> JsonObject:
    """Return the entry with its message positions set to `span`."""
    if span_named_by(entry) == span:
        return entry
    match kind_of(entry):
        case EntryKind.MEMORY if span:
            return entry | {"STMB_start": span.start, "STMB_end": span.end}
        case EntryKind.TRACKER:
            moved = entry | {key: span.end for key in entry if _CHECKPOINT_FIELD.fullmatch(key)}
            if span and (snapshot := object_at(entry, TRACKER_SNAPSHOT)):
                moved[TRACKER_SNAPSHOT] = snapshot | {"sceneStart": span.start, "sceneEnd": span.end}
            return moved
        case _:
            return entry


def with_run_of(tracker: JsonObject, other: JsonObject) -> JsonObject:
    """Return a tracker with the checkpoint and the record of the last run that `other` has."""
    kept = {key: value for key, value in tracker.items() if not _RUN_FIELD.fullmatch(key)}
    return kept | {key: value for key, value in other.items() if _RUN_FIELD.fullmatch(key)}


def drops_most_of(old: JsonObject, new: JsonObject) -> bool:
    return len(content_of(new).strip()) * 2 < len(content_of(old).strip())


def merge_edits(base: JsonObject, ours: JsonObject, users: JsonObject) -> JsonObject:
    """Merge three ways, field by field: the user's changes since `base` win, and our other changes stay."""
    merged = {key: value for key, value in ours.items() if key in users or key not in base}
    return merged | {key: value for key, value in users.items() if key not in base or base[key] != value}


def renumbered(entry: JsonObject, titles: TitleFormat, old: int, new: int) -> JsonObject:
    """Return the entry with a new sequence number. An order that differs from the number is the user's, and stays."""
    changes: JsonObject = {"comment": titles.renumbered(title_of(entry), old, new)}
    if entry.get("displayIndex") == old:
        changes["displayIndex"] = new
    if entry.get("order") == old:
        changes["order"] = min(new, HIGHEST_ORDER)
    return entry | changes


def with_current_placement(earlier: JsonObject, current: JsonObject, titles: TitleFormat) -> JsonObject:
    """Return an earlier version of an entry, with the uid, number and summary link that the entry has now."""
    old, new = titles.number_in(title_of(earlier)), titles.number_in(title_of(current))
    if tier_of(earlier) is not None and old is not None and new is not None and old != new:
        earlier = renumbered(earlier, titles, old, new)
    if disabled_by(earlier) != disabled_by(current):
        link = {} if disabled_by(current) is None else {"disable": True, "disabledBySummaryId": disabled_by(current)}
        earlier = re_enabled(earlier) | link
    return earlier | {key: current[key] for key in ("uid",) if key in current}


def wording_of(entry: JsonObject) -> str:
    """Hash the entry's title, content and keywords. Renumbering the entry does not change the hash."""
    return digest(re.sub(r"\d+", "", title_of(entry)), content_of(entry), keywords_of(entry))


@dataclass(frozen=True)
class LorebookFile:
    entries: dict[int, JsonObject]
    fields: JsonObject
    """Everything at the top of the file except its entries."""


def quoted_entries(entries: Iterable[JsonObject]) -> str:
    return "\n\n".join(f"## {title_of(entry)}\n{content_of(entry)}" for entry in entries)
