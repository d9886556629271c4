"""The prompts of one extraction. Each begins with the transcript, so that a server's prompt cache serves them all."""

from dataclasses import dataclass, replace

from lorewright import resources
from lorewright.living.extraction.items import Part, parts_for
from lorewright.living.extraction.notes import ExtractionInput
from lorewright.living.extraction.reply import ReplyFormat
from lorewright.living.tiers import EXTRACTED, STATE_FIELDS, Tier
from lorewright.text.sections import assemble, section
from lorewright.text.strings import fill

_MAY_BE_SECRET = {Tier.LONG_TERM, Tier.SESSION, Tier.ARCS, Tier.SCENES, Tier.STATE}


@dataclass(frozen=True)
class ExtractionPrompt:
    step: str
    prompt: str
    form: ReplyFormat


def questions(briefing: ExtractionInput, language_rule: str) -> list[ExtractionPrompt]:
    """One for all tiers, or in split mode one for each."""
    if briefing.living.split:
        return [
            _question(tier, frozenset({tier}), briefing, language_rule) for tier in EXTRACTED if tier in briefing.tiers
        ]
    return [_question("extract", briefing.tiers, briefing, language_rule)]


def _question(step: str, tiers: frozenset[Tier], briefing: ExtractionInput, language_rule: str) -> ExtractionPrompt:
    passage, notes = briefing.passage, briefing.notes(tiers)
    by_model = briefing.living.scene_breaks == "model"
    parts = parts_for(
        tiers,
        confirming=any(note[0].tier in tiers for note in briefing.related),
        merging=any(group[0][0].tier in tiers for group in briefing.overlaps),
        resolving=Tier.ARCS in tiers and bool(briefing.open_arcs),
    )
    form = ReplyFormat(parts, len(passage.messages), briefing.stores.is_group, by_model)
    instructions = _instructions(form, briefing, tiers)
    prompt = assemble(
        section("just_before", passage.lead_in),
        section("passage", passage.transcript(() if by_model else passage.breaks)),
        notes,
        instructions,
        language_rule,
    )
    return ExtractionPrompt(step, prompt, replace(form, instructions=instructions))


def _instructions(form: ReplyFormat, briefing: ExtractionInput, tiers: frozenset[Tier]) -> str:
    values = {
        "characters": ", ".join(member.name for member in briefing.present) or "the main character",
        "fields": "; ".join(f"{type_}: {', '.join(names)}" for type_, names in STATE_FIELDS.items()),
    }
    names = ["scenes_by_model" if part is Part.SCENES and form.model_divides_scenes else part for part in form.parts]
    lists = "\n".join(f"- {fill(resources.prompt(f'extract/{name}'), values)}" for name in names)
    everyone = {"characters": ", ".join(member.name for member in briefing.stores.members)}
    secrets = fill(resources.prompt("extract/secrets"), everyone) if form.in_group and tiers & _MAY_BE_SECRET else ""
    return assemble(f"{resources.prompt('extract/rules')}\n{lists}", secrets)
