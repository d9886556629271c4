"""The user's word is last: reading a message again must not bring back what they corrected, deleted or made secret."""

from collections.abc import Iterator, Sequence

from lorewright.living.extraction.write_plan import WritePlan
from lorewright.living.facts import Fact, Revision, Verb
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.reply_items import ExtractedItem

SAME_MATTER = 0.4
"""Lower than `SAME_TOPIC`, because a model words a fact differently each time that it reads the message."""
_RULINGS = {"text", "secret_to", "type", "subject", "target", "due_day", "ended"}


def without_overruled(plan: WritePlan, items: Sequence[ExtractedItem]) -> list[ExtractedItem]:
    """Drop, from each list, the item that best repeats an overruled statement and comes from the same message."""
    statements = list(_overruled_statements(plan))
    if not (statements and items):
        return list(items)
    sources = [plan.evidence(item, item.content.text) for item in items]
    scores = plan.inputs.compare([each.patch["text"] for each in statements], [item.content.text for item in items])
    dropped: set[int] = set()
    for statement, row in zip(statements, scores, strict=True):
        repeats = [
            at
            for at, score in enumerate(row)
            if score >= SAME_MATTER and not statement.read.keys().isdisjoint(sources[at])
        ]
        dropped.update({items[at].part: at for at in sorted(repeats, key=row.__getitem__)}.values())
    for at in sorted(dropped):
        plan.drop(items[at], "You have corrected, deleted or restricted this.")
    return [item for at, item in enumerate(items) if at not in dropped]


def _overruled_statements(plan: WritePlan) -> Iterator[Revision]:
    """Yield what a model said, from the passage's messages, of each fact that the user has overruled since."""
    known, passage = plan.inputs.known, plan.inputs.passage
    for each in known.by_source.reading(passage.read.keys()):
        fact = known.replayed.get(each.fact)
        is_a_statement = each.tier.shape is Shape.SENTENCES and each.job_id and "text" in each.patch
        if (
            fact
            and is_a_statement
            and (fact.id in plan.inputs.corrected_later or (fact.by_user and _is_overruled(fact)))
        ):
            yield each


def _is_overruled(fact: Fact) -> bool:
    if fact.status == "deleted":
        return not fact.is_cleared
    return any(
        each.job_id is None and each.verb is Verb.AMEND and _RULINGS & each.patch.keys() for each in fact.evidence
    )
