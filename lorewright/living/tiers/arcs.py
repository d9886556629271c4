"""Open threads, which Smart Memory and the API call arcs: promises, goals and mysteries."""

from lorewright.living.tiers.base import PromptBlock, Shape, Tier
from lorewright.living.tiers.reply_items import (
    INTEGER,
    LABEL,
    LABELS,
    MESSAGES,
    PARAGRAPH,
    PARAGRAPH_LENGTH,
    SECRECY,
    SENTENCE,
    ReplyPart,
)

RESOLVED = ReplyPart(
    name="resolved_arcs",
    order=70,
    instruction="open threads that the passage settles. {note, outcome: how it began and ended, messages}",
    fields={"note": LABEL, "outcome": PARAGRAPH, "messages": MESSAGES},
    parse=lambda item: item.parsed(note=item.label(), text=item.text("outcome", longest=PARAGRAPH_LENGTH)),
)

ARCS = Tier(
    name="arcs",
    label="Open threads",
    noun="thread",
    about="Promises, goals and mysteries. A pinned thread goes on in the story's next chat.",
    hue=305,
    shape=Shape.SENTENCES,
    cap=10,
    part=ReplyPart(
        name="arcs",
        order=60,
        instruction=(
            "promises, goals and mysteries left open. {text, importance: 1 (an errand) to 3 (the main plot),"
            " replaces, messages}"
        ),
        fields={
            "text": SENTENCE,
            "importance": INTEGER,
            "replaces": LABELS,
            **SECRECY,
            "messages": MESSAGES,
        },
        parse=lambda item: item.parsed(
            text=item.text(),
            importance=item.importance(),
            entities=item.names("entities"),
            replaces=item.labels("replaces"),
            secret_to=item.knowers(),
        ),
    ),
    may_be_secret=True,
    mentions_entities=True,
    block=PromptBlock(
        template="Threads that are still open:\n{{text}}",
        budget=700,
        order=80,
        priority=50,
        recallable=True,
    ),
)
