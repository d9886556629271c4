"""Clips as Memory Books writes them: one section between two marker lines, under a title that ends in its suffix."""

import re
import struct
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from lorewright import jsontext
from lorewright.books.entry_fields import CLIP_SUFFIX, NonBlank, content_of, keywords_of, new_entry, title_of
from lorewright.jsontext import JsonObject, as_index, list_at, merge_patch, object_at
from lorewright.llm.memory_style import EntrySettings
from lorewright.text.sections import assemble
from lorewright.text.strings import well_formed, without_controls

Activation = Literal["constant", "keyword"]

_CLOSING = re.compile(r"=== END (.+) ===")
_ORDER = 100
_LONGEST_HEADING = 300
_TOPICAL = ("data", "extensions", "aikobots", "topical_clip")
_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193


def _checked_heading(text: str) -> str:
    heading = text.removesuffix(CLIP_SUFFIX).rstrip()
    if not heading or "===" in heading or CLIP_SUFFIX in heading or heading != without_controls(heading):
        raise ValueError(f"must be one line of text without === or {CLIP_SUFFIX}")
    return heading


Heading = Annotated[NonBlank, Field(max_length=_LONGEST_HEADING), AfterValidator(_checked_heading)]
Keywords = Annotated[list[Annotated[NonBlank, Field(max_length=300)]], Field(max_length=100)]


@dataclass(frozen=True)
class Clip:
    """A clip's parts. `lead` and `tail` keep the text that an author wrote above and below the markers."""

    heading: str
    body: str = ""
    lead: str = ""
    tail: str = ""

    @classmethod
    def of(cls, entry: JsonObject) -> "Clip":
        """Read an entry as a clip. Any entry can be given the suffix, so its title is cleaned to make a heading."""
        heading = without_controls(title_of(entry)).replace(CLIP_SUFFIX, "")
        return cls.parse(re.sub("={3,}", "", heading)[:_LONGEST_HEADING].strip() or "Clip", content_of(entry))

    @classmethod
    def parse(cls, heading: str, content: str) -> "Clip":
        """Split content at its markers. Either marker may be missing, or still carry the clip's former heading."""
        lines = content.replace("\r\n", "\n").split("\n")
        closings = [(n, match[1]) for n, line in enumerate(lines) if (match := _CLOSING.fullmatch(line.rstrip()))]
        end, marked = closings[-1] if closings else (len(lines), heading)
        openings = (f"=== {marked} ===", f"=== {heading} ===")
        start = next((n for n, line in enumerate(lines[:end]) if line.rstrip() in openings), -1)
        parts = lines[start + 1 : end], lines[: max(start, 0)], lines[end + 1 :]
        return cls(heading, *("\n".join(part).strip() for part in parts))

    @property
    def content(self) -> str:
        return assemble(self.lead, f"=== {self.heading} ===", self.body, f"=== END {self.heading} ===", self.tail)

    @property
    def fields(self) -> JsonObject:
        return {"comment": f"{self.heading} {CLIP_SUFFIX}", "content": self.content}

    @property
    def text(self) -> str:
        """The clip's content without the markers."""
        return assemble(self.lead, self.body, self.tail)

    def renamed(self, heading: str | None) -> "Clip":
        return replace(self, heading=heading or self.heading)

    def has(self, text: str) -> bool:
        return re.search(rf"^{re.escape(_bullet(text))}$(?!\n+  )", self.body, re.MULTILINE) is not None

    def adding(self, text: str) -> "Clip":
        """Return the clip with `text` added as a bullet, unless it already has that bullet."""
        return self if self.has(text) else replace(self, body=assemble(self.body, _bullet(text)))


def _bullet(text: str) -> str:
    """Format text as a list item. The indent also keeps a clipped line from being read as a marker."""
    lines = "\n".join(line.rstrip() for line in text.strip().removeprefix("- ").splitlines())
    return "- " + indent(lines, "  ").lstrip()


def blank_clip(activation: Activation) -> JsonObject:
    return with_activation(new_entry("", "", [], EntrySettings(), _ORDER), activation)


def with_activation(entry: JsonObject, activation: Activation) -> JsonObject:
    by_keyword = activation == "keyword"
    return entry | {"constant": not by_keyword, "vectorized": by_keyword, "selective": by_keyword}


def activation_of(entry: JsonObject) -> Activation:
    return "constant" if entry.get("constant") else "keyword"


def topic_of(entry: JsonObject) -> str | None:
    """Return a Topical Clip's topic, or `None` for any other entry."""
    return well_formed(object_at(entry, *_TOPICAL).get("topic")) or None


def snapshot_of(entry: JsonObject) -> dict[int, JsonObject]:
    """Return the sources that a Topical Clip records as read, by uid."""
    listed = map(object_at, list_at(object_at(entry, *_TOPICAL), "last_source_snapshot"))
    return {uid: item for item in listed if (uid := as_index(item.get("uid"))) is not None}


def snapshot_item(uid: int, source: JsonObject) -> JsonObject:
    return {"uid": uid, "hash": source_hash(uid, source), "title": title_of(source)}


def source_hash(uid: int, source: JsonObject) -> str:
    """Compute Memory Books' hash: FNV-1a over the UTF-16 code units of exactly this JSON, in this key order."""
    text = jsontext.dumps(
        {
            "uid": uid,
            "id": source.get("id"),
            "title": title_of(source),
            "keys": keywords_of(source),
            "content": content_of(source),
        }
    )
    value = _FNV_OFFSET
    for (unit,) in struct.iter_unpack("<H", text.encode("utf-16-le")):
        value = (value ^ unit) * _FNV_PRIME & 0xFFFFFFFF
    return f"{value:08x}"


def with_topic(entry: JsonObject, topic: str, book: str, snapshot: list[JsonObject], run_at: str) -> JsonObject:
    """Return the entry with Memory Books' record of a run added. Other extensions' data is kept."""
    record: JsonObject = {
        "version": 2,
        "topic": topic,
        "keywords": keywords_of(entry),
        "source_memory_book": book,
        "last_successful_run_at": run_at,
        "last_source_snapshot": snapshot,
    }
    marked = merge_patch(entry, {"data": {"extensions": {"aikobots": {"topical_clip": record}}}})
    object_at(marked, *_TOPICAL).setdefault("last_message_source", None)
    return marked
