"""Who may know a new fact, and what changes when a secret is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lorewright.books.cast.members import avatar_of
from lorewright.chats.messages import Message
from lorewright.chats.sources import MessageHashes
from lorewright.lazy import cached_property
from lorewright.living.content import OUTSIDER, Content
from lorewright.living.extraction.reply import TOLD
from lorewright.living.extraction.statement_index import SENTENCES
from lorewright.living.extraction.write_plan import EVERYONE, WritePlan
from lorewright.living.facts import MARKED_AT, Verb
from lorewright.living.tiers import TIERS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.reply_items import ExtractedItem
from lorewright.text.gists import Gist, spells_out
from lorewright.text.terms import term_set

SAYS_THE_SAME = 0.8
_TOO_MANY_SECRETS = 4
_SHARE_OF_A_SECRET, _SHARE_OF_OTHER_NEWS = 0.5, 0.8
"""How many of its terms something that is learnt must share with a false belief to end it."""
_NOT_IN_THE_KNOW = ("unaware", "believes", "suspects")


@dataclass(frozen=True)
class Telling:
    """Some people come to know a statement."""

    text: str
    hearers: list[str]
    read: MessageHashes
    notes: frozenset[str] = frozenset()
    """The ids of the facts that the model named as the ones told."""


@dataclass
class Secrecy:
    plan: WritePlan

    def audience_of(
        self, item: ExtractedItem, read: MessageHashes, alike: Sequence[tuple[Content, float]]
    ) -> list[str]:
        """Return the names of those who may know the item, or an empty list if everyone may.

        A model that notes a secret and also states it as an open fact has not made it common knowledge.
        """
        plan, text = self.plan, item.content.text
        if not TIERS[item.part].may_be_secret:
            return []
        passage, named = plan.inputs.passage, plan.knowers_of(item.content)
        same = [content for content, score in alike if self._gives_away(text, content, score)]
        outsiders = {plan.proper_name(c.target if c.type == "hiding" else c.subject) for c in same if _keeps_out(c)}
        hiders = [plan.proper_name(name) for content in same if content.type == "hiding" for name in content.knowers]
        is_private = bool(hiders or outsiders) or passage.seems_private(read)
        if named and self._marks_everything and not is_private:
            there = passage.witnesses(read, plan.inputs.stores)
            named += [*(member.name for member in there), *sorted(plan.inputs.players), *plan.inputs.roles]
        elif not named and is_private:  # a name that cannot be placed must not make a secret public
            named = [name for name in item.content.secret_to if name.casefold() not in EVERYONE]
        knowers = named or [*hiders, *(name for content in same for name in plan.knowers_of(content))]
        # A sole narrator is told what is hidden from an outsider, so it must also learn what that has replaced.
        has_sole_narrator = plan.inputs.has_a_narrator and not plan.inputs.stores.is_group
        is_narrated = has_sole_narrator and any(content.is_hidden_from_an_outsider for content in same)
        secrets = [content for content in same if content.knowers or _keeps_out(content)]
        if not knowers and not is_narrated and (is_private or not plan.inputs.asks_for_secrets):
            replaced = [old.content for old, _ in plan.within_reach(item.content.replaces) if old.content.secret_to]
            knowers, secrets = [name for old in replaced for name in old.secret_to], [*secrets, *replaced]
        if (
            not knowers
            and (unaware := {c.subject for c in same if c.type == "unaware"})
            and self._is_a_speaker(unaware)
        ):
            knowers = [name for name in self._everyone if name not in outsiders] or ["nobody"]
        if not knowers:
            return []
        heard = [name for name in self._heard(text, read, is_unsure=len(named) < 2) if name not in outsiders]
        told = [name for telling in self.tellings if self._spells_out(telling, text) for name in telling.hearers]
        if not named and (confessed_to := self._told_all_of(secrets, read)):
            told += confessed_to
            is_private = passage.seems_private(read) and set(confessed_to) <= set(self._everyone)
        names = list(dict.fromkeys([*knowers, *heard, *told]))
        # What a whole group keeps to itself stays a secret, since another member may join.
        is_open = self._is_everyone(names) and not (is_private and plan.inputs.stores.is_group)
        return [] if is_open else [plan.told_apart(name, read) for name in names]

    @cached_property
    def tellings(self) -> list[Telling]:
        """What the reply says that people learn, in its list for that or as their knowledge."""
        plan, found = self.plan, []
        for item in plan.extracted.of(TOLD.name):
            is_public = any(name.casefold() in EVERYONE[:5] for name in item.content.secret_to)
            hearers = self._everyone if is_public else plan.knowers_of(item.content)
            for fact, _ in plan.notes.named_by([item.note]):
                found.append(Telling(fact.content.text, hearers, plan.evidence(item, fact.text), frozenset({fact.id})))
        for item in plan.extracted.of(KNOWLEDGE.name):
            if item.content.type == "knows":
                named = frozenset(note.fact.id for note in plan.notes.named_by(item.content.replaces))
                hearer, text = plan.proper_name(item.content.subject), item.content.text
                found.append(Telling(text, [hearer], plan.evidence(item, text), named))
        return found

    def plan_tellings(self, more: Sequence[Telling]) -> None:
        """Widen the audience of each secret that is told, and end the hiding and the hearers' false beliefs."""
        for telling in (*self.tellings, *more):
            held = list(self._held_before(telling))
            told = [each for each in held if each.id in telling.notes or self._spells_out(telling, each.content.text)]
            knew = {name for each in told for name in each.content.knowers}
            knew |= {each.content.subject for each in told if each.content.type == "knows" and each.is_stored}
            new = [name for name in telling.hearers if name not in knew]
            for each in told:
                content = each.content
                if content.secret_to and set(telling.hearers) - set(content.secret_to):
                    self._reveal(each, telling)
                elif content.type == "hiding" and (content.target in telling.hearers if content.target else new):
                    self._end(each, telling.read)
            if (
                new
                and any(each.content.type == "hiding" for each in told)
                and not any(e.content.secret_to for e in told)
            ):
                self._note_as_known(telling, new)
            for each in held:
                is_theirs = each.content.type in _NOT_IN_THE_KNOW and each.content.subject in telling.hearers
                share = _SHARE_OF_A_SECRET if any(each.content.knowers for each in told) else _SHARE_OF_OTHER_NEWS
                if is_theirs and (
                    each.id in telling.notes or self._is_same_matter(telling.text, each.content.text, share)
                ):
                    self._end(each, telling.read)

    def _told_all_of(self, secrets: Sequence[Content], read: MessageHashes) -> list[str]:
        """Those who are told each of the secrets in these messages. A confession repeats its secret, and is not one."""
        here = [telling for telling in self.tellings if not telling.read.keys().isdisjoint(read)]
        hearers = [
            [name for telling in here if self._spells_out(telling, secret.text) for name in telling.hearers]
            for secret in secrets
        ]
        return [name for names in hearers[:1] for name in names if all(name in each for each in hearers)]

    def _reveal(self, secret: "_Held", telling: Telling) -> None:
        if secret.marked_at < max(telling.read):
            # Telling the last member of a group does not tell one who joins later.
            counted = (
                telling.hearers if self.plan.inputs.stores.is_group else [*secret.content.secret_to, *telling.hearers]
            )
            patch = {"secret_to": [] if self._is_everyone(counted) else telling.hearers}
            self.plan.write(Verb.REVEAL, secret.tier, secret.owner, secret.id, patch, telling.read)
            self.plan.counts["told"] += 1

    def _end(self, held: "_Held", read: MessageHashes) -> None:
        writes = self.plan.writes
        if not any(
            held.id in w.patch.get("replaces", ()) or (w.fact == held.id and "ended" in w.patch) for w in writes
        ):
            self.plan.write(Verb.AMEND, held.tier, held.owner, held.id, {"ended": True}, read)
            self.plan.counts["ended"] += 1

    def _note_as_known(self, telling: Telling, hearers: list[str]) -> None:
        """A secret that was recorded only as hidden needs a note of its own for each hearer."""
        noted = {
            w.patch.get("subject")
            for w in self.plan.writes
            if w.patch.get("type") == "knows" and w.patch["text"] == telling.text
        }
        for name in hearers:
            if name not in noted:
                content = Content(subject=name, type="knows", text=telling.text)
                self.plan.tell(KNOWLEDGE, self.plan.inputs.stores.owner_of(KNOWLEDGE, content), content, telling.read)

    def _held_before(self, telling: Telling) -> Iterator["_Held"]:
        """Yield the earlier secrets and perspectives that the telling may touch, and those of this reply."""
        inputs, index, read = self.plan.inputs, self.plan.inputs.indexes.statements_then, telling.read
        touched = inputs.overlapping(index, telling.text)
        touched |= inputs.overlapping(index, f"{telling.text} {' '.join(telling.hearers)}")
        named = filter(None, map(inputs.known_then.find, telling.notes))
        touched[[index.row_of(fact) for fact in named if fact.tier in SENTENCES]] = True
        for _, fact in index.by_tier(touched & index.of_tiers(SENTENCES) & index.flagged("current")):
            if (fact.content.secret_to or fact.tier is KNOWLEDGE) and not inputs.has_the_users_word(fact):
                marks = (each.patch.get("extra", {}) for each in fact.evidence if each.chat_id == inputs.known.chat_id)
                marked_at = max((mark.get(MARKED_AT, -1) for mark in marks), default=-1)
                yield _Held(fact.id, fact.tier, fact.owner, fact.content, marked_at)
        for write in list(self.plan.writes):
            is_sentence = write.verb is Verb.TELL and TIERS[write.tier] in SENTENCES
            if is_sentence and write.read and max(write.read) < max(read):
                yield _Held(write.fact, TIERS[write.tier], write.owner, Content(**write.patch), is_stored=False)

    def _heard(self, text: str, read: MessageHashes, *, is_unsure: bool) -> Iterator[str]:
        """Yield who said the text aloud, and who was there to hear it, unless the model has named the hearers."""
        for said, answer in self.plan.inputs.passage.said_aloud(text, read):
            for message in (said, answer) if is_unsure else (said,):
                if message and (message.is_user or not self.plan.inputs.roles):  # the Narrator speaks for any role
                    yield self._name_of(message)

    def _name_of(self, message: Message) -> str:
        member = self.plan.inputs.stores.named(avatar_of(message) or message.speaker)
        return member.name if member else message.speaker

    @cached_property
    def _marks_everything(self) -> bool:
        """Whether the model has called every item a secret, as a small one does. Its marks then need other evidence."""
        items = [item for item in self.plan.extracted.found if item.part in TIERS and "secret" in _fields_of(item)]
        return len(items) >= _TOO_MANY_SECRETS and all(item.content.secret_to for item in items)

    @cached_property
    def _everyone(self) -> list[str]:
        return [*self.plan.inputs.speakers, *sorted(self.plan.inputs.players)[:1]]

    def _is_everyone(self, names: list[str]) -> bool:
        inputs = self.plan.inputs
        return set(inputs.speakers) <= set(names) and (not inputs.players or not inputs.players.isdisjoint(names))

    def _is_a_speaker(self, names: set[str]) -> bool:
        return any(self.plan.proper_name(name) in self.plan.inputs.speakers for name in names)

    def _gives_away(self, text: str, secret: Content, score: float) -> bool:
        """However alike they are, "Joss fell" does not give away who pushed him."""
        inputs = self.plan.inputs
        language = inputs.known.language
        gist, said = Gist.of(secret.text, inputs.cast_terms, language, secret.subject), term_set(text, language)
        return gist.is_in(said) or (score >= SAYS_THE_SAME and gist.about <= said)

    def _spells_out(self, telling: Telling, text: str) -> bool:
        inputs = self.plan.inputs
        return spells_out(f"{telling.text} {' '.join(telling.hearers)}", text, inputs.cast_terms, inputs.known.language)

    def _is_same_matter(self, one: str, other: str, share: float) -> bool:
        inputs = self.plan.inputs
        ours, theirs = (term_set(text, inputs.known.language) - inputs.cast_terms for text in (one, other))
        return bool(shared := len(ours & theirs)) and shared >= share * min(len(ours), len(theirs))


@dataclass(frozen=True)
class _Held:
    id: str
    tier: Tier
    owner: str
    content: Content
    marked_at: int = -1
    """The chat's newest message when the user last set the audience. Only a later message can widen it."""
    is_stored: bool = True


def _keeps_out(content: Content) -> bool:
    return content.type == "unaware" or (content.type == "hiding" and bool(content.target))


def _fields_of(item: ExtractedItem) -> Sequence[str]:
    part = TIERS[item.part].part
    return list(part.fields) if part else ()


def mark_outsiders(plan: WritePlan) -> None:
    """Mark what is hidden from someone outside the cast. Hiding a ledger from the watch keeps it from no friend."""
    inputs, found = plan.inputs, plan.extracted.found
    introduced = {item.content.subject.casefold() for item in plan.extracted.of(ENTITIES.name)}
    for at, item in enumerate(found):
        if item.content.type == "hiding" and item.content.target and not inputs.roles:
            name = plan.proper_name(item.content.target)
            is_known = inputs.registry.find(name) or name.casefold() in introduced
            is_in_the_cast = plan.member_called(name) or name in inputs.players
            read, passage = plan.evidence(item), inputs.passage
            is_unseen = passage.tells_of_a_thought(read) or (
                passage.tells_of_being_alone(read) and not inputs.has_a_narrator
            )
            if is_known and not (is_in_the_cast or is_unseen):
                found[at] = replace(item, content=item.content.model_copy(update={"extra": {OUTSIDER: name}}))
