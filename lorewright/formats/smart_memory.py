"""What Smart Memory has stored: a chat's state in its header, and the characters' in SillyTavern's settings."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from string import capwords
from typing import Any

from lorewright.errors import Invalid, Problem
from lorewright.formats.items import choice, clamped, name_in
from lorewright.jsontext import JsonObject, as_index, digest, list_at, object_at
from lorewright.living.content import Content
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.canon import CANON
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.profiles import PROFILE_FIELDS, PROFILES
from lorewright.living.tiers.repair import REPAIR
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE
from lorewright.living.tiers.summary import SUMMARY
from lorewright.ranges import Span
from lorewright.text.strings import well_formed

_EXPIRIES = {name: name for name in ("scene", "session", "permanent")}
_STATE_FIELDS = {
    "outfit_disguise": "outfit",
    "active_goal": "goal",
    "objective": "goal",
    "carried_items": "carrying",
    "political_control": "control",
    "accessibility": "access",
    "hostility_level": "hostility",
}
_BOOKKEEPING = {"schema_version", "lastUpdated", "lastActive", "summaryEnd", "summaryUpdated", "freshStart"}
_MOST_WARNINGS = 50
_MOST_LINKS = 200


@dataclass(frozen=True)
class StoredItem:
    tier: Tier
    key: str
    """The key by which other records refer to this one in `replaces` and `contradicts`."""
    content: Content
    written_at: float | None = None
    sources: tuple[Span, ...] = ()
    pinned: bool = False
    withdrawn: bool = False
    """True if the memory that retired this record is not in the file."""


@dataclass
class SmartMemoryState:
    """The stored state of one chat or one character."""

    name: str
    records: list[StoredItem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    read_only: bool = False
    read_only_from: int | None = None

    def warn(self, code: str, message: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(Problem(code=code, message=f"Smart Memory's state for {self.name!r}: {message}"))
        elif len(self.warnings) == _MOST_WARNINGS:
            self.warnings.append(Problem(code=code, message=f"More of {self.name!r} is skipped than is listed."))


def stored_in(header: JsonObject | None) -> JsonObject:
    """The header's state without the time of the last visit, so that a branch's copy equals its parent's."""
    return {
        key: value for key, value in object_at(header, "chat_metadata", "smartMemory").items() if key != "lastActive"
    }


def read_chat_state(name: str, stored: JsonObject) -> SmartMemoryState:
    reader = _Reader(SmartMemoryState(name), stored)
    reader.memories(SESSION, "sessionMemories", "sessionEntities")
    reader.each("sceneHistory", lambda item: reader.add(SCENES, item, text=_text(item, "summary")))
    reader.each("storyArcs", lambda item: reader.arc(item, pinned=item.get("persistent") is True))
    reader.each("arcSummaries", reader.resolved_arc)
    reader.each("epistemic_knowledge", reader.knowledge)
    reader.each("profiles", reader.profile, keyed=True)
    reader.each("state_ledger", reader.state_card, keyed=True)
    told = as_index(stored.get("summaryEnd"))
    reader.prose(SUMMARY, "summary", (Span(0, told - 1),) if told else ())
    reader.prose(REPAIR, "pendingRepair")
    reader.state.read_only = stored.get("freshStart") is True
    reader.state.read_only_from = as_index(stored.get("readOnlyStartIndex"))
    return reader.finished()


def read_character_state(name: str, stored: Any) -> SmartMemoryState:
    reader = _Reader(SmartMemoryState(name), stored if isinstance(stored, dict) else {})
    if not isinstance(stored, dict):
        reader.state.warn("item_skipped", "it is not an object.")
    reader.memories(LONG_TERM, "memories", "entities")
    reader.each("persistent_arcs", lambda item: reader.arc(item, pinned=True))
    reader.each("epistemic_knowledge", reader.knowledge)
    reader.prose(CANON, "canon")
    return reader.finished()


@dataclass
class _Reader:
    state: SmartMemoryState
    stored: JsonObject
    _understood: set[str] = field(default_factory=set)
    _spellings: dict[str, str] = field(default_factory=dict)

    def finished(self) -> SmartMemoryState:
        unread = self.stored.keys() - self._understood - _BOOKKEEPING
        if others := sorted(well_formed(k)[:60] for k in unread if self.stored[k] and not k.startswith("readOnly")):
            self.state.warn("not_carried_over", f"these are not understood: {', '.join(others[:20])}.")
        return self.state

    def each(self, key: str, read: Callable[[JsonObject], None], *, keyed: bool = False) -> None:
        """Read each item of a collection. In a `keyed` one, each item gets its key as its `name`."""
        self._understood.add(key)
        found: Any = self.stored.get(key) or ({} if keyed else [])
        if not isinstance(found, dict if keyed else list):
            self.state.warn("item_skipped", f"{key} is skipped: it is not {'an object' if keyed else 'a list'}.")
            return
        for place, item in found.items() if isinstance(found, dict) else enumerate(found):
            try:
                if not isinstance(item, dict):
                    raise Invalid("bad_fact", "It is not an object.")
                read(item | {"name": place} if keyed else item)
            except Invalid as error:
                self.state.warn("item_skipped", f"{key}[{place!r:.60}] is skipped. {error.problem.message}")

    def add(self, tier: Tier, item: JsonObject, *, key: str = "", pinned: bool = False, **content: Any) -> None:
        told = tier.checked(content)
        at = item.get("ts")
        written_at = at / 1000 if isinstance(at, int | float) and 0 < at < 2**53 else None
        key = key or digest(tier.name, tier.wording(told))
        self._spellings.setdefault(told.subject.lower(), told.subject)
        self.state.records.append(StoredItem(tier, key, told, written_at, tuple(_sources(item)), pinned))

    def prose(self, tier: Tier, key: str, sources: tuple[Span, ...] = ()) -> None:
        self._understood.add(key)
        found = self.stored.get(key)
        if text := found.get("text") if isinstance(found, dict) else found:
            try:
                self.state.records.append(
                    StoredItem(tier, key, tier.checked({"text": well_formed(text)}), None, sources)
                )
            except Invalid as error:
                self.state.warn("item_skipped", f"{key} is skipped. {error.problem.message}")

    def memories(self, tier: Tier, key: str, registry: str) -> None:
        entities = [entity for entity in list_at(self.stored, registry) if isinstance(entity, dict)]
        names = {name_in(entity, "id"): name_in(entity, "name") for entity in entities}
        mentioned, replaced = defaultdict(list), defaultdict(list)
        for entity in entities:
            for id_ in _names(entity, "memory_ids"):
                mentioned[id_].append(name_in(entity, "name"))
        for memory in list_at(self.stored, key):
            if isinstance(memory, dict) and (successor := name_in(memory, "superseded_by")):
                replaced[successor].append(_key_of(memory))

        def read(item: JsonObject) -> None:
            id_, confidence = _key_of(item), item.get("confidence")
            about = [*(names.get(each, "") for each in _names(item, "entities")), *mentioned[id_][:_MOST_LINKS]]
            older = [*_names(item, "supersedes"), *replaced[id_][:_MOST_LINKS]]
            self.add(
                tier,
                item,
                key=id_,
                text=_text(item, "content"),
                type=_type(tier, item),
                importance=clamped(item.get("importance"), 1, 3, 2),
                expiry=choice(_EXPIRIES, item.get("expiration"), "session" if tier is SESSION else "permanent"),
                confidence=min(max(confidence, 0), 1) if isinstance(confidence, int | float) else 0.7,
                triggers=_names(item, "triggers"),
                entities=[name for name in dict.fromkeys(about) if name],
                replaces=[old for old in dict.fromkeys(older) if old != id_],
                contradicts=_names(item, "contradicts"),
            )

        self.each(registry, self.entity)
        self.each(key, read)
        retired = {id_ for ids in replaced.values() for id_ in ids}
        orphans = retired - {old for record in self.state.records for old in record.content.replaces}
        self.state.records = [replace(record, withdrawn=record.key in orphans) for record in self.state.records]

    def entity(self, item: JsonObject) -> None:
        name, aliases = name_in(item, "name"), _names(item, "aliases")
        self.add(ENTITIES, item, subject=name, type=_type(ENTITIES, item), aliases=aliases)

    def arc(self, item: JsonObject, *, pinned: bool) -> None:
        self.add(ARCS, item, pinned=pinned, text=_text(item, "content"), resolved=item.get("resolved") is True)

    def resolved_arc(self, item: JsonObject) -> None:
        outcome = _text(item, "summary")
        self.add(ARCS, item, text=_text(item, "arc") or outcome, resolved=True, resolution=outcome)

    def knowledge(self, item: JsonObject) -> None:
        """Read a knowledge item. An unknown tag is refused, since a guess could turn a false belief into knowledge."""
        fields: JsonObject = {
            "subject": name_in(item, "subject"),
            "target": name_in(item, "target"),
            "type": name_in(item, "type"),
        }
        self.add(KNOWLEDGE, item, key=name_in(item, "id"), text=_text(item, "content"), **fields)

    def profile(self, item: JsonObject) -> None:
        parts = {part: text for part in PROFILE_FIELDS if (text := _text(item, part))}
        self.add(PROFILES, {"ts": item.get("generated_at")}, subject=name_in(item, "name"), fields=parts)

    def state_card(self, item: JsonObject) -> None:
        """Read a state card. Its key is a lower-case name and a type; the entity registry may have the spelling."""
        name, _, type_ = name_in(item, "name").partition("|")
        told = {well_formed(key): text for key in item if key != "name" and (text := _text(item, key))}
        fields = {_STATE_FIELDS.get(key, key): text for key, text in told.items()}
        self.add(STATE, {}, subject=self._spellings.get(name, capwords(name)), type=type_, fields=fields)


def _text(item: JsonObject, key: str) -> str:
    return well_formed(item.get(key)).strip()


def _names(item: JsonObject, key: str) -> list[str]:
    return [name for value in list_at(item, key) if (name := well_formed(value).strip())]


def _type(tier: Tier, item: JsonObject) -> str:
    return type_ if (type_ := _text(item, "type")) in list(tier.types) else tier.default_type


def _key_of(memory: JsonObject) -> str:
    return name_in(memory, "id") or digest(_text(memory, "content"))


def _sources(item: JsonObject) -> Iterator[Span]:
    """Read an item's sources, each of which is a position or a pair of positions."""
    for source in list_at(item, "source_messages")[:100]:
        ends = [as_index(end) for end in (source[:2] if isinstance(source, list) else [source])]
        if positions := [end for end in ends if end is not None]:
            yield Span(min(positions), max(positions))
