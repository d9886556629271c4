"""The story's present: the time, the place, and who is there."""

from dataclasses import dataclass

from lorewright.bible.lines import LineMaker
from lorewright.bible.models import BibleLine, Now, Person
from lorewright.books.privacy.speakers import NARRATOR
from lorewright.chats import chats
from lorewright.lazy import cached_property
from lorewright.living.entities import EntityRegistry
from lorewright.living.facts import Fact
from lorewright.living.tiers.clock import CLOCK
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.state import STATE
from lorewright.ranges import Span
from lorewright.text.terms import term_set

PLACE = "place"
"""The id of the line that says where the scene is. It is read from the state cards of those who are there."""

_RECENT_MESSAGES = 12


@dataclass
class Present:
    lines: LineMaker
    registry: EntityRegistry

    def now(self, scene: BibleLine | None) -> Now:
        clock = next(reversed(self.lines.known.active(CLOCK)), None)
        return Now(
            time=clock and self.lines.of_fact(clock),
            place=self._place_line(),
            people=[Person(name=name, lines=self._how_they_are(name)) for name in self._people_there()],
            scene=scene,
        )

    @cached_property
    def cards_at_the_place(self) -> list[Fact]:
        """The cards of those at the scene's place. It follows the player, or whoever has moved and spoken since."""
        player, names = self.registry.proper_name(self.lines.player), self._speakers.keys() & self._locations.keys()
        leaders = (
            name for name in sorted(names) if name == player or player not in names or self._spoke_after_moving(name)
        )
        placed = [self._cards[name] for name in leaders]
        if not placed:
            return []
        latest = max(placed, key=lambda card: card.source_of("location").order)
        place = self._locations[self.registry.proper_name(latest.content.subject)]
        others = (self._cards[name] for name, other in self._locations.items() if self._is_alike(place, other))
        return [latest, *(card for card in others if card is not latest)]

    def _place_line(self) -> BibleLine | None:
        if not self.cards_at_the_place:
            return None
        card = self.cards_at_the_place[0]
        text, source = card.content.fields["location"], self.lines.source_of(card, card.source_of("location"))
        return BibleLine(id=PLACE, text=text, can=["correct"], source=source)

    def _people_there(self) -> list[str]:
        """Those at the place, and the recent speakers who have not been seen elsewhere since they spoke."""
        placed = [self.registry.proper_name(card.content.subject) for card in self.cards_at_the_place]
        speaking = (
            name
            for name in self._speakers
            if name in placed or name not in self._locations or self._spoke_after_moving(name)
        )
        return list(dict.fromkeys([*speaking, *placed]))

    def _spoke_after_moving(self, name: str) -> bool:
        """A card is not updated whenever its person walks along with the others, so speaking later counts for more."""
        moved_at = self._cards[name].source_of("location")
        return moved_at.chat_id != self.lines.known.chat_id or moved_at.last_source_id < self._speakers[name]

    def _how_they_are(self, name: str) -> list[BibleLine]:
        profiles = (
            p for p in self.lines.known.active(PROFILES) if self.registry.proper_name(p.content.subject) == name
        )
        facts = [*([self._cards[name]] if name in self._cards else []), *profiles]
        return [line for fact in facts if (line := self.lines.of_fact(fact))][:1]

    @cached_property
    def _speakers(self) -> dict[str, int]:
        """The id of each recent speaker's last message, by their name. A narrator is nobody in the story."""
        tx, chat = self.lines.editor.tx, self.lines.editor.chat
        recent = chats.messages(tx, chat, Span(max(0, chat.message_count - _RECENT_MESSAGES), chat.message_count - 1))
        last = {self.registry.proper_name(each.speaker): each.id for each in recent if each.readable and each.speaker}
        return {
            name: last[name] for name in sorted(last) if not NARRATOR.search(name) and self._type(name) != "narrator"
        }

    @cached_property
    def _cards(self) -> dict[str, Fact]:
        named = {self.registry.proper_name(card.content.subject): card for card in self.lines.known.active(STATE)}
        return {
            name: card for name, card in named.items() if name in self._speakers or is_a_person(self._type(name), card)
        }

    @cached_property
    def _locations(self) -> dict[str, str]:
        found = ((name, self.lines.fields_of(card).get("location")) for name, card in self._cards.items())
        return {name: location for name, location in found if location}

    def _type(self, name: str) -> str:
        return entity.type if (entity := self.registry.find(name)) else "unknown"

    def _is_alike(self, place: str, other: str) -> bool:
        """Whether one names the other, as "the ferry" does "the ferry's deck"."""
        one, two = (term_set(text, self.lines.known.language) for text in (place, other))
        return place.casefold() == other.casefold() or bool(one and two and (one <= two or two <= one))


def is_a_person(type_: str, card: Fact | None) -> bool:
    has_a_persons_field = card and not card.content.fields.keys().isdisjoint(("mood", "outfit", "injuries", "carrying"))
    return type_ == "character" or (type_ == "unknown" and bool(has_a_persons_field))
