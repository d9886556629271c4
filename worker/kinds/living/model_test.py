"""Three fixed stories go through the real extraction prompt and reader, and are scored. No story is read or written.

The stories are in English, and take three calls, or five with `split`. Full marks need 5 of 8 facts, 4 of 7 details and
3 of 5 threads in `investigation`, all five kinds of knowledge in `secrets`, and 5 of 6 observations in `state`. A
wrong, repeated or dropped item costs 0.15, and a tier passes at 0.6. The result is `{passed, score, tiers}`, and each
tier has `expected`, `found`, `missed`, `faults`, `items` and `raw`. Findings are recognised by keywords, so read the
items before you reject a model.
"""

from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from lorewright import resources
from lorewright.chats.messages import Message
from lorewright.jsontext import JsonObject
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.extraction.inputs import ExtractionInput
from lorewright.living.extraction.notes import Notes
from lorewright.living.extraction.passage import Passage
from lorewright.living.extraction.reply import ExtractedItems, ReplyFormat
from lorewright.living.extraction.scenarios import PLAYED_BY_THE_MODEL, SCENARIOS, Scenario, Score
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import EXTRACTED
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Params, Preflight, Request
from worker.kinds.living.base import LivingKind, living_settings
from worker.kinds.living.extract_prompts import ExtractionPrompt, extraction_prompts


class ModelTestParams(Params):
    split: bool | None = None
    """Make one call for each tier. If omitted, the settings decide."""


class Scored(ChangeSet):
    tiers: list[Score]

    def apply(self, commit: Commit[ModelTestParams]) -> JsonObject:
        return self.model_dump(mode="json", include={"tiers"}) | {
            "passed": all(tier.passed for tier in self.tiers),
            "score": round(fmean(tier.score for tier in self.tiers), 2),
        }


@dataclass
class _TestAnswer:
    raw: str
    extracted: ExtractedItems = field(default_factory=lambda: ExtractedItems([], []))
    unusable: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, reply_format: ReplyFormat, reply: Reply) -> "_TestAnswer":
        """Parse a reply. An unusable one is a test result, and is not retried."""
        try:
            return cls(reply.text, reply_format.read(reply))
        except ModelFailure as failure:
            return cls(reply.text, unusable=[failure.problem.message])

    def score(self, case: Scenario) -> Score:
        part = case.tier.name
        dropped = [f"Dropped {each.text!r}: {each.reason}" for each in self.extracted.dropped if each.tier == part]
        return case.score([each.content for each in self.extracted.of(part)], self.unusable + dropped, self.raw)


def _passage(scenario: str) -> Passage:
    turns = [line.split(": ", 1) for line in resources.prompt(f"model_test/{scenario}").splitlines()]
    player = turns[0][0]
    lines = [{"name": name, "mes": text, "is_user": name == player} for name, text in turns]
    return Passage([Message(line, at, at) for at, line in enumerate(lines)], [])


def _prompt_for(request: Request[ModelTestParams], case: Scenario) -> tuple[str, ExtractionPrompt]:
    """Return the step name and the prompt. Scenarios that share a call share the name. Scoring needs English."""
    living, name = living_settings(request).living, PLAYED_BY_THE_MODEL[case.scenario]
    split = living.split if request.params.split is None else request.params.split
    inputs = ExtractionInput(
        passage := _passage(case.scenario),
        frozenset({case.tier} if split else EXTRACTED),
        ChatMemory(request.chat.id),
        Stores((Store(name, name),), name),
        living.model_copy(update={"split": split}),
        None,
        f"The player writes {passage.player}.",
    )
    [call] = extraction_prompts(Notes(inputs), resources.prompt("parts/same_language"))
    return f"{case.scenario}: {call.step}", call


class ModelTestKind(LivingKind[ModelTestParams]):
    name = "model_test"
    label = "Model test"
    undoable = False
    params = ModelTestParams
    changes = Scored

    def reuse(self, request: Request[ModelTestParams]) -> Reuse:
        return Reuse.NONE

    def preflight(self, request: Request[ModelTestParams], report: Preflight) -> None:
        for step, call in dict(_prompt_for(request, case) for case in SCENARIOS).items():
            report.count_call(request, estimate_tokens(call.prompt), step)

    def run(self, attempt: Attempt[ModelTestParams]) -> Scored:
        with attempt.read() as request:
            prompts = [_prompt_for(request, case) for case in SCENARIOS]
        answers = {
            step: attempt.ask(step, call.prompt, partial(_TestAnswer.read, call.reply_format), call.reply_format.schema)
            for step, call in dict(prompts).items()
        }
        return Scored(tiers=[answers[step].score(case) for case, (step, _) in zip(SCENARIOS, prompts, strict=True)])


KIND = ModelTestKind()
