"""The original messages that a summary made by the Inline Summary extension carries."""

from lorewright.chats.messages import Line
from lorewright.jsontext import as_index, list_at, object_at

FIELD = "ILS_Data"


def originals_of(line: Line) -> list[Line]:
    """Nothing, for an ordinary message."""
    stored = list_at(object_at(line.data, "extra", FIELD), "OriginalMessages")
    return [Line(original) for original in stored if isinstance(original, dict)]


def counted_tokens(line: Line) -> int | None:
    """Of its originals, as SillyTavern counted them. Older chats have no counts."""
    counts = [as_index(count) for count in list_at(object_at(line.data, "extra", FIELD), "EstimatedTokens")]
    return sum(count or 0 for count in counts) or None
