"""Facts and memories as lines of the bible. This is the one place that keeps spoilers out of it."""

import re
from dataclasses import dataclass, field

from lorewright.bible import wording
from lorewright.bible.models import Ability, BibleLine, Source
from lorewright.books import entries, staleness
from lorewright.books.entry_fields import PINNED_FIELD, EntryKind, content_of, title_of
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.privacy.private_entries import names_knowing, secret_in
from lorewright.chats import chats
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.db.tables import Entry
from lorewright.lazy import cached_property
from lorewright.living.audience import Audience
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.editing.editor import FactEditor
from lorewright.living.facts import Fact, Revision
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.state import STATE
from lorewright.workflows.redacting import known_secrets

ENTRY = "entry-"
"""The beginning of the id of a line that is a lorebook entry."""
ALL_SECRET = "Nothing of this scene is common knowledge."
"""The shared text of a scene memory that the user has made secret."""
PARTLY_HIDDEN = "Part of this is a spoiler"

_CHANGED = "Its messages have changed"
_NUMBERING = re.compile(r"^(?:\[\d+\]|\(\d+\)|\{\d+\}|#\d+|\d+ -)[\s:-]*")


@dataclass
class LineMaker:
    editor: FactEditor
    spoilers: bool
    withheld: set[str] = field(default_factory=set)
    """The ids of the lines that were left out or cut as spoilers."""
    _made: dict[str, BibleLine | None] = field(default_factory=dict)

    @cached_property
    def known(self) -> ChatMemory:
        return self.editor.known

    @cached_property
    def player(self) -> str:
        persona = self.editor.settings.cast.persona
        return persona.name if persona else self.editor.chat.user_name or ""

    @cached_property
    def ids(self) -> dict[int, int]:
        """The chat's message ids by position."""
        return chats.ids_from(self.editor.tx, self.editor.chat, 0)

    @cached_property
    def entries(self) -> list[Entry]:
        return entries.made_from(self.editor.tx, self.editor.chat)

    def is_true(self, fact: Fact) -> bool:
        """Whether it holds now. Without spoilers, what a secret has replaced still does."""
        is_past = fact.content.due_day is not None and self.known.clock.is_long_past(fact.content.due_day)
        is_replaced = self.spoilers and fact.id in self.known.ended_for
        return fact.is_current and not (is_past or is_replaced or self._is_overtaken(fact))

    def was_true(self, fact: Fact) -> bool:
        """A fact that was merged into another is neither true by itself nor past."""
        is_merged = any(fact.id in other.content.merges for other in self.known.successors_of(fact))
        return not (self.is_true(fact) or fact.status == "deleted" or is_merged)

    def prose(self, text: str) -> str:
        """A retelling, without the sentences that give a secret away."""
        return text if self.spoilers else self._leaks.redact(self._outsider.without_secrets(text))

    def gives_away(self, statement: str) -> bool:
        if self.spoilers:
            return False
        return self._outsider.without_secrets(statement) != statement or bool(self._leaks.restated_in(statement))

    def of_fact(self, fact: Fact) -> BibleLine | None:
        if fact.id not in self._made:
            self._made[fact.id] = self._of_fact(fact)
        return self._made[fact.id]

    def fields_of(self, card: Fact) -> dict[str, str]:
        """A card's fields, without those that a later fact has overtaken or that give a secret away."""
        content = card.content
        if card.is_spoiler and not self.spoilers:
            return {}
        if card.tier is PROFILES:
            kept = {name: self.prose(value) for name, value in content.fields.items()}
        elif card.tier is STATE:
            overtaken = self._outsider.overtaken_fields(card)
            kept = {
                name: "" if self.gives_away(f"{content.subject} {value}") else value
                for name, value in content.fields.items()
                if name not in overtaken
            }
        else:
            return content.fields
        if any(value != content.fields[name] for name, value in kept.items()):
            self.withheld.add(card.id)
        return {name: kept[name] for name in sorted(kept, key=lambda name: name != "location") if kept[name]}

    def of_entry(self, entry: Entry) -> BibleLine | None:
        id_, is_private = f"{ENTRY}{entry.id}", entry.kind == EntryKind.PRIVATE
        whole = secret_in(entry.data) if is_private else content_of(entry.data)
        text = "" if is_private and not self.spoilers else self.prose(whole)
        if text != whole:
            self.withheld.add(id_)
        if not text or whole == ALL_SECRET:
            return None
        title = _NUMBERING.sub("", title_of(entry.data).removeprefix("Private: " if is_private else ""))
        knowers = names_knowing(entry.data) if is_private else []
        is_of_a_scene = entry.kind in (EntryKind.MEMORY, EntryKind.PRIVATE) and entry.chat_id == self.editor.chat.id
        source = Source(start=entry.span.start, end=entry.span.end) if is_of_a_scene and entry.span else None
        can: dict[Ability, object] = {
            "correct": text == whole,
            "pin": is_of_a_scene,
            "secret": is_of_a_scene and text == whole,
            "delete": True,
        }
        notes = (
            source and self._day_at(source.start),
            is_private and _known_only_to(knowers),
            text != whole and PARTLY_HIDDEN,
            entry.id in self._stale and _CHANGED,
        )
        return BibleLine(
            id=id_,
            title=self.prose(title),
            text=text,
            notes=_present(*notes),
            can=[name for name, possible in can.items() if possible],
            pinned=entry.data.get(PINNED_FIELD) is True,
            secret_to=knowers,
            source=source,
        )

    def source_of(self, fact: Fact, revision: Revision | None = None) -> Source | None:
        """The messages that first told a sentence, that last changed a card, or that a retelling covers."""
        read = [
            r.read for r in ([revision] if revision else fact.evidence) if r.read and r.chat_id == self.known.chat_id
        ]
        chosen = {Shape.SENTENCES: read[:1], Shape.CARDS: read[-1:], Shape.OTHER: read}[fact.tier.shape]
        positions = [self._positions[id_] for ids in chosen for id_ in ids if id_ in self._positions]
        return Source(start=min(positions), end=max(positions)) if positions else None

    def _of_fact(self, fact: Fact) -> BibleLine | None:
        tier, content, today = fact.tier, fact.content, self.known.clock.now.day
        is_hidden = fact.is_spoiler and not self.spoilers
        if is_hidden or (tier.shape is Shape.SENTENCES and self.gives_away(fact.text)):
            self.withheld.add(fact.id)
            return None
        fields = self.fields_of(fact)
        whole = wording.text_of(fact, fields)
        text = self.prose(whole) if tier.shape is Shape.OTHER else whole
        outcome = self.prose(content.resolution)
        is_cut = text != whole or outcome != content.resolution or (tier is PROFILES and fact.id in self.withheld)
        if is_cut:
            self.withheld.add(fact.id)
        if not text:
            return None
        is_true = self.is_true(fact)
        can: dict[Ability, object] = {
            "correct": not is_cut,
            "pin": is_true and tier is not CLOCK,
            "secret": tier.may_be_secret or tier is RELATIONSHIPS,
            "end": is_true and tier.shape is Shape.SENTENCES,
            "delete": True,
        }
        day = self.known.clock.day_of(fact) if tier.shape is Shape.SENTENCES or tier is SCENES else None
        notes = (
            wording.due_note(content.due_day, today) if content.due_day is not None else day and f"Day {day}",
            content.secret_to and _known_only_to(content.secret_to),
            is_cut and PARTLY_HIDDEN,
            fact.stale and _CHANGED,
            fact.first.chat_id not in (None, self.known.chat_id) and "From an earlier chat",
        )
        return BibleLine(
            id=fact.id,
            text=f"{text}\nHow it ended: {outcome}" if outcome and content.resolved else text,
            notes=_present(*notes),
            parts=[] if is_cut else wording.parts_of(fact, fields, today),
            can=[name for name, possible in can.items() if possible],
            pinned=fact.is_pinned,
            is_thread=tier is ARCS,
            secret_to=content.secret_to,
            source=self.source_of(fact),
        )

    def _is_overtaken(self, fact: Fact) -> bool:
        return fact.tier.shape is Shape.SENTENCES and self._outsider.tell(fact).objection == "overtaken"

    def _day_at(self, position: int) -> str:
        clock, id_ = self.known.clock, self.ids.get(position)
        return f"Day {clock.at_message(self.known.chat_id, id_).day}" if clock.times and id_ is not None else ""

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id_: position for position, id_ in self.ids.items()}

    @cached_property
    def _stale(self) -> set[int]:
        return set(staleness.in_chat(self.editor.tx, self.editor.chat))

    @cached_property
    def _outsider(self) -> SpeakerView:
        """The memory as someone who knows no secret is told it."""
        nobody = Audience(self.editor.stores, None, "", frozenset(), player=self.player)
        return SpeakerView(self.known, nobody, "plain", include_unaware=False)

    @cached_property
    def _leaks(self) -> LeakFinder:
        secrets = known_secrets(self.editor.tx, self.editor.chat)
        return LeakFinder(secrets.secrets, secrets.speakers.names if secrets.speakers else [])


def _known_only_to(names: list[str]) -> str:
    return f"Known only to {wording.listed(names)}" if names else "Secret"


def _present(*notes: object) -> list[str]:
    return [note for note in notes if note and isinstance(note, str)]
