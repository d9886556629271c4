"""The settings for how a memory looks. A profile can override them, as well as a workspace or a chat."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lorewright.documented import Documented
from lorewright.text.strings import Name

HIGHEST_ORDER = 9999


class EntrySettings(BaseModel, extra="forbid"):
    """When SillyTavern activates an entry and where it puts it."""

    activation: Literal["vectorized", "keyword", "constant"] = "vectorized"
    position: Literal[0, 1, 2, 3, 5, 6, 7] = 0
    outlet_name: str = ""
    order_mode: Literal["auto", "manual", "reverse"] = "auto"
    order_value: int = Field(100, ge=0, le=HIGHEST_ORDER)
    reverse_start: int = Field(HIGHEST_ORDER, ge=100, le=HIGHEST_ORDER)
    prevent_recursion: bool = False
    delay_until_recursion: bool = False
    ignore_budget: bool = False

    def order(self, number: int) -> int:
        order = {"auto": number, "manual": self.order_value, "reverse": self.reverse_start - number + 1}
        return max(0, min(order[self.order_mode], HIGHEST_ORDER))


Template = Annotated[str, Field(min_length=1, max_length=300)]
Language = Annotated[str, Field(max_length=60)]


class GroupPrompts(Documented, extra="forbid"):
    enabled: bool = False
    """Write each character's book from their point of view, which costs one more call for each book."""
    group: Name = "group"
    character: Name = "character"
