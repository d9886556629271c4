"""The fields that link a scene's canonical entry to its copies in other books."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from itertools import count

from lorewright.jsontext import JsonObject, as_index
from lorewright.text.strings import as_name

NUMBER = "STMB_canonicalMemoryNumber"
INCLUSION_GROUP = "STMB_inclusionGroup"
MAIN_BOOK, _UID = "STMB_canonicalLorebook", "STMB_canonicalEntryUid"


@dataclass(frozen=True)
class Link:
    """The book and uid of the canonical entry."""

    book: str
    uid: int

    def fields(self, number: int, inclusion_group: str, *, canonical: bool) -> JsonObject:
        """Return the link's fields. SillyTavern sends one entry of an inclusion group, so no scene is sent twice."""
        place = {MAIN_BOOK: self.book, _UID: self.uid, NUMBER: number}
        return {"STMB_canonical": canonical, **place, INCLUSION_GROUP: inclusion_group, "group": inclusion_group}


def link_of(entry: JsonObject) -> Link | None:
    book, uid = main_book_of(entry), as_index(entry.get(_UID))
    return Link(book, uid) if book and uid is not None else None


def main_book_of(entry: JsonObject) -> str | None:
    return as_name(entry.get(MAIN_BOOK))


def is_copy(entry: JsonObject) -> bool:
    return link_of(entry) is not None and entry.get("STMB_canonical") is not True


def redirected(entry: JsonObject, new_names: Mapping[str, str]) -> JsonObject:
    """Return the entry with its link updated, if its canonical book is in `new_names`."""
    name = new_names.get(main_book_of(entry) or "")
    return entry | {MAIN_BOOK: name} if name else entry


def pointing_at(entry: JsonObject, uid: int) -> JsonObject:
    return entry | {_UID: uid}


def inclusion_group(story: str, number: int, taken: Container[str]) -> str:
    """Return an unused group name, with a suffix if needed: only one scene of a group would reach the prompt."""
    stem = re.sub(r"[^\w-]+", "-", story).strip("-") or "Group"
    names = (f"{stem}-Memory-{number:03}{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(name for name in names if name not in taken)
