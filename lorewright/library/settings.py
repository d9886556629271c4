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


class AutoMemory(Documented, extra="forbid"):
    """Memories that are written without being asked for.

    Only a sync starts them; importing a chat or changing a setting does not. One job runs at a time, and a backlog
    becomes one catch-up of whole intervals. Undoing the latest memory makes it due again.
    """

    enabled: bool = False
    """Whether memories are written automatically."""
    interval: int = Field(50, ge=1, le=10_000)
    """The number of messages in each memory. One is due when `interval + buffer` messages follow the boundary."""
    buffer: int = Field(2, ge=0, le=10_000)
    """How many of the newest messages are left alone."""


class AutoHide(Documented, extra="forbid"):
    """Which remembered messages leave the prompt. Jobs still read them.

    A message stays hidden only while a model-written memory has read its present text, so gaps and excerpts hide
    nothing. A new rule applies to existing memories at once. Messages that you hid are never unhidden, unless they came
    hidden inside an imported memory's range. One that you show again stays shown until the rule changes, unless it
    comes after the last message that is still hidden. With living memory on, hiding advances only once 45 more messages
    can go, or they fill a third of the role-play model's context, which keeps the prompt's cache.
    """

    mode: Literal["none", "all", "last"] = "none"
    """`all` hides everything that is remembered, and `last` only the latest memory's messages. `none` shows them again,
    but leaves the messages of imported memories as they are.
    """
    leave_visible: int = Field(2, ge=0, le=10_000)
    """How many of the last remembered messages stay visible."""


class SidePromptChoices(Documented, extra="forbid"):
    automatic: bool = True
    """Whether side prompts run by themselves, after a memory or at their interval."""
    set: NameOrEmpty | None = None
    """The set whose rows run by themselves, enabled or not. Null inherits the solo or group default, and an empty
    string runs the enabled prompts. A row still needs its prompt's `after_memory` or `interval`. If the set is deleted,
    nothing runs in its place.
    """
    default_solo_set: NameOrEmpty = ""
    """The set for solo chats. Empty runs the enabled prompts."""
    default_group_set: NameOrEmpty = ""
    """The set for group chats. Empty runs the enabled prompts."""
    books: dict[Name, NameOrEmpty] = {}
    """The book for each side prompt's entry, by the prompt's key. An empty name means the chat's own book. This
    overrides the prompt's own `book`.
    """


class ConsolidationSettings(Documented, extra="forbid"):
    prompt: Name = "default"
    """A key in `/v1/prompts/consolidation`. `default` writes as few summaries as stay coherent, `single` exactly one,
    `brief` only outcomes in 120 words, `timeline` notes under headings, and `ensemble` also what each person knows.
    Your own need only describe the summary. It may use `{{tier}}`, `{{source_tier}}`, `{{char}}`, `{{user}}`,
    `{{stmbtier}}`, `{{stmbchildtier}}` and `{{stmbparenttier}}`.
    """
    minimums: dict[SummaryTier, Annotated[int, Field(ge=1, le=1000)]] = {}
    """How many sources each tier waits for, where that is not five, such as `{"2": 3}`."""
    notify_tiers: list[SummaryTier] = [1]
    """The tiers that raise a notice when they are ready. A consolidation never starts by itself."""
    per_pass: int = Field(15, ge=1, le=100)
    """The most sources in one model call."""
    max_passes: int = Field(10, ge=1, le=50)
    """The most passes in one job."""
    token_budget: int | None = Field(None, ge=1)
    """The largest prompt for one pass. Null means `token_threshold`. The profile's context also limits it."""
    arc_title_format: Template | None = None
    """The titles of Arcs. Null means `[ARC 000] - {{title}}`. Each tier is numbered on its own."""
    entry: EntrySettings = EntrySettings()


class RegexChoices(Documented, extra="forbid"):
    """The regex scripts that jobs use. Changing one makes no memory stale.

    If scripts remove more than half of a scene, its job warns with `regex_removed_most` and its messages are not
    hidden. An inline summary of such messages waits for review.
    """

    outgoing: list[Name] = []
    """The keys of scripts that rewrite each message as it was saved, and then each other part of a prompt, in this
    order. No match reaches from one message into the next.
    """
    incoming: list[Name] = []
    """The keys of scripts that rewrite a reply before it is read. The reply is stored first, so Retry makes no new call
    after you correct one.
    """
    sillytavern: list[JsonObject] = Field([], max_length=200)
    """SillyTavern's own scripts, which the extension keeps up to date. The prompt-only ones run on each message. They
    are the first 200 that are enabled and allowed: the global ones, the preset's, and then the characters'. Search and
    recall treat every message as far back in the chat.
    """


class WorldInfoSettings(Documented, extra="forbid"):
    """SillyTavern's World Info settings, which the extension keeps up to date. The defaults are a fresh install's."""

    scan_depth: int = Field(2, ge=0, le=1000)
    """How many visible messages are scanned for keywords."""
    include_names: bool = True
    """Whether speakers' names are scanned too."""
    case_sensitive: bool = False
    """Whether a keyword must match in case."""
    match_whole_words: bool = True
    """Whether a keyword without a space must match a whole word."""
    recursive: bool = True
    """Whether an activated entry's text can activate others."""
    max_recursion_steps: int = Field(0, ge=0)
    """The most rounds that a scan may take. 0 means no limit."""
    budget_percent: int = Field(25, ge=0)
    """The share of the context that all entries together may take."""
    budget_cap: int = Field(0, ge=0)
    """The most tokens that they may take. 0 means no limit."""

    def budget_for(self, context_tokens: int | None) -> int | None:
        share = context_tokens and max(1, (self.budget_percent * context_tokens + 50) // 100)
        return min(filter(None, [share, self.budget_cap]), default=None)


class Card(Documented, extra="forbid"):
    """A character card, or the player's persona."""

    avatar: Name
    """The avatar file, such as `Maren.png`, which identifies it."""
    name: Name
    description: str = Field("", max_length=2000, pattern=r"^[^\x00]*$", exclude_if=lambda text: not text)
    """The beginning of its description, which tells the memory model who is who."""


Cards = Annotated[list[Card], Field(max_length=1000)]


class NarratorRole(BaseModel, extra="forbid"):
    """A character whom the Narrator writes."""

    id: Name
    name: Name
    book: Name | None = None
    retired: bool = False


class Narrator(Documented, extra="forbid"):
    """Narrator Mode, in which one card writes several characters.

    Each message notes who was present in `extra.STMemoryBooks.narratorCast`. A reply notes the cast from when it was
    asked for, and Continue adds the active cast to it. Swiping, or deleting the last message, restores the noted cast.
    Entries are marked with `STMB_narratorParticipantIds` or `STMB_narratorOwnerIds`.
    """

    enabled: bool = False
    """Whether it is on. It needs the book mode `manual`, and a chat that is not a group."""
    members: list[NarratorRole] = []
    """The characters, each with a book that nobody else has. A retired one keeps their id and book."""
    active: list[Name] = []
    """The ids of those who are present."""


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
    former_names: dict[Name, Name] = {}
    """The present name for each earlier name of a renamed speaker. Lorewright keeps it up to date."""
    former_avatars: dict[Name, Name] = {}
    """The present avatar file for each earlier one of a renamed card. Lorewright keeps it up to date."""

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


class CommonSettings(Documented, extra="ignore"):
    """The general settings and those of Memory Books. Living memory and the context add sections in subclasses."""

    remember: bool | None = Field(None, strict=True)
    """True turns on all that a story needs, false turns it off, and null changes nothing. Any other setting overrides
    it.

    True stands for `auto_memory.enabled`, `living.enabled`, `end_at_scene_breaks`, `repair_memories` and
    `auto_accept_participants`, with `living.frequency` low, `living.tiers.scenes` off and `auto_hide.mode` all. It sets
    `auto_memory.interval` to 28, `auto_hide.leave_visible` to 20 and `narration.summary.length` to 15% of
    `context.budget`. Small contexts lower these: a role-play context of 8,192 gives an interval of 20 with 9 visible,
    and a memory model's context of 4,096 gives an interval of 8 and a `living.window` of 10.

    False turns off `auto_memory`, `auto_hide`, `living`, `context`, `side_prompts.automatic` and `narration.recap`. The
    switch on a screen also resets `auto_memory.enabled`, `living.enabled` and `context.enabled`.
    """
    style: Name = "summary"
    """The prompt for scene memories, as a key in `/v1/prompts/memory`. `summary` tells the scene in two to four
    paragraphs, `summarize` as notes under 300 words, `synopsis` in full with quotations, `sumup` as bullet points,
    `minimal` in a sentence or two, `literary` as a novel would, `characters` as each will remember it, and
    `comprehensive` with every established fact. Your own may use `{{char}}`, `{{user}}` and `{{chat}}`.
    """
    language: Language = ""
    """The language that models write in, as free text. Empty means the story's own. It is added to every prompt."""
    title_format: Template = DEFAULT_TITLE_FORMAT
    """The titles of memories. The zeros of a number token give its least width: `[000]` writes `007`, `[[000]]` writes
    `[007]`, and `(000)`, `{000}` and `#000`, or `([000])`, `{[000]}` and `#[000]`, keep their signs. The placeholders
    are `{{title}}`, `{{scene}}`, `{{char}}`, `{{user}}`, `{{messages}}`, `{{profile}}`, `{{date}}` and `{{time}}`. The
    next number is one more than the highest among the book's scene memories.
    """
    entry: EntrySettings = EntrySettings()
    previous_memories: PreviousMemories = 0
    """How many earlier memories the model is shown with a scene."""
    token_threshold: int = Field(50_000, ge=1)
    """A prompt with more tokens than this, by the unscaled estimate, blocks its job."""
    allow_overlap: bool = False
    """Whether memories of one chat may cover the same messages."""
    allow_excerpts: bool = True
    """Whether a memory is made of the scene's most central sentences when no profile exists, instead of being blocked.
    A model that fails never falls back to excerpts. The extension turns this off for each chat that it syncs.
    """
    book_mode: BookMode = "automatic"
    """`automatic` uses the lorebook that is bound to the chat. `manual` uses the book that you choose, or the card's
    locked one, and both it and the bound lorebook reach the prompt. Character books, locks and Narrator Mode need
    `manual`. Chats may share a book, whose numbers then run through all of them.
    """
    auto_create_book: bool = True
    """Whether a chat without a book gets one at its first save. It is always false in the `manual` mode."""
    book_name_template: Template = "LTM - {{char}} - {{chat}}"
    """The name of a new book. It is made safe for a file, cut to 60 characters and numbered if it is taken."""
    copy_books_on_branch: bool = True
    """Whether a branch gets its own copy of the books. Otherwise it shares them, and sees its parent's later memories.
    """
    cast: CastChoices = Field(default_factory=CastChoices)
    auto_accept_participants: bool = False
    """Whether a scene's detected participants are accepted without asking."""
    group_prompts: GroupPrompts = GroupPrompts()
    unasked_calls: int = Field(10, ge=0, le=1_000_000)
    """The most model calls that one sync or Resume may start without a yes. It covers all automatic work together, with
    the jobs that follow from it. It counts planned calls, so retries and splits add to them. Jobs that you start have
    no limit.

    If more is due, the most expensive work goes on from the present, and then the next, until the rest fits. What was
    skipped becomes the chat's `automation.backlog`. Work that does not fit even then stays due, so 0 asks about
    everything.
    """
    auto_memory: AutoMemory = AutoMemory()
    auto_hide: AutoHide = AutoHide()
    end_at_scene_breaks: bool = False
    """Whether a chunk may be up to a quarter of the interval shorter or longer, to end at the nearest scene break. A
    break is a divider such as `---` or `<hr>` on a message's first or last line, an opening such as "The next morning"
    (in English only), or six hours between two messages' `send_date`. An automatic memory never waits for a break and
    never reaches into the buffer.
    """
    review_memories: bool = False
    """Whether each memory waits for approval, also in a catch-up. `lorewright catchup` never waits."""
    repair_memories: bool = False
    """Write an automatic memory again when its messages change, unless it was edited or locked. It has no effect while
    `review_memories` is on.
    """
    side_prompts: SidePromptChoices = SidePromptChoices()
    consolidation: ConsolidationSettings = ConsolidationSettings()
    topical_clip_prompt: Name = "default"
    """A key in `/v1/prompts/topical-clip`. The prompt needs `{{SOURCE_MEMORIES}}`. It may use `{{TOPIC}}`,
    `{{KEYWORDS}}`, `{{MODE}}`, `{{char}}`, `{{user}}`, and `{{EXISTING_CLIP}}` or, with the markers,
    `{{EXISTING_ENTRY_CONTENT}}`. Without those two, an update appends the clip.
    """
    compaction_prompt: Name = "default"
    """A key in `/v1/prompts/compaction`. The prompt needs `{{ENTRY_CONTENT}}`. It may use `{{ENTRY_TITLE}}` and
    `{{ENTRY_KIND}}`, which is `Clip`, `SidePrompt` or `Memory`.
    """
    context_setting: NameOrEmpty = ""
    """The key of the Context Setting that memories are written with. Empty means none."""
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
