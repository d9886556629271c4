"""What the messages of a group story state. Each statement has a code word, by which any trace of it is found."""

import re
from dataclasses import dataclass

THINGS = ("ledger", "skiff")
QUESTION = "Where does the ledger lie? Where does the skiff lie? Tell me who was robbed."
"""The player's message. It makes recall look for every statement."""

_FINDERS = (("memory", "extract"), ("memory",), ("extract",))
_CODE = re.compile(r"zu(?:[a-z]o)+", re.IGNORECASE)
_MESSAGE = re.compile(r"^(?:\[(\d+)\] )?(\w+): Line (\d+)\. (.*)$", re.MULTILINE)


def syllables(number):
    return "".join("bdfgklmnpr"[int(digit)] + "o" for digit in str(number))


def codes_in(text):
    return {code.lower() for code in _CODE.findall(text)}


@dataclass(frozen=True)
class Statement:
    """Where a thing lies, which ends its earlier place, or else a secret of the message's speaker and the player."""

    number: int
    """Of its message."""
    thing: str | None = None

    @property
    def code(self):
        return f"zu{syllables(100 + self.number)}"

    @property
    def text(self):
        if self.thing:
            return f"The {self.thing} lies at {self.code}."
        return f"Someone robbed {self.code} of {self.code}x."

    @property
    def as_said(self):
        return self.text if self.thing else f"I whisper. {self.text}"

    def is_reported_by(self, kind):
        """Some secrets are noticed by only one kind of job, so that neither can cover for the other."""
        return kind == "extract" if self.thing else kind in _FINDERS[self.number % len(_FINDERS)]


def statements_in(transcript):
    """Yield the position, if the transcript gives it, the speaker and the statement of each message that has one."""
    for position, speaker, number, text in _MESSAGE.findall(transcript):
        for thing in (*THINGS, None):
            if (statement := Statement(int(number), thing)).text in text:
                yield int(position or -1), speaker, statement
