"""The prompts of one extraction. Each begins with the transcript, so that a server's prompt cache serves them all."""

from dataclasses import dataclass, replace

from lorewright import resources
from lorewright.living.extraction.notes import ExtractionInput
from lorewright.living.extraction.reply import CONFIRMS, MERGES, ReplyFormat
from lorewright.living.tiers import EXTRACTED
from lorewright.living.tiers.arcs import ARCS, RESOLVED
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.reply_items import ReplyPart
from lorewright.living.tiers.scenes import DIVIDED_BY_MODEL, SCENES
from lorewright.text.sections import assemble, section
from lorewright.text.strings import fill


@dataclass(frozen=True)
class ExtractionPrompt:
    step: str
    prompt: str
    form: ReplyFormat


def questions(briefing: ExtractionInput, language_rule: str) -> list[ExtractionPrompt]:
    """One for all tiers, or in split mode one for each."""
    if briefing.living.split:
        return [
            _question(tier.name, frozenset({tier}), briefing, language_rule)
            for tier in EXTRACTED
            if tier in briefing.tiers
        ]
    return [_question("extract", briefing.tiers, briefing, language_rule)]


def _question(step: str, tiers: frozenset[Tier], briefing: ExtractionInput, language_rule: str) -> ExtractionPrompt:
    passage, notes = briefing.passage, briefing.notes(tiers)
    by_model = briefing.living.scene_breaks == "model"
    form = ReplyFormat(_parts(briefing, tiers), len(passage.messages), briefing.stores.is_group)
    instructions = _instructions(form, briefing, tiers)
    prompt = assemble(
        section("just_before", passage.lead_in),
        section("passage", passage.transcript(() if by_model else passage.breaks)),
        notes,
        instructions,
        language_rule,
    )
    return ExtractionPrompt(step, prompt, replace(form, instructions=instructions))


def _parts(briefing: ExtractionInput, tiers: frozenset[Tier]) -> list[ReplyPart]:
    """The lists to ask for. A list that could only come back empty is left out."""
    by_model = briefing.living.scene_breaks == "model"
    parts = [DIVIDED_BY_MODEL if tier is SCENES and by_model else tier.part for tier in tiers]
    parts += [
        CONFIRMS if any(note[0].tier in tiers for note in briefing.related) else None,
        MERGES if any(group[0][0].tier in tiers for group in briefing.overlaps) else None,
        RESOLVED if ARCS in tiers and briefing.open_arcs else None,
    ]
    return sorted(filter(None, parts), key=lambda part: part.order)


def _instructions(form: ReplyFormat, briefing: ExtractionInput, tiers: frozenset[Tier]) -> str:
    present = {"characters": ", ".join(member.name for member in briefing.present) or "the main character"}
    lists = "\n".join(f'- "{part.name}": {fill(part.instruction, present)}' for part in form.parts)
    has_secrets = form.in_group and any(tier.may_be_secret for tier in tiers)
    everyone = {"characters": ", ".join(member.name for member in briefing.stores.members)}
    secrets = fill(resources.prompt("extract/secrets"), everyone) if has_secrets else ""
    return assemble(f"{resources.prompt('extract/rules')}\n{lists}", secrets)
