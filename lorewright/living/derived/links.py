"""Which facts replace or merge which, and who knows that."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from lorewright.living.derived.changes import story_order
from lorewright.living.facts import Fact
from lorewright.living.tiers.knowledge import KNOWLEDGE

Facts = Mapping[str, Fact]
_NOBODY = frozenset[str]()


@dataclass(frozen=True)
class Links:
    linked_from: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The ids of the facts that replace or merge a fact, by its id."""
    invalid: frozenset[str] = frozenset()
    """The merged facts that have lost one of their (older) parts."""
    successors: Mapping[str, list[Fact]] = field(default_factory=dict)
    """The valid facts among `linked_from`, in story order."""
    ended_for: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    """Who knows that a fact was replaced, by its id: their case-folded names, or `None` for all who knew it."""

    def updated(self, before: Facts, now: Facts, changed: Collection[str]) -> tuple["Links", set[str]]:
        """Return the new links, and the ids of the facts that may now have another status."""
        if not any(id_ in self.linked_from or _targets(before, id_) or _targets(now, id_) for id_ in changed):
            return self, set(changed)
        linked_from, successors = dict(self.linked_from), dict(self.successors)
        for id_ in changed:
            for old in _targets(before, id_):
                linked_from[old] -= {id_}
            for old in _targets(now, id_):
                linked_from[old] = linked_from.get(old, _NOBODY) | {id_}
        invalid = self._invalid(now, changed, linked_from)
        touched = {*changed, *(invalid ^ self.invalid)}
        for old in (olds := {old for id_ in touched for old in (*_targets(before, id_), *_targets(now, id_))}):
            successors[old] = sorted((now[id_] for id_ in linked_from[old] if id_ not in invalid), key=story_order)
            if not successors[old]:
                del successors[old]
        ended_for, touched = dict(self.ended_for), touched | olds
        pending = deque(sorted(touched, key=lambda id_: story_order(now[id_]) if id_ in now else (), reverse=True))
        while pending:
            was = ended_for.pop(id_ := pending.popleft(), ())
            if id_ in now and id_ not in invalid and id_ in successors:
                ended_for[id_] = _who_knows_of_the_end(now[id_], successors[id_], ended_for)
            if ended_for.get(id_, ()) != was:
                touched.add(id_)
                pending += _targets(now, id_)
        return Links(linked_from, invalid, successors, ended_for), touched

    def _invalid(self, now: Facts, changed: Iterable[str], linked_from: Mapping[str, frozenset[str]]) -> frozenset[str]:
        invalid = set(self.invalid)
        pending = deque(each for id_ in changed for each in (id_, *linked_from.get(id_, ())))
        while pending:
            merged = now.get(id_ := pending.popleft())
            has_lost_a_part = merged is not None and any(
                not part or part.status == "deleted" or (part.id in invalid and part.first.id < merged.first.id)
                for part in map(now.get, merged.content.merges)
            )
            if has_lost_a_part != (id_ in invalid):
                invalid ^= {id_}
                pending += linked_from.get(id_, ())
        return frozenset(invalid)


def _targets(facts: Facts, id_: str) -> tuple[str, ...]:
    return (*fact.content.replaces, *fact.content.merges) if (fact := facts.get(id_)) else ()


def _who_knows_of_the_end(
    old: Fact, successors: Iterable[Fact], ended_for: Mapping[str, frozenset[str] | None]
) -> frozenset[str] | None:
    """When a secret replaces an open fact, the others go on believing the open one."""
    each = [_told_of(new) for new in successors]
    each += [ended_for.get(new.id, _NOBODY) for new in successors if story_order(new) > story_order(old)]
    known_to = None if None in each else _NOBODY.union(*filter(None, each))
    knew = _folded([old.content.subject] if old.tier is KNOWLEDGE else old.content.secret_to)
    return None if known_to and knew and knew <= known_to else known_to


def _told_of(successor: Fact) -> frozenset[str] | None:
    """Who knows of the change that this fact records. `None` is everyone."""
    return None if successor.content.ended else _folded(successor.content.secret_to) or None


def _folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in names)
