"""The prompts of one extraction. What several calls share comes first, where a server's prompt cache can reuse it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lorewright import resources
from lorewright.living.extraction.notes import Notes
from lorewright.living.extraction.passage import Passage
from lorewright.living.extraction.reply import CONFIRMS, ENDED, MERGES, TOLD, ExtractedItems, ReplyFormat
from lorewright.living.tiers import EXTRACTED, TIERS
from lorewright.living.tiers.arcs import ARCS, RESOLVED
from lorewright.living.tiers.base import Shape, Tier
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.profiles import PROFILES
from lorewright.living.tiers.reply_items import ReplyPart
from lorewright.living.tiers.scenes import DIVIDED_BY_MODEL, SCENES
from lorewright.living.tiers.state import STATE
from lorewright.living.tiers.wishes import WISHES
from lorewright.text.sections import assemble, section
from lorewright.text.strings import fill

_NOT_IN_EVERY_CALL = (CONFIRMS, ENDED, TOLD, MERGES, RESOLVED, PROFILES.part, WISHES.part)


@dataclass(frozen=True)
class ExtractionPrompt:
    step: str
    prompt: str
    reply_format: ReplyFormat
    tiers: frozenset[Tier]


def extraction_prompts(notes: Notes, language_rule: str) -> list[ExtractionPrompt]:
    """Return one prompt for all tiers, or in split mode one for each tier."""
    inputs = notes.inputs
    calls = {"extract": inputs.asked_for}
    if inputs.living.split:
        alone = (tier for tier in EXTRACTED if tier in inputs.tiers)
        calls = {tier.name: frozenset(t for t in inputs.asked_for if tier in (t, t.read_with)) for tier in alone}
    return [
        _prompt(step, tiers, _parts(notes, tiers), notes, inputs.passage, language_rule)
        for step, tiers in calls.items()
    ]


def reading_on(
    step: str, call: ExtractionPrompt, so_far: ExtractedItems, full: Sequence[str], notes: Notes, language_rule: str
) -> ExtractionPrompt:
    """Ask again for the lists that were full, from the message at which the first of them stopped."""
    passage, reached = notes.inputs.passage, []
    for name in full:
        cited = [min(item.cited, default=-1) for item in so_far.of(name)]
        reached.append(cited[-1] if cited and cited == sorted(cited) else -1)
    found = (TIERS[i.part].wording(i.content) if i.part in TIERS else i.note for name in full for i in so_far.of(name))
    parts = [part for part in call.reply_format.parts if part.name in full]
    rest = passage.since(min(*reached, passage.messages[-1].position))
    closing = assemble(section("found_so_far", "\n".join(found)), resources.prompt("extract/read_on"), language_rule)
    return _prompt(step, call.tiers, parts, notes, rest, closing)


def _prompt(
    step: str, tiers: frozenset[Tier], parts: list[ReplyPart], notes: Notes, passage: Passage, closing: str
) -> ExtractionPrompt:
    inputs = notes.inputs
    reply_format = ReplyFormat(parts, len(inputs.passage.messages), inputs.asks_for_secrets)
    everyone = {"characters": ", ".join(inputs.speakers)}
    has_secrets = reply_format.with_secrets and any(tier.may_be_secret for tier in tiers)
    rules = assemble(
        f"{resources.prompt('extract/rules')}\n{_listed([p for p in parts if p not in _NOT_IN_EVERY_CALL], notes)}",
        fill(resources.prompt("extract/secrets"), everyone) if has_secrets else "",
        resources.prompt("extract/thoughts") if KNOWLEDGE in tiers and not has_secrets else "",
    )
    more_lists = _listed([part for part in parts if part in _NOT_IN_EVERY_CALL], notes)
    story = assemble(
        section("story_time", str(inputs.time) if inputs.known.clock.settings else ""),
        section("just_before", passage.lead_in),
        section("passage", passage.transcript(() if inputs.living.scene_breaks == "model" else passage.breaks)),
    )
    cast, panel = section("cast", inputs.introduction), passage.newest_panel if STATE in tiers else ""
    # The calls of split mode share their passage, and those of successive passages share their rules.
    shared = (cast, story, notes.text(tiers), rules) if inputs.living.split else (rules, cast, notes.text(tiers), story)
    prompt = assemble(
        *shared,
        section("status_panel", panel),
        more_lists and f"Also:\n{more_lists}",
        fill(resources.prompt("extract/reconcile"), {"name": notes.reconciled})
        if notes.reconciled and ENDED in parts
        else "",
        resources.prompt("extract/panel") if panel else "",
        fill(resources.prompt("extract/closing"), {"most": str(reply_format.most_items)}),
        closing,
    )
    return ExtractionPrompt(step, prompt, replace(reply_format, instructions=assemble(rules, more_lists)), tiers)


def _parts(notes: Notes, tiers: frozenset[Tier]) -> list[ReplyPart]:
    """The lists to ask for. A list that could only come back empty is left out."""
    by_model = notes.inputs.living.scene_breaks == "model"
    parts = [DIVIDED_BY_MODEL if tier is SCENES and by_model else tier.part for tier in tiers]
    shown = [fact for fact in notes.related if fact.tier in tiers and fact.tier.shape is Shape.SENTENCES]
    parts += [
        CONFIRMS if any(fact.tier is not ARCS for fact in shown) else None,
        ENDED if shown else None,
        TOLD if any(fact.content.knowers for fact in shown) else None,
        MERGES if any(pair[0].tier in tiers for pair in notes.overlaps) else None,
        RESOLVED if any(fact.tier is ARCS for fact in shown) else None,
    ]
    return sorted(filter(None, parts), key=lambda part: (part in _NOT_IN_EVERY_CALL, part.order))


def _listed(parts: Sequence[ReplyPart], notes: Notes) -> str:
    present = {"characters": ", ".join(member.name for member in notes.inputs.present) or "the main character"}
    return "\n".join(f'- "{part.name}": {fill(part.instruction, present)}' for part in parts)
