"""What the player asks of the story out of character, such as a pace or a subject to avoid.

Wishes are read from the player's messages that have an aside, such as `((…))`, `OOC:` or a remark in brackets. They are
never archived, and the tier is on whenever `long_term` is.
"""

import re

from lorewright.chats.messages import Line
from lorewright.living.tiers.base import Owner, PromptBlock, Shape, Tier
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.reply_items import LABELS, MESSAGES, SENTENCE, ReplyPart

_ASIDE = re.compile(
    r"\(\(|（（|\[\[|^[ \t]*//|(?<![a-z])o\.?o\.?c(?![a-z])|out[ -]of[ -]character|^[ \t]*[\[(（【].*[\])）】][ \t]*$"
    r"|[\[(（][^\])）\n]{20,}[\])）]",
    re.IGNORECASE | re.MULTILINE,
)
_OUT_OF_CHARACTER = re.compile(r"\(\(.*?\)\)|[\[(] ?OOC\b[^\])\n]*[\])]|^OOC:.*", re.IGNORECASE | re.MULTILINE)


def in_character(text: str) -> str:
    """A message without its plainly marked asides. They are not story, and a wish in one may have been withdrawn."""
    return _OUT_OF_CHARACTER.sub("", text).strip()


def _has_an_aside(line: Line) -> bool:
    return line.is_user and bool(_ASIDE.search(line.text))


WISHES = Tier(
    name="wishes",
    label="Your wishes",
    noun="wish",
    about="What you have asked of the story out of character. These are always in the prompt.",
    hue=45,
    shape=Shape.SENTENCES,
    owner=Owner.SHARED,
    part=ReplyPart(
        name="wishes",
        order=55,
        instruction=(
            "lasting wishes and limits for the story that the player states out of character, each as an instruction"
            " to the storyteller. Put these in no other list. {text, replaces, messages}"
        ),
        fields={"text": SENTENCE, "replaces": LABELS, "messages": MESSAGES},
        parse=lambda item: item.parsed(text=item.text(), importance=3, replaces=item.labels("replaces")),
    ),
    applies_to=_has_an_aside,
    on_with=LONG_TERM,
    block=PromptBlock(
        template="The player has asked, out of character. Follow this without mentioning it:\n{{text}}",
        budget=200,
        order=5,
        depth=None,
        priority=1,
        comes_first=True,
    ),
)
