"""The schema of a reply that holds one memory, and its parser."""

import re

from lorewright.books.entry_fields import MOST_PRIVATE_PARTS, MemoryDraft, PrivatePart, SceneDraft
from lorewright.books.excerpts import distinctive_words
from lorewright.books.privacy.leaks import NOTHING_PUBLIC
from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.prose.check import reject_copy
from lorewright.llm.prose.signals import length
from lorewright.llm.replies import STRING, field, is_placeholder, object_schema, read_json, real_text
from lorewright.text.strings import well_formed

_PLACEHOLDER_TITLE = re.compile(
    r"[.…_-]+|<[^<>]*>|\{\{.*\}\}|string|(a )?(short )?(scene )?title( here)?", re.IGNORECASE
)
_MOST_KEYWORDS = 30
# The bound keeps a small model from listing keywords until its reply is cut off.
KEYWORDS: JsonObject = {"type": "array", "items": STRING, "maxItems": _MOST_KEYWORDS}
MEMORY_SCHEMA = object_schema(title=STRING, content=STRING, keywords=KEYWORDS)
_NAMES: JsonObject = {"type": "array", "items": STRING, "maxItems": 12}
_PRIVATE: JsonObject = {"type": "array", "items": object_schema(text=STRING, known_to=_NAMES), "maxItems": 8}
SCENE_SCHEMA = object_schema(title=STRING, content=STRING, keywords=KEYWORDS, private=_PRIVATE)
_LONGEST_QUOTED_SECRETS = 80


def read_memory(reply: Reply) -> MemoryDraft:
    return read_json(reply, memory_from)


def read_scene(reply: Reply) -> SceneDraft:
    return read_json(reply, _scene_from)


def _scene_from(fields: JsonObject) -> SceneDraft:
    written = field(fields, "private")
    items = written if isinstance(written, list) else [written]
    if len(items) > MOST_PRIVATE_PARTS:
        raise ModelFailure("reply_malformed", f"The reply has more than {MOST_PRIVATE_PARTS} private parts.")
    parts = [part for item in items if (part := _part_from(item))]
    if parts and fields.get("content") == "":  # the whole scene is private
        fields = fields | {"content": NOTHING_PUBLIC}
    return SceneDraft(**dict(memory_from(fields)), private=parts)


def _part_from(item: object) -> PrivatePart | None:
    fields = item if isinstance(item, dict) else {"text": item}
    text = well_formed(field(fields, "text", "content", "secret")).strip()
    if is_placeholder(text):
        return None
    names = field(fields, "known_to", "only_known_to", "known_by")
    known_to = keywords_from(re.sub(r" (?:and|&) ", ",", names) if isinstance(names, str) else names)
    return PrivatePart(text=text, known_to=known_to, keywords=keywords_from(field(fields, "keywords")))


def memory_from(fields: JsonObject) -> MemoryDraft:
    content = real_text(field(fields, "content", "summary", "memory_content", "memory", "text", "body"), "content")
    title = field(fields, "title", "name", "heading", "scene_title", "memory_title")
    if not isinstance(title, str) or not title.strip():
        raise ModelFailure("reply_malformed", "The reply has no title.")
    if _PLACEHOLDER_TITLE.fullmatch(title.strip()):
        raise ModelFailure("reply_placeholder", "The title that the model wrote is only a placeholder.")
    keywords = keywords_from(field(fields, "keywords", "key_words", "keys", "tags"))
    title = well_formed(title).strip()
    return MemoryDraft(title=title, content=content, keywords=keywords or distinctive_words(content) or [title])


def check_memory(memory: MemoryDraft, prompt: str, language: str) -> None:
    reject_copy(memory.content, prompt)
    private = "\n".join(part.text for part in memory.private) if isinstance(memory, SceneDraft) else ""
    if length(private) > _LONGEST_QUOTED_SECRETS:  # a secret may be quoted, but not the scene
        reject_copy(private, prompt)


def keywords_from(value: object) -> list[str]:
    items = re.split(r"[,;，、；\n]", value) if isinstance(value, str) else value if isinstance(value, list) else []
    unique: dict[str, str] = {}
    for item in items:
        keyword = str(item) if type(item) is int else well_formed(item).strip()
        if not is_placeholder(keyword):
            unique.setdefault(keyword.casefold(), keyword)
    return list(unique.values())[:_MOST_KEYWORDS]
