"""The settings for how a memory looks. A profile can override them, as well as a workspace or a chat."""

from typing import Annotated, Literal

from pydantic import Field

from lorewright.documented import Documented
from lorewright.text.strings import Name

HIGHEST_ORDER = 9999


class EntrySettings(Documented, extra="forbid"):
    """When SillyTavern activates an entry and where it puts it."""

    activation: Literal["vectorized", "keyword", "constant"] = "vectorized"
    """`vectorized` means by keywords and by SillyTavern's vector search, and `constant` means always."""
    position: Literal[0, 1, 2, 3, 5, 6, 7] = 0
    """0 and 1 are before and after the character, 2 and 3 the Author's Note, 5 and 6 the examples, and 7 an outlet.

    To keep the prompt's cache, the extension sends a memory, summary, private entry or clip with position 0 and the
    default depth at depth 1, unless it is constant. It does so for Lorewright's trackers too, although they are. The
    book is not changed, and your own lore is never moved.
    """
    outlet_name: str = ""
    """The outlet for position 7."""
    order_mode: Literal["auto", "manual", "reverse"] = "auto"
    """`auto` uses the memory's number, `manual` uses `order_value`, and `reverse` counts down from `reverse_start`."""
    order_value: int = Field(100, ge=0, le=HIGHEST_ORDER)
    """The order in the `manual` mode."""
    reverse_start: int = Field(HIGHEST_ORDER, ge=100, le=HIGHEST_ORDER)
    """The first memory's order in the `reverse` mode."""
    prevent_recursion: bool = False
    """Whether the entry's text cannot activate other entries."""
    delay_until_recursion: bool = False
    """Whether only another entry's text can activate it."""
    ignore_budget: bool = False
    """Whether it gets in even when World Info's budget is used up."""

    def order(self, number: int) -> int:
        order = {"auto": number, "manual": self.order_value, "reverse": self.reverse_start - number + 1}
        return max(0, min(order[self.order_mode], HIGHEST_ORDER))


Template = Annotated[str, Field(min_length=1, max_length=300)]
Language = Annotated[str, Field(max_length=60)]


class GroupPrompts(Documented, extra="forbid"):
    enabled: bool = False
    """Write each character's book from their point of view, which costs one more call for each book. A book that
    members share gets the main text. A draft then has `versions`, and a book whose version you leave out gets no copy.
    """
    group: Name = "group"
    """The main entry's prompt, as a key in `/v1/prompts/group` or a style."""
    character: Name = "character"
    """The characters' prompt, in which `{{char}}` is the character."""
