"""One line of a SillyTavern chat file, and whether it is part of the story."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from lorewright import limits
from lorewright.chats.markup import without_markup
from lorewright.chats.panels import split_panels
from lorewright.errors import Invalid, TooLarge
from lorewright.jsontext import JsonObject, digest, object_at, objects_in
from lorewright.lazy import cached_property
from lorewright.text.strings import well_formed

if TYPE_CHECKING:
    from lorewright.chats.incoming import IncomingLine
    from lorewright.chats.script_batch import ScriptBatch

_ATTACHMENT_FIELDS = frozenset({"file", "files", "media", "append_title"})


def _normalised(text: object) -> str:
    return well_formed(text).replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class TextRules:
    """What a message's story text depends on, besides the message."""

    user: str | None = None
    character: str | None = None
    panel_labels: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Line:
    """A message as SillyTavern wrote it, including unknown fields."""

    data: JsonObject
    rules: TextRules = field(default=TextRules(), kw_only=True)

    @cached_property
    def speaker(self) -> str:
        return " ".join(well_formed(self.data.get("name")).split()) or "Unknown"

    @cached_property
    def raw_text(self) -> str:
        """The text as saved, which is what SillyTavern scans for keywords."""
        return _normalised(self.data.get("mes"))

    @cached_property
    def saved_texts(self) -> list[str]:
        """The raw text between its attachments and its captions, as SillyTavern sends them to the model."""
        return self._with_attachments(self.raw_text)

    def _with_attachments(self, text: str) -> list[str]:
        extra = object_at(self.data, "extra")
        if _ATTACHMENT_FIELDS.isdisjoint(extra):
            return [text] if text else []
        files = (_normalised(file.get("text")) for file in self._files)
        media = [each for each in (extra, *objects_in(extra.get("media"))) if each.get("append_title")]
        return list(filter(None, [*files, text, *(_normalised(each.get("title")) for each in media)]))

    @cached_property
    def text(self) -> str:
        """The story text. Prompts, excerpts, search, recall, token counts and staleness all use this."""
        return self._story_and_panel[0]

    @property
    def panel(self) -> str:
        """The status panel that was left out of the story text, if there is one."""
        return self._story_and_panel[1]

    @property
    def has_unread_file(self) -> bool:
        """Whether it has an attachment that SillyTavern keeps in a file of its own, and that came without its text."""
        return any(not isinstance(file.get("text"), str) for file in self._files)

    @property
    def is_user(self) -> bool:
        return self.data.get("is_user") is True

    @property
    def is_reply(self) -> bool:
        return not self.is_user and self.note_type is None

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
        is_tool_call = bool(object_at(self.data, "extra").get("tool_invocations"))
        return self.note_type != "comment" and not is_tool_call and bool(self.text_with_panel)

    @cached_property
    def text_with_panel(self) -> str:
        """The text without markup, before any regex script."""
        return self._without_markup(self.saved_texts)

    def _without_markup(self, texts: list[str]) -> str:
        names = {
            "char": self.speaker if self.is_reply else self.rules.character or "",
            "user": self.speaker if self.is_user else self.rules.user or "",
        }
        return "\n\n".join(filter(None, (without_markup(text, names) for text in texts)))

    @cached_property
    def _story_and_panel(self) -> tuple[str, str]:
        scripted = self._scripted_text()
        is_unchanged = scripted == self.raw_text
        text = self.text_with_panel if is_unchanged else self._without_markup(self._with_attachments(scripted))
        return split_panels(text, self.rules.panel_labels if self.is_reply else frozenset())

    def _scripted_text(self) -> str:
        return self.raw_text

    @property
    def _files(self) -> list[JsonObject]:
        """Older chats have one `file` in place of the list."""
        extra = object_at(self.data, "extra")
        return objects_in(extra.get("files") or [extra.get("file")])

    @property
    def fingerprint(self) -> str:
        """The `hash` that the message gets when it is first stored with this meaning."""
        return digest(self.speaker, *(self.saved_texts or [""]), *([None] if self.has_unread_file else []))

    @cached_property
    def text_hash(self) -> str:
        """A hash of the raw text alone, so that a message is recognised under another speaker's name."""
        return digest(self.raw_text)

    @property
    def author(self) -> str:
        return digest(self.speaker)

    @property
    def sent(self) -> str:
        """A hash of the send date, which tells identical messages apart. Any date format works, as none is parsed."""
        return digest(self.data.get("send_date"))

    def swipe_hashes(self) -> set[str]:
        swipes = self.data.get("swipes")
        return {digest(_normalised(swipe)) for swipe in swipes} if isinstance(swipes, list) else set()


@dataclass(frozen=True)
class Message(Line):
    """A line with its id and its position in a chat. Its swipes are not loaded."""

    id: int
    position: int
    hidden_by_us: bool = False
    discarded: bool = False
    hash: str = ""
    """As stored. It changes only when the message's meaning does."""
    script_batch: "ScriptBatch | None" = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def unscripted(self) -> "Message":
        """The message without regex scripts. Staleness uses this, so that changing a script makes nothing stale."""
        return replace(self, script_batch=None) if self.script_batch else self

    def _scripted_text(self) -> str:
        return self.script_batch.texts[self.id] if self.script_batch else self.raw_text

    @property
    def is_story(self) -> bool:
        return super().is_story and not self.discarded

    @property
    def readable(self) -> bool:
        """Whether jobs read the message by default. A message that we hid to save tokens is still story."""
        return self.is_story and (self.hidden_by_us or not self.hidden)


class MessageOutline(NamedTuple):
    """What is stored about a message beside its text. `is_story` and `readable` are as in `Message`."""

    tokens: int
    """An estimate for its story text before regex scripts."""
    is_story: bool
    readable: bool


def scripts_remove_most_of(messages: Sequence[Message]) -> bool:
    scripted = any(message.script_batch for message in messages)
    return scripted and 2 * sum(len(m.text) for m in messages) < sum(len(m.unscripted.text) for m in messages)


def user_and_character_names(header: JsonObject, lines: Iterable["IncomingLine"]) -> tuple[str | None, str | None]:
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
        elif line.is_reply:
            character = character or line.speaker
    return user, character


def checked_line(record: Any, where: str) -> Line:
    if not isinstance(record, dict) or not isinstance(record.get("mes", 0), str | None):
        raise Invalid(
            "broken_line",
            f"{where} is not a chat message: it has no text.",
            "Repair or remove it. Nothing was imported.",
        )
    line = Line(record)
    is_long = sum(map(len, line.saved_texts)) > limits.MESSAGE_BYTES // 4
    if is_long and len(line.text.encode()) > limits.MESSAGE_BYTES:
        raise TooLarge("message_too_large", f"{where} is over the limit of 1 MB for a message.")
    return line


def check_length(message_count: int) -> None:
    if message_count > limits.CHAT_MESSAGES:
        raise TooLarge(
            "too_many_messages",
            f"The chat is over the limit of {limits.CHAT_MESSAGES:,} messages.",
            "Split it, and let the second part continue the first.",
        )
