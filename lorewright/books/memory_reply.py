"""The schema of a reply that holds one memory, and its parser."""

import re

from lorewright.books.entry_fields import MemoryDraft
from lorewright.books.excerpts import distinctive_words
from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.prose.check import reject_copy
from lorewright.llm.replies import STRING, field, is_placeholder, object_schema, read_json, real_text
from lorewright.text.strings import well_formed

_PLACEHOLDER_TITLE = re.compile(
    r"[.…_-]+|<[^<>]*>|\{\{.*\}\}|string|(a )?(short )?(scene )?title( here)?", re.IGNORECASE
)
_MOST_KEYWORDS = 30
# The bound keeps a small model from listing keywords until its reply is cut off.
KEYWORDS: JsonObject = {"type": "array", "items": STRING, "maxItems": _MOST_KEYWORDS}
MEMORY_SCHEMA = object_schema(title=STRING, content=STRING, keywords=KEYWORDS)


def read_memory(reply: Reply) -> MemoryDraft:
    return read_json(reply, memory_from)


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


def keywords_from(value: object) -> list[str]:
    items = re.split(r"[,;，、；\n]", value) if isinstance(value, str) else value if isinstance(value, list) else []
    unique: dict[str, str] = {}
    for item in items:
        keyword = str(item) if type(item) is int else well_formed(item).strip()
        if not is_placeholder(keyword):
            unique.setdefault(keyword.casefold(), keyword)
    return list(unique.values())[:_MOST_KEYWORDS]
