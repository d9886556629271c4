"""The memory as one speaker may be told it: true now, without others' secrets, and in plain words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from lorewright.books.privacy.leaks import LeakFinder, Secret
from lorewright.lazy import cached_property
from lorewright.living import versions
from lorewright.living.audience import Audience
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.clock import when
from lorewright.living.content import Content
from lorewright.living.facts import Fact, Revision, Verb
from lorewright.living.outdated import (
    Disagreements,
    ReplacedValue,
    changes_of_card,
    changes_of_deadline,
    gist_of_ended,
    healing_of,
)
from lorewright.living.secrets import bare_secret, secret_facts, with_open_facts
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE, as_the_believer_sees_it
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.relationships import RELATIONSHIPS
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.tiers.wishes import WISHES
from lorewright.text.cutting import sentences, with_gaps
from lorewright.text.gists import Gist, Gists
from lorewright.text.terms import term_set

T = TypeVar("T")

_MOST_CITED = 6
"""A fact with more sources cited none, and rests on its whole passage."""
_DAYS_OF_A_FRESH_FEELING = 7
_TIMELESS = ("preference", "relationship")
_DATED = (LONG_TERM, SESSION, SCENES, ARCS)


class Told(NamedTuple):
    text: str
    objection: str | None = None
    """The reason code for withholding it."""


@dataclass(eq=False)
class SpeakerView:
    known: ChatMemory
    audience: Audience
    secondhand: str
    include_unaware: bool
    private: tuple[Secret, ...] = ()
    """The secrets of the chat's private lorebook entries that the speaker may not read."""
    _told: dict[str, Told] = field(default_factory=dict)
    _redacted: dict[str, str] = field(default_factory=dict)

    def objection(self, fact: Fact) -> str | None:
        """The reason for withholding a fact that follows from its own fields. `tell` also reads its words."""
        audience, content = self.audience, fact.content
        if not audience.holds(fact) or audience.is_kept_from(fact):
            return "not_known"
        if audience.has_ended(self.known, fact) or (
            content.due_day is not None and self.known.clock.is_long_past(content.due_day)
        ):
            return "ended"
        if self.secondhand == "omit" and audience.stores.has_only_heard(audience.key, fact):
            return "secondhand"
        if fact.tier is KNOWLEDGE and content.type == "unaware" and not (self.include_unaware or audience.narrates):
            return "unaware"
        return None

    def tell(self, fact: Fact) -> Told:
        if (told := self._told.get(fact.id)) is None:
            told = self._told[fact.id] = self._tell(fact)
        return told

    def overtaken_fields(self, card: Fact) -> set[str]:
        """The fields of a state card about which a later fact says otherwise."""
        return self._disagreements.values.get(card.id, set())

    def without_secrets(self, text: str) -> str:
        return self._secrets.removed_from(text)

    def prose_without_secrets(self, text: str) -> str:
        """A retelling can put a secret in other words, so it is checked more strictly than a fact or a quotation."""
        if (kept := self._redacted.get(text)) is None:
            kept = self._redacted[text] = self._leaks.redact(self.without_secrets(text))
        return kept

    def may_repeat(self, fact: Fact, earlier_text: str) -> bool:
        """Whether an earlier version of a text may still be told."""
        is_outdated = fact.tier is CANON and self.tells_of_the_past(earlier_text)
        return self.prose_without_secrets(earlier_text) == earlier_text.strip() and not is_outdated

    def ended_in(self, text: str) -> list[Fact]:
        """The facts that a text states and that have stopped being true since."""
        return self._ended.found_in(text)

    @cached_property
    def ended_by_source(self) -> dict[tuple[int | None, int], list[Fact]]:
        """The ended facts by the chat and id of each message that they cite."""
        return _by_source((fact.first, fact) for fact in self._ended_facts)

    def changed_in(self, text: str) -> list[ReplacedValue]:
        """The former values that a text states."""
        language = self.known.language
        said = term_set(text, language)
        return [each for each in self._changed.found_in(text) if term_set(each.now.content.subject, language) <= said]

    @cached_property
    def changed_by_source(self) -> dict[tuple[int | None, int], list[ReplacedValue]]:
        """The former values by the chat and id of each message that they cite."""
        return _by_source((change.source, change) for change in self._changes)

    @cached_property
    def deleted_sources(self) -> set[tuple[int | None, int]]:
        """The chat and message ids that the facts which the user deleted cite."""
        deleted = (fact for fact in self.known.flagged if fact.status == "deleted")
        return {source for fact in deleted for source in _cited_by(fact.first)}

    def tells_of_the_past(self, text: str) -> bool:
        """Whether a text says something that has stopped being true since."""
        return bool(self._ended.found_in(text))

    @cached_property
    def secret_messages(self) -> set[tuple[int | None, int]]:
        """The chat and message ids of the sources of the secrets that this speaker must not learn."""
        return {(each.chat_id, id_) for fact in self._kept_secrets for each in fact.evidence for id_ in each.read}

    def _tell(self, fact: Fact) -> Told:
        if objection := self.objection(fact):
            return Told(fact.text, objection)
        if fact.id in self._disagreements.facts:
            return Told(fact.text, "overtaken")
        if fact.tier in (STATE, PROFILES):
            return self._tell_card(fact)
        if fact.tier is RELATIONSHIPS:
            return self._tell_feelings(fact)
        if fact.content.type == "believes" and self.audience.is_among(fact.content.subject):
            return Told(as_the_believer_sees_it(fact.content))
        if (
            len(hidden := self._hidden_from.get((fact.content.subject, fact.content.text), {})) > 1
            and fact.id in hidden
        ):
            from_all = fact.content.model_copy(update={"target": _listed(list(hidden.values()))})
            return Told(fact.tier.wording(from_all), None if fact.id == next(iter(hidden)) else "said")
        is_their_own = fact.tier in (KNOWLEDGE, WISHES) or fact.content.secret_to
        redact = self.prose_without_secrets if fact.tier in (SUMMARY, SCENES, CANON) else self.without_secrets
        if not (text := fact.text if is_their_own else redact(fact.text)):
            return Told(fact.text, "not_known")
        if fact.tier is SCENES:
            text = with_gaps(text, fact.text)
        if fact.tier is CANON and not (text := self._canon_as_it_stands(fact, text)):
            return Told(fact.text, "ended")
        return Told(self._with_remarks(fact, text))

    def _tell_card(self, card: Fact) -> Told:
        content, fields = card.content, {}
        for name, value in content.fields.items():
            line = f"{content.subject} {value}"
            if card.tier is PROFILES:
                kept = self._ended.removed_from(self.prose_without_secrets(value))
                fields[name] = kept and self._dated_if_old(kept, card.source_of(name))
            elif name not in self._disagreements.values.get(card.id, ()) and self.without_secrets(line):
                fields[name] = self._dated_if_old(value, card.source_of(name))
        if card.tier is STATE and (healing := healing_of(card)) and healing.place not in self._places_of_facts:
            fields["earlier injury"] = self._dated_if_old("healed", healing)
        if not any(fields.values()):
            return Told(card.text, "overtaken" if content.fields else "ended")
        return Told(card.tier.wording(content.model_copy(update={"fields": {k: v for k, v in fields.items() if v}})))

    def _dated_if_old(self, value: str, source: Revision) -> str:
        """A mood or a place from an earlier day may have changed without anyone saying so."""
        clock = self.known.clock
        is_old = source.read and clock.day_at(source) < clock.now.day
        return f"{value} (on Day {clock.day_at(source)})" if is_old else value

    def _tell_feelings(self, card: Fact) -> Told:
        """Another's feeling that was read from the same message as a secret, such as guilt, would give that away.

        Models seldom report that a feeling has passed, so an old one is dated.
        """
        clock, fields = self.known.clock, {}
        is_their_own = self.audience.knows_the_mind_of(card.content.subject)
        for word, magnitude in card.content.fields.items():
            source = card.source_of(word)
            cited = ((source.chat_id, id_) for id_ in source.read)
            if is_their_own or source.job_id is None or self.secret_messages.isdisjoint(cited):
                is_old = source.read and clock.now.day - clock.day_at(source) > _DAYS_OF_A_FRESH_FEELING
                fields[word] = f"{magnitude}, as of Day {clock.day_at(source)}" if is_old else magnitude
        if fields == card.content.fields:
            return Told(card.text)
        text = card.tier.wording(card.content.model_copy(update={"fields": fields}))
        return Told(text) if fields else Told(card.text, "not_known")

    def _canon_as_it_stands(self, canon: Fact, text: str) -> str:
        """Leave out the sentences that the story has overtaken, or all of them if those cannot be found."""
        if canon.last.job_id is None:
            return self._ended_since(canon).removed_from(text)
        sources = (
            self.known.facts.get(id_) for id_, mark in versions.sources_of(canon).items() if mark != versions.ENDED
        )
        ended = {
            fact.id
            for fact in sources
            if fact and self.audience.has_ended(self.known, fact) and self._gist_of_ended(fact).terms
        }
        return self._ended.removed_from(text) if ended <= {fact.id for fact in self._ended.found_in(text)} else ""

    def _ended_since(self, text: Fact) -> Gists[Fact]:
        """What has ended since the user last wrote in a text. Until then, their word stands."""
        written = max(each.created_at for each in text.evidence)
        later = (
            f for f in self._ended_facts if any(e.last.created_at > written for e in (f, *self.known.successors_of(f)))
        )
        return Gists(((self._gist_of_ended(fact), fact) for fact in later), self.known.language)

    def _with_remarks(self, fact: Fact, text: str) -> str:
        content, clock, audience = fact.content, self.known.clock, self.audience
        if content.due_day is not None:
            text = f"{text} When: {when(content.due_day, clock.now.day)}."
        elif fact.tier in _DATED and content.type not in _TIMELESS and (day := clock.day_of(fact)):
            until = clock.day_at(fact.last) if fact.tier is SCENES else day
            text = f"(Day {day}) {text}" if until <= day else f"(Days {day} to {until}) {text}"
        if content.secret_to:
            return f"{text} (A secret, known only to {_listed(content.secret_to)}.)"
        is_hearsay = self.secondhand == "label" and audience.stores.has_only_heard(audience.key, fact)
        return f"Heard from others, not witnessed: {text}" if is_hearsay and not audience.narrates else text

    @cached_property
    def _hidden_from(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each person and matter, whom it is hidden from, by the fact's id. One line can then name them all."""
        targets = defaultdict[tuple[str, str], dict[str, str]](dict)
        for fact in self.known.active(KNOWLEDGE):
            if fact.content.type == "hiding" and fact.content.target:
                targets[fact.content.subject, fact.content.text][fact.id] = fact.content.target
        return targets

    @cached_property
    def _cast(self) -> frozenset[str]:
        names = [self.audience.player, *(member.name for member in self.audience.stores.members)]
        return term_set(" ".join(names), self.known.language)

    @cached_property
    def _kept_secrets(self) -> list[Fact]:
        """The secrets that are kept from the speaker. One that has been replaced is still none of their business."""
        audience, language = self.audience, self.known.language
        secrets = [
            *secret_facts(self.known),
            *(f for f in self.known.of(SCENES) if f.content.secret_to and f.is_current),
        ]
        theirs = [
            f
            for f in (*secrets, *self.known.current(KNOWLEDGE))
            if f.content.type != "unaware" and not audience.is_kept_from(f)
        ]
        told = [term_set(f.text, language) for f in theirs if f.content.type not in ("believes", "suspects")]

        def is_kept(fact: Fact) -> bool:
            content = fact.content
            if content.type != "hiding":
                return audience.is_kept_from(fact) and all(map(audience.is_kept_from, self.known.successors_of(fact)))
            # Hiding a thing from one person says nothing of the others, who may have been told.
            is_from_them = audience.is_among(content.target) or (audience.stores.is_group and not audience.narrates)
            needed = term_set(content.text, language) - self._cast
            is_theirs_too = any(len(needed & each) >= 0.8 * len(needed) for each in told)
            return fact.is_current and audience.is_kept_from(fact) and is_from_them and not is_theirs_too

        return [fact for fact in secrets if is_kept(fact)]

    @cached_property
    def _kept_statements(self) -> list[Secret]:
        """Both kinds of secret. A private entry's no longer counts once living memory has seen it told."""
        known, language = self.known, self.known.language
        kept = [bare_secret(known, fact) for fact in self._kept_secrets if fact.tier.shape is Shape.SENTENCES]
        learnt = [
            term_set(told.text, language)
            for fact in (known.facts.values() if self.private else ())
            if fact.content.secret_to
            or fact.content.type == "knows"
            or any(e.verb is Verb.REVEAL for e in fact.evidence)
            for told in (fact, *known.successors_of(fact))
            if not self.audience.is_kept_from(told)
        ]
        gists = ((secret, Gist.of(secret.text, self._cast, language)) for secret in self.private)
        return [*kept, *(secret for secret, gist in gists if not any(map(gist.is_in, learnt)))]

    @cached_property
    def _secrets(self) -> Gists[Secret]:
        language = self.known.language
        parts = ((part, secret) for secret in self._kept_statements for part in sentences(secret.text))
        return Gists(((Gist.of(part, self._cast, language), secret) for part, secret in parts), language)

    @cached_property
    def _leaks(self) -> LeakFinder:
        audience = self.audience
        secrets = with_open_facts(self.known, self._kept_statements, lambda fact: not audience.is_kept_from(fact))
        return LeakFinder(secrets, [audience.player, *(member.name for member in audience.stores.members)])

    @cached_property
    def _ended_facts(self) -> list[Fact]:
        known = self.known
        facts = (fact for tier in (LONG_TERM, SESSION) for fact in known.flagged if fact.tier is tier)
        return [fact for fact in facts if self.audience.has_ended(known, fact)]

    @cached_property
    def _ended(self) -> Gists[Fact]:
        return Gists(((self._gist_of_ended(fact), fact) for fact in self._ended_facts), self.known.language)

    def _gist_of_ended(self, fact: Fact) -> Gist:
        return gist_of_ended(fact, self.known.successors_of(fact), self._cast, self.known.language)

    @cached_property
    def _changes(self) -> list[ReplacedValue]:
        known, found = self.known, list[ReplacedValue]()
        for card in (card for card in known.active(STATE) if not self.objection(card)):
            changes = changes_of_card(card, self._cast, known.language, is_a_person=self._is_a_person(card))
            found += (change for change in changes if self.without_secrets(change.instead) == change.instead)
        for old in (fact for fact in known.flagged if fact.tier is DEADLINES):
            told = (new for new in known.successors_of(old) if not self.audience.is_kept_from(new))
            found += changes_of_deadline(old, told)
        return found

    @cached_property
    def _places_of_facts(self) -> set[tuple[int, int]]:
        """A fact from the message that cleared an injury may have replaced it, and then says what became of it."""
        return {each.place for tier in (LONG_TERM, SESSION) for fact in self.known.of(tier) for each in fact.evidence}

    @cached_property
    def _changed(self) -> Gists[ReplacedValue]:
        return Gists(((change.gist, change) for change in self._changes), self.known.language)

    @cached_property
    def _disagreements(self) -> Disagreements:
        known, found, language = self.known, Disagreements(), self.known.language
        cards = {card.content.subject.casefold(): card for card in known.active(STATE)}
        names = {term: name for name in cards for term in sorted(term_set(name, language))[:1]}
        about = defaultdict(list)
        for fact in (fact for tier in (LONG_TERM, SESSION) for fact in known.current(tier)) if cards else ():
            said = term_set(fact.text, language)
            named = {names[term] for term in said & names.keys() if term_set(names[term], language) <= said}
            for name in named | ({each.casefold() for each in fact.content.entities} & cards.keys()):
                if not self.objection(fact):
                    about[name].append(fact)
        for name, facts in about.items():
            found.compare(cards[name], facts, is_a_person=self._is_a_person(cards[name]), language=language)
        return found

    def _is_a_person(self, card: Fact) -> bool:
        name, fields = card.content.subject.casefold(), card.content.fields
        return (
            not self._cast.isdisjoint(term_set(name, self.known.language))
            or not fields.keys().isdisjoint(("mood", "outfit", "injuries", "carrying", "goal"))
            or self._type_of(name) == "character"
        )

    def _type_of(self, name: str) -> str:
        record = self.known.replayed.get(ENTITIES.id_for(self.audience.stores.shared, Content(subject=name)))
        return record.content.type if record else ""


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _by_source(items: Iterable[tuple[Revision, T]]) -> dict[tuple[int | None, int], list[T]]:
    found = defaultdict(list)
    for revision, item in items:
        for source in _cited_by(revision):
            found[source].append(item)
    return dict(found)


def _cited_by(revision: Revision) -> list[tuple[int | None, int]]:
    cited = [(revision.chat_id, id_) for id_, hash_ in revision.read.items() if hash_]
    return cited if len(cited) <= _MOST_CITED else []
