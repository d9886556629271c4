"""Which books get which text. Memories, consolidation, regeneration, branching and prompts all ask `route`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from lorewright.books.cast.links import is_copy
from lorewright.books.cast.members import Cast, Member
from lorewright.jsontext import JsonObject, as_index, list_at, object_at

PARTICIPANTS, OWNERS = "STMB_narratorParticipantIds", "STMB_narratorOwnerIds"

_USUAL_PRIORITY = 3


@dataclass(frozen=True)
class Destination:
    book: str | None
    """The book's name, or `None` for a main book that does not exist yet."""
    canonical: bool
    members: Sequence[Member] = ()
    """The members that the entry is for."""
    marks: JsonObject = field(default_factory=dict)
    """The entry fields that name those members."""
    viewpoint: Member | None = None
    """The character from whose point of view the text may be written. `None` unless the book has one owner."""
    locked: bool = False


def route(cast: Cast, participants: Collection[str] | None = None) -> list[Destination]:
    """Return the main book, then each participant's book once. Without `participants`, all members take part."""
    everyone = participants is None or (cast.kind == "group" and not participants)
    ids = {cast.present_id(id_) for id_ in participants or ()}
    present = [member for member in cast.members if everyone or member.id in ids]
    destinations = [Destination(cast.book, True, present, _marks(cast, present, PARTICIPANTS), None, cast.book_locked)]
    for book in dict.fromkeys(member.book for member in present if member.book not in (None, cast.book)):
        owners = [member for member in cast.members if member.book == book]
        readers = [member for member in owners if member in present]
        viewpoint = owners[0] if len(owners) == 1 else None
        locked = any(owner.locked for owner in owners)
        destinations.append(Destination(book, False, readers, _marks(cast, readers, OWNERS), viewpoint, locked))
    return destinations


def _marks(cast: Cast, members: Sequence[Member], narrator_field: str) -> JsonObject:
    if cast.kind == "narrator":
        return {narrator_field: [member.id for member in members]}
    names = [member.filter_name for member in members]
    return {"characterFilter": {"isExclude": False, "names": names, "tags": []}} if names else {}


def destination_of(cast: Cast, book: str, entry: JsonObject) -> Destination | None:
    """Return an existing entry's destination. A copy keeps its owner even after the owner gets another book."""
    owners = _names(entry, OWNERS) or (_names(object_at(entry, "characterFilter"), "names") if is_copy(entry) else [])
    for name in owners:
        known = cast.named(name)
        if known or cast.kind == "group":
            cast = cast.with_member(Member(known.id, known.name, book) if known else Member(name, name, book))
    return next((destination for destination in route(cast) if destination.book == book), None)


def filter_allows(entry: JsonObject, speaker: Member) -> bool:
    """Whether the entry's character filter allows it in this speaker's prompt."""
    character_filter = object_at(entry, "characterFilter")
    names = _names(character_filter, "names")
    return not names or (speaker.filter_name in names) != bool(character_filter.get("isExclude"))


def ordering_for(book_fields: JsonObject, members: Sequence[Member]) -> JsonObject:
    """Return a book's Lorebook Ordering settings, switched on for `members`. Existing overrides are kept."""
    ordering = object_at(book_fields, "stlo")
    priority, adjustment = as_index(ordering.get("priority")), ordering.get("orderAdjustment")
    usual = {"priority": priority or _USUAL_PRIORITY, "orderAdjustment": adjustment if type(adjustment) is int else 0}
    overrides = {member.filter_name: usual for member in members} | object_at(ordering, "characterOverrides")
    return ordering | {"onlyWhenSpeaking": True, "characterOverrides": overrides}


def _names(holder: JsonObject, key: str) -> list[str]:
    return [name for name in list_at(holder, key) if isinstance(name, str)]
