"""What a tier of living memory declares. Each tier is one module of this package that creates a `Tier`."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter

from pydantic import ValidationError

from lorewright import validation
from lorewright.chats.messages import Line
from lorewright.errors import FieldProblem, Invalid
from lorewright.jsontext import JsonObject, digest
from lorewright.living.content import Content
from lorewright.living.tiers.reply_items import ReplyPart

TAIL_DEPTH = 1
"""Just before the player's post. A provider's cache can reuse everything above it."""


class Owner(Enum):
    """Who carries a tier's items into the story's later chats."""

    CHAT = auto()
    """Nobody: they stay in their chat."""
    EACH_MEMBER = auto()
    """Each member has an item of their own."""
    AUDIENCE = auto()
    """The members who may know the item. The user can also write one for a single card."""
    SUBJECT = auto()
    """The member whom the item is about, or else all of them."""
    SUBJECT_OR_TARGET = auto()
    SHARED = auto()
    """The group, or the character in a solo chat."""


class Shape(Enum):
    """How extraction files a tier's items."""

    SENTENCES = auto()
    """A list, in which a new sentence is compared with the known ones and can confirm or replace them."""
    CARDS = auto()
    """One card for each name, built up field by field."""
    OTHER = auto()
    """The tier has code of its own for that, or is not extracted."""


@dataclass(frozen=True)
class FactType:
    label: str
    hue: int | None = None
    weight: int = 0
    """Added to an item's worth when a cap or a budget has to leave some out."""
    spoiler: bool = False


@dataclass(frozen=True, kw_only=True)
class PromptBlock:
    """How a tier appears in the role-play prompt. The settings can override the template, budget and depth."""

    template: str
    budget: int
    order: int
    """Blocks stand in this order, from the most lasting to the most immediate."""
    depth: int | None = TAIL_DEPTH
    """Messages from the end of the chat. `None` puts the block in the head, after the main prompt."""
    priority: int | None = None
    """The lowest gets spare tokens first. `None` is for a block that depends on the turn."""
    macro: str | None = None
    """Smart Memory's name for the block, where that is not the tier's name."""
    comes_first: bool = False
    """Whether it is small and vital, and so gets its whole budget before the others share the rest."""
    shorten: Callable[[str, int], str] | None = None
    """Cuts prose to a length. Without it the block is a list, and items that do not fit are dropped."""
    newest_first: bool = False
    """Whether the newest items get the budget, instead of the most valuable."""
    retells_messages: bool = False
    """Whether an item is left out while its messages are still in the prompt."""
    recallable: bool = False
    """Whether a turn can recall the items that did not fit."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Tier:
    name: str
    """It is stored and is part of the API, so it never changes."""

    # What the screens show.
    label: str
    noun: str = "item"
    about: str = ""
    hue: int | None = None
    """Degrees on the colour wheel."""
    editable: bool = True
    """Whether the user sees, adds and edits its items as facts."""

    # The content model: which fields of `Content` it uses, and how.
    shape: Shape = Shape.OTHER
    required: tuple[str, ...] = ("text",)
    types: Mapping[str, FactType] = field(default_factory=dict)
    """The first is the default."""
    defaults: JsonObject = field(default_factory=dict)
    """For an item that the user adds."""
    card_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The fields of a card, by the type of its entity. The key "" stands for any type."""
    wording: Callable[[Content], str] = attrgetter("wording")
    """An item as one piece of text, which is searched, compared and shown to a model."""
    objection: Callable[[Content], str | None] = lambda _: None
    """Says why some content is not valid for this tier."""
    trim: Callable[[JsonObject], JsonObject] | None = None
    """Applied to the sum of an item's revisions."""

    # Who holds its items, and for how long.
    owner: Owner = Owner.CHAT
    one_per_name: bool = False
    """Whether everything said about one subject, pair or store is one item."""
    one_per_story: bool = False
    """Whether its one item stays the same when the story's cast, and so its owner, changes."""
    cap: int | None = None
    """How many items stay active by default. The rest are archived."""
    is_snapshot: bool = False
    """Whether it describes one moment, so that a branch from an earlier moment does not inherit it."""
    outlives_edits: bool = False
    """Whether an item stays in use, marked stale, until the last of its messages is deleted."""

    # Extraction.
    part: ReplyPart | None = None
    notes_length: int = 400
    """The most characters of its known items that an extraction prompt shows in a section of their own."""
    applies_to: Callable[[Line], bool] = lambda _: True
    """Whether a message can hold one of its items. A passage without such a message is not asked for the list."""
    on_with: "Tier | None" = None
    """The tier whose switch it follows, unless the user has set its own."""
    read_with: "Tier | None" = None
    """The tier with which it is always extracted. It then has no record of its own of what has been read."""
    suits_small_models: bool = True
    read_while_read_only: bool = False
    """Whether it is still extracted while the chat's living memory is read-only."""
    may_be_secret: bool = False
    """Whether an item can be known to only some characters, and is then kept out of the others' prompts."""
    mentions_entities: bool = False

    # Use.
    block: PromptBlock | None = None
    searchable: bool = True
    checked_for_continuity: bool = False

    def __repr__(self) -> str:
        return self.name

    @property
    def default_type(self) -> str:
        return next(iter(self.types), "")

    def checked(self, data: JsonObject) -> Content:
        """Content from outside. Raises `Invalid`, saying what this tier needs."""
        try:
            content = Content.model_validate(data)
        except ValidationError as error:
            raise validation.invalid("bad_fact", "This cannot be remembered", error) from None
        if lacking := [name for name in self.required if not getattr(content, name)]:
            fields = [FieldProblem(path=name, message="is needed") for name in lacking]
            raise Invalid("bad_fact", validation.sentence(fields), fields=fields)
        if self.types and content.type not in self.types:
            fields = [FieldProblem(path="type", message=f"must be one of these: {', '.join(self.types)}")]
            raise Invalid("bad_fact", validation.sentence(fields), fields=fields)
        if objection := self.objection(content):
            raise Invalid("bad_fact", objection)
        return content

    def id_for(self, owner: str, content: Content) -> str:
        """A new random id, or with `one_per_name` the id that this name always has."""
        if self.one_per_name:
            return digest(
                self.name, "" if self.one_per_story else owner, content.subject.casefold(), content.target.casefold()
            )
        return secrets.token_hex(10)
