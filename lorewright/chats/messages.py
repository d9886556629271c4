"""One line of a SillyTavern chat file, and whether it is part of the story."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lorewright import limits
from lorewright.errors import Invalid, TooLarge
from lorewright.jsontext import JsonObject, digest, object_at
from lorewright.lazy import cached_property
from lorewright.text.strings import well_formed


def _normalised(text: object) -> str:
    return well_formed(text).replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class Line:
    """A message as SillyTavern wrote it, including unknown fields."""

    data: JsonObject

    @cached_property
    def speaker(self) -> str:
        return " ".join(well_formed(self.data.get("name")).split()) or "Unknown"

    @cached_property
    def text(self) -> str:
        return _normalised(self.data.get("mes"))

    @property
    def is_user(self) -> bool:
        return self.data.get("is_user") is True

    @property
    def hidden(self) -> bool:
        return self.data.get("is_system") is True

    @property
    def note_type(self) -> object:
        """The kind of note: `narrator` for `/sys`, `comment` for `/comment`, and `None` for a spoken turn."""
        return object_at(self.data, "extra").get("type")

    @property
    def is_story(self) -> bool:
        return self._has_story_text

    @cached_property
    def _has_story_text(self) -> bool:
        return bool(self.text) and self.note_type != "comment"

    @cached_property
    def hash(self) -> str:
        """A hash of the speaker and the text, which is all that a model reads."""
        return digest(self.speaker, self.text)

    @property
    def author(self) -> str:
        return digest(self.speaker)

    @property
    def sent(self) -> str:
        """A hash of the send date, which tells identical messages apart. Any date format works, as none is parsed."""
        return digest(self.data.get("send_date"))

    def swipe_hashes(self) -> set[str]:
        swipes = self.data.get("swipes")
        return {digest(self.speaker, _normalised(swipe)) for swipe in swipes} if isinstance(swipes, list) else set()


@dataclass(frozen=True)
class Message(Line):
    """A line with its id and its position in a chat."""

    id: int
    position: int
    hidden_by_us: bool = False
    discarded: bool = False

    @property
    def is_story(self) -> bool:
        return super().is_story and not self.discarded

    @property
    def readable(self) -> bool:
        """Whether jobs read the message by default. A message that we hid to save tokens is still story."""
        return self.is_story and (self.hidden_by_us or not self.hidden)


def user_and_character_names(header: JsonObject, lines: Iterable[Line]) -> tuple[str | None, str | None]:
    """Return the user's and the character's names, from the first speakers if the header says "unused"."""
    user, character = (
        name if (name := well_formed(header.get(key)).strip()) not in ("", "unused") else None
        for key in ("user_name", "character_name")
    )
    for line in lines:
        if user and character:
            break
        if line.is_user:
            user = user or line.speaker
        elif line.note_type is None:
            character = character or line.speaker
    return user, character


def checked_line(record: Any, where: str) -> Line:
    if not isinstance(record, dict) or not isinstance(record.get("mes", 0), str | None):
        raise Invalid(
            "broken_line",
            f'{where} is not a chat message: it has no "mes" text.',
            "Repair or remove it. Nothing was imported.",
        )
    line = Line(record)
    if len(line.text.encode()) > limits.MESSAGE_BYTES:
        raise TooLarge("message_too_large", f"{where} is over the limit of 1 MB for a message.")
    return line


def check_length(message_count: int) -> None:
    if message_count > limits.CHAT_MESSAGES:
        raise TooLarge(
            "too_many_messages",
            f"The chat is over the limit of {limits.CHAT_MESSAGES:,} messages.",
            "Split it, and let the second part continue the first.",
        )


def is_reply(line: Line) -> bool:
    return not line.is_user and line.note_type is None
