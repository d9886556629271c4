"""A Side Prompt keeps one lorebook entry, its tracker, up to date as the story goes on."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, model_validator

from lorewright.books.trackers.macros import MacroValues
from lorewright.documented import Documented
from lorewright.library.settings import PreviousMemories
from lorewright.llm.memory_style import EntrySettings
from lorewright.text.strings import Name
from lorewright.validation import FieldError

Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300)]


class TrackerSettings(EntrySettings):
    """Entry settings for a tracker. It holds the present state, so by default it is constant and never recurses."""

    activation: Literal["vectorized", "keyword", "constant"] = "constant"
    prevent_recursion: bool = True


class SidePrompt(Documented, extra="forbid"):
    name: Name
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]
    response_format: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000)] = ""
    enabled: bool = True
    """Whether the Side Prompt's automatic triggers apply in chats that use no set."""
    manual: bool = True
    """Whether the Side Prompt can be run by hand on its own."""
    after_memory: bool = False
    interval: int | None = Field(None, ge=1, le=10_000)
    """Run when this many visible messages follow the tracker's checkpoint."""
    previous_memories: PreviousMemories = 0
    additional_context: Literal["none", "chat", "fixed"] = "none"
    context_setting: Name | None = None
    """The Context Setting to use when `additional_context` is `fixed`."""
    profile: Name | None = None
    book: Name | None = None
    """The book that holds the entry. Null means the chat's Memory Book."""
    title: Label = ""
    """The entry's title, in place of the set row's label or the name."""
    keywords: list[Label] = Field([], max_length=100)
    entry: TrackerSettings = TrackerSettings()

    @model_validator(mode="after")
    def _names_its_fixed_context(self) -> "SidePrompt":
        if self.additional_context == "fixed" and self.context_setting is None:
            raise FieldError("context_setting", "is needed when the additional context is fixed")
        return self


class SetRow(Documented, extra="forbid"):
    prompt: Name
    """A Side Prompt's key."""
    label: Label = ""
    macros: MacroValues = {}


class SidePromptSet(BaseModel, extra="forbid"):
    name: Name
    rows: list[SetRow] = Field([], max_length=100)
