"""A scene is the part of a range that a job actually reads."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from lorewright.chats.messages import Message
from lorewright.chats.sources import Sources
from lorewright.ranges import Span


@dataclass(frozen=True)
class Scene:
    span: Span
    messages: list[Message]
    """The messages that the model is shown."""
    hidden: list[Message]
    """The story messages that were left out because the user hid them."""
    in_range: list[Message]

    @classmethod
    def of(
        cls, span: Span, messages: Sequence[Message], *, include_hidden: bool = False, leave_out: Container[int] = ()
    ) -> "Scene":
        """Build a scene from all the `messages` in `span`, except those at the positions in `leave_out`."""
        in_range = [message for message in messages if message.position not in leave_out]
        story = [message for message in in_range if message.is_story]
        read = [message for message in story if include_hidden or message.readable]
        hidden = [message for message in story if not (include_hidden or message.readable)]
        return cls(span, read, hidden, in_range)

    @property
    def sources(self) -> Sources:
        unread: dict[int, str | None] = dict.fromkeys(message.id for message in self.in_range)
        return Sources(messages=unread | {message.id: message.hash for message in self.messages})

    def transcript(self, *, numbered: bool = False) -> str:
        return "\n\n".join(
            f"{f'[{message.position}] ' if numbered else ''}{message.speaker}: {message.text}"
            for message in self.messages
        )
