"""What the machine's messages say, and the ways to restyle a message without changing its meaning."""

import re
from dataclasses import dataclass

PLAIN = ["Yes.", "No.", "The tide turns.", "The lamp is lit."]
"""These recur, so the service cannot tell messages apart by their text."""
TOPICS = {
    "ledger": "{name} hides the salt-stained ledger in locker {number}.",
    "skiff": "At dusk, {name} moors the flat-bottomed skiff at berth {number}.",
}
FACTS = {
    "ledger": "{name} keeps the ledger in locker {number}.",
    "skiff": "Berth {number} holds the skiff of {name}.",
}
STYLES = {
    "case": str.upper,
    "punctuation": lambda text: text.replace(",", " —").replace(".", "!"),
    "hyphens": lambda text: text.replace("-", ""),
    "spacing": lambda text: text.replace(" ", "  ") + "\n",
    "italics": lambda text: f"_{text}_",
    "bold": lambda text: re.sub(r"[A-Za-z]+", r"**\g<0>**", text, count=1),
    "html": lambda text: f'<div style="color: teal"><i>{text}</i></div>',
    "reasoning": lambda text: f"<think>Let me ponder the next beat.</think>\n{text}",
}


@dataclass(frozen=True)
class Clue:
    """A statement that is made only once. Its number shows up in whatever was learnt from it."""

    topic: str
    number: int


def written(meaning, name, styles=()):
    """The text of a message, whose meaning is a `Clue` or one of `PLAIN`."""
    text = TOPICS[meaning.topic].format(name=name, number=meaning.number) if isinstance(meaning, Clue) else meaning
    for style, restyle in STYLES.items():
        text = restyle(text) if style in styles else text
    return text


def numbers_in(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def new_name(number):
    return "Or" + "".join("bdfgklmnrs"[int(digit)] + "a" for digit in str(number))
