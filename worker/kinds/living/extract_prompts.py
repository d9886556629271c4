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
from lorewright.living.tiers.state import STATE
from lorewright.text.sections import assemble, section
from lorewright.text.strings import fill


@dataclass(frozen=True)
class ExtractionPrompt:
    step: str
    prompt: str
    reply_format: ReplyFormat


def extraction_prompts(inputs: ExtractionInput, language_rule: str) -> list[ExtractionPrompt]:
    """Return one prompt for all tiers, or in split mode one for each tier."""
    if inputs.living.split:
        return [
            _prompt_for(tier.name, frozenset({tier}), inputs, language_rule)
            for tier in EXTRACTED
            if tier in inputs.tiers
        ]
    return [_prompt_for("extract", inputs.tiers, inputs, language_rule)]


def _prompt_for(step: str, tiers: frozenset[Tier], inputs: ExtractionInput, language_rule: str) -> ExtractionPrompt:
    passage, notes = inputs.passage, inputs.notes(tiers)
    by_model = inputs.living.scene_breaks == "model"
    reply_format = ReplyFormat(_parts(inputs, tiers), len(passage.messages), inputs.stores.is_group)
    instructions = _instructions(reply_format, inputs, tiers)
    panel = passage.newest_panel if STATE in tiers else ""
    prompt = assemble(
        section("just_before", passage.lead_in),
        section("passage", passage.transcript(() if by_model else passage.breaks)),
        section("status_panel", panel),
        notes,
        instructions,
        resources.prompt("extract/panel") if panel else "",
        language_rule,
    )
    return ExtractionPrompt(step, prompt, replace(reply_format, instructions=instructions))


def _parts(inputs: ExtractionInput, tiers: frozenset[Tier]) -> list[ReplyPart]:
    """The lists to ask for. A list that could only come back empty is left out."""
    by_model = inputs.living.scene_breaks == "model"
    parts = [DIVIDED_BY_MODEL if tier is SCENES and by_model else tier.part for tier in tiers]
    parts += [
        CONFIRMS if any(note[0].tier in tiers for note in inputs.related) else None,
        MERGES if any(group[0][0].tier in tiers for group in inputs.overlaps) else None,
        RESOLVED if ARCS in tiers and inputs.open_arcs else None,
    ]
    return sorted(filter(None, parts), key=lambda part: part.order)


def _instructions(reply_format: ReplyFormat, inputs: ExtractionInput, tiers: frozenset[Tier]) -> str:
    present = {"characters": ", ".join(member.name for member in inputs.present) or "the main character"}
    lists = "\n".join(f'- "{part.name}": {fill(part.instruction, present)}' for part in reply_format.parts)
    has_secrets = reply_format.in_group and any(tier.may_be_secret for tier in tiers)
    everyone = {"characters": ", ".join(member.name for member in inputs.stores.members)}
    secrets = fill(resources.prompt("extract/secrets"), everyone) if has_secrets else ""
    values = {"player": inputs.passage.player or "the user", "most": str(reply_format.most_items)}
    return assemble(f"{fill(resources.prompt('extract/rules'), values)}\n{lists}", secrets)
