"""Running the regex scripts on loaded messages, only once their text is needed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lorewright.chats.messages import Message
from lorewright.lazy import cached_property
from lorewright.library.message_scripts import MessageScripts, SavedText


@dataclass
class ScriptBatch:
    """Messages that were loaded together. The scripts run on all of them when the first one's text is needed."""

    scripts: MessageScripts
    last_position: float
    messages: list[Message] = field(default_factory=list)

    @cached_property
    def texts(self) -> dict[int, str]:
        saved = [SavedText(m.raw_text, m.is_user, self.last_position - m.position) for m in self.messages]
        texts = self.scripts.apply(saved)
        self.scripts.turns.append(self._turns)
        return {message.id: text.strip() for message, text in zip(self.messages, texts, strict=True)}

    def _turns(self) -> Iterator[tuple[str, str]]:
        return ((message.speaker, message.text) for message in self.messages)
