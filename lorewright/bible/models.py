"""The story bible's shape. Every text in it is ready to show."""

from typing import Literal

from lorewright.documented import Documented

Ability = Literal["correct", "pin", "secret", "end", "delete"]
PageKind = Literal["people", "places", "things", "groups", "other"]

KINDS: dict[PageKind, str] = {
    "people": "People",
    "places": "Places",
    "things": "Things",
    "groups": "Groups",
    "other": "Other",
}


class Part(Documented):
    """One box of the form that corrects a line."""

    name: str
    label: str
    value: str


class Source(Documented):
    start: int
    end: int

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2


class BibleLine(Documented):
    id: str
    text: str
    title: str = ""
    notes: list[str] = []
    """Short remarks, such as its day or who knows it."""
    parts: list[Part] = []
    """Empty if the text itself is what the user corrects."""
    can: list[Ability] = []
    pinned: bool = False
    is_thread: bool = False
    secret_to: list[str] = []
    source: Source | None = None
    """The messages of this chat that it comes from."""


class Person(Documented):
    name: str
    lines: list[BibleLine]


class Now(Documented):
    time: BibleLine | None
    place: BibleLine | None
    people: list[Person]
    """Who is there, and how they are."""
    scene: BibleLine | None
    """The latest scene."""


class BiblePage(Documented):
    name: str
    kind: PageKind
    aliases: list[str] = []
    true: list[BibleLine] = []
    past: list[BibleLine] = []


class Bible(Documented):
    title: str
    continues: str | None
    now: Now
    deadlines: list[BibleLine]
    threads: list[BibleLine]
    settled: list[BibleLine]
    """Resolved threads and past deadlines."""
    wishes: list[BibleLine]
    pages: list[BiblePage]
    summary: BibleLine | None
    scenes: list[BibleLine]
    """In story order. A scene's secrets follow it."""
    people: list[str]
    """Everyone who can be named as knowing a secret."""
    spoilers: int
    """How many lines were left out as spoilers."""
