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
    """An instruction that keeps one entry, its tracker, up to date.

    The built-in ones are `open-threads`, `relationships`, `supporting-cast` and `here-and-now`. What you change on the
    entry stays until you change the same field here.
    """

    name: Name
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]
    """The instruction. It, the response format, title, label and keywords may hold macros, in any case: `{{user}}`,
    `{{char}}`, `{{chat}}`, `{{group}}` (those who spoke in the last 100 messages), `{{date}}`, `{{time}}`,
    `{{weekday}}`, `{{isodate}}`, `{{isotime}}`, `{{newline}}`, `{{// comment}}` and the count macros. Any other,
    SillyTavern's included, needs a value from the job or the set's row.
    """
    response_format: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000)] = ""
    """It is sent last, after the scene."""
    enabled: bool = True
    """Whether the Side Prompt's automatic triggers apply in chats that use no set."""
    manual: bool = True
    """Whether the Side Prompt can be run by hand on its own."""
    after_memory: bool = False
    """Whether it runs after each saved memory, up to that memory's end."""
    interval: int | None = Field(None, ge=1, le=10_000)
    """Run when this many visible messages follow the tracker's checkpoint."""
    previous_memories: PreviousMemories = 0
    additional_context: Literal["none", "chat", "fixed"] = "none"
    """`chat` uses the chat's Context Setting, and `fixed` the one in `context_setting`."""
    context_setting: Name | None = None
    """The Context Setting to use when `additional_context` is `fixed`."""
    profile: Name | None = None
    """The profile to use in place of the default, or of the memory's or the set's."""
    book: Name | None = None
    """The book that holds the entry. Null means the chat's Memory Book."""
    title: Label = ""
    """The entry's title, in place of the set row's label or the name. ` (STMB SidePrompt)` is added."""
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
    """Names the row's entry. Repeated rows without one are named by their values, as in `Bond: Ada`."""
    macros: MacroValues = {}
    """Values for the prompt's macros, at most 100 of 10,000 characters each. A value may itself be a macro."""


class SidePromptSet(BaseModel, extra="forbid"):
    name: Name
    rows: list[SetRow] = Field([], max_length=100)
