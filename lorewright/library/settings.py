"""The settings. A chat's settings override its profile's, which override the workspace's.

Beneath them all lies what `remember` implies.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from lorewright import validation
from lorewright.documented import Documented
from lorewright.jsontext import JsonObject, as_index, merge_patch, object_at
from lorewright.library.remember import implied
from lorewright.llm.memory_style import EntrySettings, GroupPrompts, Language, Template
from lorewright.text.strings import Name

DEFAULT_TITLE_FORMAT = "[000] - {{title}}"

PreviousMemories = Annotated[int, Field(ge=0, le=7)]
SummaryTier = Annotated[int, Field(ge=1, le=6)]
NameOrEmpty = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
"""An empty string is a choice too, and overrides an inherited name."""
BookMode = Literal["automatic", "manual"]


class AutoMemory(BaseModel, extra="forbid"):
    enabled: bool = False
    interval: int = Field(50, ge=1, le=10_000)
    buffer: int = Field(2, ge=0, le=10_000)


class AutoHide(BaseModel, extra="forbid"):
    mode: Literal["none", "all", "last"] = "none"
    leave_visible: int = Field(2, ge=0, le=10_000)


class SidePromptChoices(Documented, extra="forbid"):
    automatic: bool = True
    """Whether side prompts run by themselves, after a memory or at their interval."""
    set: NameOrEmpty | None = None
    """Null inherits the solo or group default, an empty string runs the individually enabled prompts."""
    default_solo_set: NameOrEmpty = ""
    default_group_set: NameOrEmpty = ""
    books: dict[Name, NameOrEmpty] = {}
    """The book for each side prompt's entry, by the prompt's key. An empty name means the chat's own book."""


class ConsolidationSettings(Documented, extra="forbid"):
    prompt: Name = "default"
    minimums: dict[SummaryTier, Annotated[int, Field(ge=1, le=1000)]] = {}
    """How many sources each tier waits for, where that is not five."""
    notify_tiers: list[SummaryTier] = [1]
    per_pass: int = Field(15, ge=1, le=100)
    max_passes: int = Field(10, ge=1, le=50)
    token_budget: int | None = Field(None, ge=1)
    """For one pass. Null means `token_threshold`."""
    arc_title_format: Template | None = None
    entry: EntrySettings = EntrySettings()


class RegexChoices(BaseModel, extra="forbid"):
    outgoing: list[Name] = []
    incoming: list[Name] = []
    sillytavern: list[JsonObject] = Field([], max_length=200)
    """SillyTavern's own scripts, which the extension keeps up to date. The prompt-only ones run on each message."""


class WorldInfoSettings(Documented, extra="forbid"):
    """SillyTavern's World Info settings, which the extension keeps up to date. The defaults are a fresh install's."""

    scan_depth: int = Field(2, ge=0, le=1000)
    include_names: bool = True
    case_sensitive: bool = False
    match_whole_words: bool = True
    recursive: bool = True
    max_recursion_steps: int = Field(0, ge=0)
    budget_percent: int = Field(25, ge=0)
    """The share of the context that all entries together may take."""
    budget_cap: int = Field(0, ge=0)
    """The most tokens that they may take. 0 means no limit."""

    def budget_for(self, context_tokens: int | None) -> int | None:
        share = context_tokens and max(1, (self.budget_percent * context_tokens + 50) // 100)
        return min(filter(None, [share, self.budget_cap]), default=None)


class Card(BaseModel, extra="forbid"):
    """A character card, or the player's persona."""

    avatar: Name
    name: Name
    description: str = Field("", max_length=2000, pattern=r"^[^\x00]*$", exclude_if=lambda text: not text)


Cards = Annotated[list[Card], Field(max_length=1000)]


class NarratorRole(BaseModel, extra="forbid"):
    """A character whom the Narrator writes."""

    id: Name
    name: Name
    book: Name | None = None
    retired: bool = False


class Narrator(BaseModel, extra="forbid"):
    enabled: bool = False
    members: list[NarratorRole] = []
    active: list[Name] = []


class CastChoices(Documented, extra="forbid"):
    group: Name | None = None
    """The SillyTavern group's name."""
    group_id: Name | None = None
    """SillyTavern's id for the group, which tells two groups with one name apart."""
    cards: Cards = []
    """The group's members, or a solo chat's one card. Without them, the messages show who is there."""
    persona: Card | None = None
    """Whom the player writes. Without it, the player's messages give the name."""
    books: dict[Name, Name] = {}
    """Each group member's book, by avatar file."""
    narrator: Narrator = Narrator()
    book_before_lock: NameOrEmpty | None = None
    """The book that a solo chat returns to when its card is unlocked. Empty if it had none."""

    @property
    def solo_card(self) -> Card | None:
        return self.cards[0] if self.cards and not self.group else None

    @property
    def books_by_member(self) -> dict[str, str]:
        return self.books | {role.id: role.book for role in self.narrator.members if role.book}

    @property
    def book_names(self) -> set[str]:
        return set(self.books_by_member.values())

    def with_books(self, new_names: Mapping[str, str]) -> "CastChoices":
        """The same choices after some books were renamed or copied."""
        moved = self.model_copy(deep=True)
        moved.books = {avatar: new_names.get(book, book) for avatar, book in self.books.items()}
        moved.book_before_lock = new_names.get(self.book_before_lock or "", self.book_before_lock)
        for role in moved.narrator.members:
            role.book = new_names.get(role.book or "", role.book)
        return moved


class CommonSettings(BaseModel, extra="ignore"):
    """The general settings and those of Memory Books. Living memory and the context add sections in subclasses."""

    remember: bool | None = Field(
        None,
        strict=True,
        description="True turns on all that a story needs, and false turns it off. Any other setting overrides it.",
    )
    style: Name = "summary"
    language: Language = ""
    title_format: Template = DEFAULT_TITLE_FORMAT
    entry: EntrySettings = EntrySettings()
    previous_memories: PreviousMemories = 0
    token_threshold: int = Field(50_000, ge=1)
    allow_overlap: bool = False
    allow_excerpts: bool = True
    book_mode: BookMode = "automatic"
    auto_create_book: bool = True
    book_name_template: Template = "LTM - {{char}} - {{chat}}"
    copy_books_on_branch: bool = True
    cast: CastChoices = Field(default_factory=CastChoices)
    auto_accept_participants: bool = False
    group_prompts: GroupPrompts = GroupPrompts()
    unasked_calls: int = Field(
        10, ge=0, le=1_000_000, description="The most model calls that one sync or Resume may start without a yes."
    )
    auto_memory: AutoMemory = AutoMemory()
    auto_hide: AutoHide = AutoHide()
    end_at_scene_breaks: bool = False
    review_memories: bool = False
    repair_memories: bool = Field(
        False, description="Write an automatic memory again when its messages change, unless it was edited or locked."
    )
    side_prompts: SidePromptChoices = SidePromptChoices()
    consolidation: ConsolidationSettings = ConsolidationSettings()
    topical_clip_prompt: Name = "default"
    compaction_prompt: Name = "default"
    context_setting: NameOrEmpty = ""
    regex: RegexChoices = RegexChoices()
    world_info: WorldInfoSettings = WorldInfoSettings()

    @model_validator(mode="after")
    def _manual_mode_creates_no_book(self) -> Self:
        if self.book_mode == "manual":
            self.auto_create_book = False
        return self

    @classmethod
    def layered(cls, *layers: Mapping[str, Any], memory_context: int | None = None) -> Self:
        """Merge the layers, lowest first. `memory_context` is the memory model's context, if it is known."""
        empty: Mapping[str, Any] = {}
        chosen = reduce(merge_patch, layers, empty)
        role_play_context = as_index(object_at(chosen, "narration").get("context_tokens"))
        beneath = implied(chosen.get("remember"), memory_context, role_play_context)
        try:
            return cls.model_validate(merge_patch(beneath, chosen))
        except ValidationError as error:
            raise validation.invalid("bad_settings", "These settings cannot be used", error) from None
