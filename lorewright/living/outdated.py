"""Finding what is outdated where no link says so: in prose, and between a state card and a fact."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

from lorewright.living.facts import Fact, Revision
from lorewright.text.gists import Gist
from lorewright.text.terms import term_set

_PLACED = "hidden|kept|strapped|stowed|sewn|stitched|buried|locked|tucked|stashed|left"
_PLACING = re.compile(
    rf"\b(?:(?:is|are|was|lies|sits|rests|hangs|stays)(?: (?:now|still|back|safely|{_PLACED}))*"
    rf"|(?:keeps|hides|hid|puts?|moved|carries|wears|has|{_PLACED})(?: [\w']+){{1,4}}?)"
    r" (?:under|beneath|behind|inside|in|into|on|aboard|at|to) (?:the|an?|his|her|their|\w+['’]s) ",
    re.IGNORECASE,
)
_PASSING = ("location", "condition", "injuries")
"""The fields whose earlier values stop being true. A former owner did own the thing."""
_OF_PEOPLE, _OF_THINGS = ("injuries",), ("location", "owner", "condition", "status", "access", "control", "leadership")
"""The fields whose former values mislead in an old passage. Nobody takes a mood or whereabouts in one for present."""


def gist_of_ended(fact: Fact, successors: Iterable[Fact], cast: Set[str], language: str) -> Gist:
    """What a text must not say any more, now that the fact has ended."""
    if instead := " ".join(each.content.text for each in successors):
        return Gist.of_replaced(fact.content.text, instead, cast, language)
    return Gist.of(fact.content.text, cast, language, fact.content.subject)


@dataclass(frozen=True)
class ReplacedValue:
    """A value on a state card, or a deadline, that a later one has replaced."""

    what: str
    """Its name in a prompt."""
    source: Revision
    """Where the former value comes from."""
    gist: Gist
    """What only the former value says."""
    now: Fact
    instead: str = ""
    """A card's present value, with its subject."""

    def is_given_in(self, said: Set[str]) -> bool:
        """Whether these terms, from a passage of the message that it cites, are those of the former value."""
        own = self.gist.terms | self.gist.about
        return len(own & said) >= min(2, len(own))


def changes_of_card(card: Fact, cast: Set[str], language: str, *, is_a_person: bool) -> Iterator[ReplacedValue]:
    subject = card.content.subject
    for which in _OF_PEOPLE if is_a_person else _OF_THINGS:
        # A cleared value may have been replaced by a secret, except for an injury, which has healed.
        if (value := card.content.fields.get(which, "")) or which == "injuries":
            now = term_set(value, language)
            for source, was in _values(card, which):
                if not (value and (now <= (former := term_set(was, language)) or former <= now)):
                    gist = Gist.of_replaced(f"{subject} {was}", instead := f"{subject} {value}".strip(), cast, language)
                    yield ReplacedValue(f"{subject}'s {which}", source, gist, card, instead)


def healing_of(card: Fact) -> Revision | None:
    """The revision in which the story cleared a person's injuries. Facts and scenes go on telling of them."""
    last = next((each for each in reversed(card.evidence) if "injuries" in (each.patch.get("fields") or ())), None)
    return last if last and last.job_id and not last.patch["fields"]["injuries"] else None


def changes_of_deadline(old: Fact, successors: Iterable[Fact]) -> Iterator[ReplacedValue]:
    """A deadline's words are not looked for in prose, since those of the new one are much alike."""
    moved = (new for new in successors if new.content.due_day != old.content.due_day)
    return (ReplacedValue("this deadline", old.first, Gist(frozenset()), new) for new in moved)


@dataclass
class Disagreements:
    """Where a state card and a fact disagree, only the later of the two is told."""

    facts: set[str] = field(default_factory=set)
    """The ids of the facts that a card has overtaken."""
    values: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the card's id, the fields that a fact has overtaken."""

    def compare(self, card: Fact, facts: Iterable[Fact], *, is_a_person: bool, language: str) -> None:
        """`facts` mention the card's entity, and are still true as far as their links say."""
        name = term_set(card.content.subject, language)
        about = [(fact, term_set(fact.text, language)) for fact in facts]
        for which, value in card.content.fields.items():
            history = list(_values(card, which)) if which in _PASSING else []
            now = term_set(value, language) - name
            former = [terms for _, was in history[:-1] if (terms := term_set(was, language) - name - now)]
            for fact, said in about if history else ():
                if len(now & said) * 2 > len(now):
                    continue
                places = which == "location" and _places(fact.text, name, language)
                repeats_a_former = fact.content.type != "event" and any(terms <= said for terms in former)
                set_at, is_whereabouts = history[-1][0], is_a_person and which == "location"
                if _is_before(set_at, fact.first) and places and set_at.job_id:
                    self.values[card.id].add(which)
                elif _is_before(fact.last, set_at) and not is_whereabouts and (places or repeats_a_former):
                    self.facts.add(fact.id)


def _values(card: Fact, which: str) -> Iterator[tuple[Revision, str]]:
    return ((each, value) for each in card.evidence if (value := (each.patch.get("fields") or {}).get(which)))


def _places(text: str, name: Set[str], language: str) -> bool:
    """Whether an English sentence says where the named thing is, rather than naming it as the place."""
    return any(not name.isdisjoint(term_set(text[: found.end()], language)) for found in _PLACING.finditer(text))


def _is_before(one: Revision, other: Revision) -> bool:
    """What the user wrote has no messages, and goes by when it was written."""
    return one.place < other.place if one.read and other.read else one.created_at < other.created_at
