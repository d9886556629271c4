"""The original messages that a summary made by the Inline Summary extension carries."""

from lorewright.chats.messages import Line
from lorewright.jsontext import as_index, list_at, object_at

FIELD = "ILS_Data"


def originals_of(line: Line) -> list[Line]:
    """Return the original messages in a summary, or an empty list for an ordinary message."""
    stored = list_at(object_at(line.data, "extra", FIELD), "OriginalMessages")
    return [Line(original) for original in stored if isinstance(original, dict)]


def counted_tokens(line: Line) -> int | None:
    """Return SillyTavern's token count for the originals, or `None` in older chats that have none."""
    counts = [as_index(count) for count in list_at(object_at(line.data, "extra", FIELD), "EstimatedTokens")]
    return sum(count or 0 for count in counts) or None
