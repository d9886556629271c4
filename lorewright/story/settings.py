"""What a user can choose. A chat's choices override its profile's, which override the workspace's."""

from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from lorewright.errors import Invalid, describe
from lorewright.jsontext import merge_patch
from lorewright.story.entries import EntrySettings
from lorewright.story.text import Name
from lorewright.story.titles import DEFAULT_FORMAT

PreviousMemories = Annotated[int, Field(ge=0, le=7)]
Tier = Annotated[int, Field(ge=1, le=6)]
Template = Annotated[str, Field(min_length=1, max_length=300)]
NameOrEmpty = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
"""An empty string is a choice too, and overrides an inherited name."""
Language = Annotated[str, Field(max_length=60)]


class AutoMemory(BaseModel, extra="forbid"):
    enabled: bool = False
    interval: int = Field(50, ge=1, le=10_000)
    buffer: int = Field(2, ge=0, le=10_000)


class AutoHide(BaseModel, extra="forbid"):
    mode: Literal["none", "all", "last"] = "none"
    leave_visible: int = Field(2, ge=0, le=10_000)


class SidePromptChoices(BaseModel, extra="forbid", use_attribute_docstrings=True):
    set: NameOrEmpty | None = None
    """Null inherits the solo or group default, an empty string runs the individually enabled prompts."""
    default_solo_set: NameOrEmpty = ""
    default_group_set: NameOrEmpty = ""
    books: dict[Name, NameOrEmpty] = {}
    """The book for each side prompt's entry, by the prompt's key. An empty name means the chat's own book."""


class Consolidation(BaseModel, extra="forbid", use_attribute_docstrings=True):
    prompt: Name = "default"
    minimums: dict[Tier, Annotated[int, Field(ge=1, le=1000)]] = {}
    """How many sources each tier waits for, where that is not five."""
    notify_tiers: list[Tier] = [1]
    per_pass: int = Field(15, ge=1, le=100)
    max_passes: int = Field(10, ge=1, le=50)
    token_budget: int | None = Field(None, ge=1)
    """For one pass. Null means `token_threshold`."""
    arc_title_format: Template | None = None
    entry: EntrySettings = EntrySettings()


class RegexChoices(BaseModel, extra="forbid"):
    outgoing: list[Name] = []
    incoming: list[Name] = []


class GroupPrompts(BaseModel, extra="forbid", use_attribute_docstrings=True):
    enabled: bool = False
    """Have each character's book written from their side, at one more call a book."""
    group: Name = "group"
    character: Name = "character"


class Settings(BaseModel, extra="forbid"):
    style: Name = "summary"
    language: Language = ""
    title_format: Template = DEFAULT_FORMAT
    entry: EntrySettings = EntrySettings()
    previous_memories: PreviousMemories = 0
    token_threshold: int = Field(50_000, ge=1)
    allow_overlap: bool = False
    allow_excerpts: bool = True
    auto_create_book: bool = True
    book_name_template: Template = "LTM - {{char}} - {{chat}}"
    copy_books_on_branch: bool = True
    group_prompts: GroupPrompts = GroupPrompts()
    auto_memory: AutoMemory = AutoMemory()
    auto_hide: AutoHide = AutoHide()
    end_at_scene_breaks: bool = False
    review_memories: bool = False
    side_prompts: SidePromptChoices = SidePromptChoices()
    consolidation: Consolidation = Consolidation()
    topical_clip_prompt: Name = "default"
    compaction_prompt: Name = "default"
    context_setting: NameOrEmpty = ""
    regex: RegexChoices = RegexChoices()

    @classmethod
    def layered(cls, *layers: Mapping[str, Any]) -> "Settings":
        empty: Mapping[str, Any] = {}
        try:
            return cls.model_validate(reduce(merge_patch, layers, empty))
        except ValidationError as error:
            raise Invalid("bad_settings", f"These settings cannot be used: {describe(error)}.") from None
