"""Three fixed stories go through the real extraction prompt and reader, and are scored. No story is read or written."""

from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from lorewright import resources
from lorewright.chats.messages import Message
from lorewright.jsontext import JsonObject
from lorewright.living.chat_memory import ChatMemory
from lorewright.living.extraction.notes import ExtractionInput
from lorewright.living.extraction.passage import Passage
from lorewright.living.extraction.reply import ExtractedItems, ReplyFormat
from lorewright.living.extraction.scenarios import PLAYED_BY_THE_MODEL, SCENARIOS, Scenario, Score
from lorewright.living.stores import Store, Stores
from lorewright.living.tiers import EXTRACTED
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.tokens import estimate_tokens
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Params, Preflight, Request
from worker.kinds.living.base import LivingKind, living_settings
from worker.kinds.living.extract_prompts import ExtractionPrompt, questions


class ModelTestParams(Params):
    split: bool | None = None
    """One call for each tier. Left out: as the settings say."""


class Scored(ChangeSet):
    tiers: list[Score]

    def apply(self, commit: Commit[ModelTestParams]) -> JsonObject:
        return self.model_dump(mode="json", include={"tiers"}) | {
            "passed": all(tier.passed for tier in self.tiers),
            "score": round(fmean(tier.score for tier in self.tiers), 2),
        }


@dataclass
class _Answer:
    raw: str
    findings: ExtractedItems = field(default_factory=lambda: ExtractedItems([], []))
    unusable: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, form: ReplyFormat, reply: Reply) -> "_Answer":
        """An unusable reply is a result here, and no reason to ask again."""
        try:
            return cls(reply.text, form.read(reply))
        except ModelFailure as failure:
            return cls(reply.text, unusable=[failure.problem.message])

    def score(self, trial: Scenario) -> Score:
        part = trial.tier.name
        dropped = [f"Dropped {each.text!r}: {each.reason}" for each in self.findings.dropped if each.tier == part]
        return trial.score([each.content for each in self.findings.of(part)], self.unusable + dropped, self.raw)


def _passage(scenario: str) -> Passage:
    turns = [line.split(": ", 1) for line in resources.prompt(f"model_test/{scenario}").splitlines()]
    player = turns[0][0]
    lines = [{"name": name, "mes": text, "is_user": name == player} for name, text in turns]
    return Passage([Message(line, at, at) for at, line in enumerate(lines)], [])


def _question(request: Request[ModelTestParams], trial: Scenario) -> tuple[str, ExtractionPrompt]:
    """With its step's name, which the trials that share a call have in common. The scoring reads only English."""
    living, name = living_settings(request).living, PLAYED_BY_THE_MODEL[trial.scenario]
    split = living.split if request.params.split is None else request.params.split
    briefing = ExtractionInput(
        _passage(trial.scenario),
        frozenset({trial.tier} if split else EXTRACTED),
        ChatMemory(request.chat.id),
        Stores((Store(name, name),), name),
        living.model_copy(update={"split": split}),
        lambda left, right: [[0.0] * len(right) for _ in left],
    )
    [question] = questions(briefing, resources.prompt("parts/same_language"))
    return f"{trial.scenario}: {question.step}", question


class ModelTestKind(LivingKind[ModelTestParams]):
    name = "model_test"
    label = "Model test"
    params = ModelTestParams
    changes = Scored

    def preflight(self, request: Request[ModelTestParams], report: Preflight) -> None:
        for step, question in dict(_question(request, trial) for trial in SCENARIOS).items():
            report.count_call(request, estimate_tokens(question.prompt), step)

    def run(self, attempt: Attempt[ModelTestParams]) -> Scored:
        with attempt.read() as request:
            asked = [_question(request, trial) for trial in SCENARIOS]
        answers = {
            step: attempt.ask(step, question.prompt, partial(_Answer.read, question.form), question.form.schema)
            for step, question in dict(asked).items()
        }
        return Scored(tiers=[answers[step].score(trial) for trial, (step, _) in zip(SCENARIOS, asked, strict=True)])


KIND = ModelTestKind()
