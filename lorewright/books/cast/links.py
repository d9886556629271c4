"""The fields by which a canonical entry and its copies in other books know that they tell one scene."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from itertools import count

from lorewright.jsontext import JsonObject, as_index
from lorewright.text.strings import as_name

NUMBER = "STMB_canonicalMemoryNumber"
INCLUSION_GROUP = "STMB_inclusionGroup"
_BOOK, _UID = "STMB_canonicalLorebook", "STMB_canonicalEntryUid"


@dataclass(frozen=True)
class Link:
    """Where the canonical entry is."""

    book: str
    uid: int

    def fields(self, number: int, inclusion_group: str, *, canonical: bool) -> JsonObject:
        """SillyTavern sends only one entry of an inclusion group, so a scene is never told twice in a prompt."""
        place = {_BOOK: self.book, _UID: self.uid, NUMBER: number}
        return {"STMB_canonical": canonical, **place, INCLUSION_GROUP: inclusion_group, "group": inclusion_group}


def link_of(entry: JsonObject) -> Link | None:
    book, uid = as_name(entry.get(_BOOK)), as_index(entry.get(_UID))
    return Link(book, uid) if book and uid is not None else None


def is_copy(entry: JsonObject) -> bool:
    return link_of(entry) is not None and entry.get("STMB_canonical") is not True


def redirected(entry: JsonObject, new_names: Mapping[str, str]) -> JsonObject:
    """The entry, pointing at its canonical book's new name if that has one."""
    name = new_names.get(as_name(entry.get(_BOOK)) or "")
    return entry | {_BOOK: name} if name else entry


def pointing_at(entry: JsonObject, uid: int) -> JsonObject:
    return entry | {_UID: uid}


def inclusion_group(story: str, number: int, taken: Container[str]) -> str:
    """Two scenes in one group would crowd each other out, so a name that is in use gets a suffix."""
    stem = re.sub(r"[^\w-]+", "-", story).strip("-") or "Group"
    names = (f"{stem}-Memory-{number:03}{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(name for name in names if name not in taken)
