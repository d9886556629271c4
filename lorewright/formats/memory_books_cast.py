"""Manual Mode, character books and the Narrator's cast, as Memory Books keeps them in a chat's header."""

from lorewright.chats import chat_header
from lorewright.jsontext import JsonObject, list_at, object_at
from lorewright.library.settings import CastChoices, CommonSettings, Narrator, NarratorRole
from lorewright.text.strings import as_name


def cast_in(header: JsonObject | None) -> CastChoices:
    """Read the cast from a chat's header, skipping damaged parts."""
    theirs = object_at(header, "chat_metadata", "STMemoryBooks")
    assigned = object_at(theirs, "manualCharacterLorebooks").items()
    narrator = object_at(theirs, "narratorMode")
    roles = {role.id: role for member in list_at(narrator, "members") if (role := _role(object_at(member)))}
    active = list_at(narrator, "activeCastIds")
    return CastChoices(
        books={avatar: book for key, name in assigned if (avatar := as_name(key)) and (book := as_name(name))},
        narrator=Narrator(
            enabled=narrator.get("enabled") is True,
            members=list(roles.values()),
            active=[role.id for role in roles.values() if role.id in active and not role.retired],
        ),
    )


def is_manual(header: JsonObject | None) -> bool:
    """Whether the chat uses Manual Mode. The header lacks the switch, so this is inferred from its books."""
    cast = cast_in(header)
    return bool(chat_header.manual_book_in(header) or cast.books or cast.narrator.enabled)


def with_cast(header: JsonObject | None, settings: CommonSettings, book: str | None) -> JsonObject | None:
    """The original header, with only the cast's later changes written into it."""
    ours, theirs = settings.cast, cast_in(header)
    patch: JsonObject = {}
    if ours.books != theirs.books:
        patch["manualCharacterLorebooks"] = dict.fromkeys(theirs.books) | ours.books
    if ours.narrator != theirs.narrator:
        members = [
            {"id": role.id, "name": role.name, "lorebookName": role.book or "", "retired": role.retired}
            for role in ours.narrator.members
        ]
        narrator = {"enabled": ours.narrator.enabled, "members": members, "activeCastIds": ours.narrator.active}
        patch["narratorMode"] = {"version": 1, **narrator}
    if book and settings.book_mode == "manual" and not chat_header.manual_book_in(header):
        patch["manualLorebook"] = book
    return chat_header.patched(header, {"STMemoryBooks": patch}) if patch else header


def _role(member: JsonObject) -> NarratorRole | None:
    if (id_ := as_name(member.get("id"))) is None:
        return None
    name, book = as_name(member.get("name")) or id_, as_name(member.get("lorebookName"))
    return NarratorRole(id=id_, name=name, book=book, retired=member.get("retired") is True)
