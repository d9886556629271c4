"""A few sentences for someone who comes back to the story. They are shown, and never sent to the role-play model.

It reads the summary, recent scenes, open threads and last messages, without spoilers. The result is `{text, reused}`.
"""

from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject, digest
from lorewright.lazy import cached_property
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.summary import SUMMARY
from lorewright.llm.prose.check import ACCOUNT
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.jobs import last_completed
from lorewright.queue.reuse import Reuse
from lorewright.text.sections import assemble, section
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Params, Preflight, Request
from worker.kinds.drafts import DraftedText
from worker.kinds.living import scene_memories
from worker.kinds.living.base import (
    LivingJobContext,
    LivingKind,
    TextLength,
    fitting,
    instructions,
    listed,
    living_settings,
    read_prose,
    transcript,
)

_LONGEST_PROMPT = 6000
_MOST_MEMORIES = 4
_ENOUGH_TO_TELL_A_CHANGE = 3000


class RecapParams(Params):
    fresh: bool = False
    """Ask again even though the story is unchanged."""


class RecapPlan(LivingJobContext[RecapParams]):
    @cached_property
    def story(self) -> str:
        """A fingerprint of the story. Facts are left out of it, since they go on arriving after the last message."""
        request, summary = self.request, self.text_of(SUMMARY)
        hashes = [message.hash for message in self.recent(_ENOUGH_TO_TELL_A_CHANGE)]
        options = request.settings.language, living_settings(request).narration.recap.length
        return digest(hashes, request.chat.message_count, bool(summary and summary.stale), options)

    @cached_property
    def saved_text(self) -> str | None:
        job = last_completed(self.request.tx, self.request.chat, RecapKind.name)
        result = (job and not self.request.params.fresh and job.result) or {}
        return result["text"] if result and result["story"] == self.story else None

    @cached_property
    def length(self) -> TextLength:
        return TextLength.of(self.request, living_settings(self.request).narration.recap.length)

    @property
    def prompt(self) -> str:
        """The recap's prompt. It has only what the player may see: no character's knowledge and no secrets."""
        room, summary = self.room_for(_LONGEST_PROMPT, self.length.reply), self.text_of(SUMMARY)
        scenes, arcs = (
            fitting((fact for fact in reversed(self.known.active(tier)) if not fact.is_spoiler), room // 10)[::-1]
            for tier in (SCENES, ARCS)
        )
        earlier = summary.text if summary and not summary.stale and estimate_tokens(summary.text) < room * 0.4 else ""
        return assemble(
            instructions("recap", self.length),
            section("summary", earlier),
            section("recent_scenes", self._scene_memories(room // 5) or listed(scenes)),
            section("open_threads", listed(arcs)),
            section("scene", transcript(self.recent(room // 3))),
            self.request.language_rule,
        )

    def _scene_memories(self, tokens: int) -> str:
        """With `remember` on, the latest scene memories that fit, since no scenes are extracted."""
        request, kept = self.request, list[str]()
        count = _MOST_MEMORIES if request.settings.remember else 0
        for text in reversed(scene_memories.latest_texts(request.tx, request.chat, count)):
            if (tokens := tokens - estimate_tokens(text)) < 0:
                break
            kept.append(f"- {' '.join(text.split())}")
        return "\n".join(reversed(kept))


class Recapped(DraftedText):
    story: str
    reused: bool = False

    def apply(self, commit: Commit[RecapParams]) -> JsonObject:
        return self.model_dump(include={"text", "story", "reused"})


class RecapKind(LivingKind[RecapParams]):
    name = "recap"
    label = "Recap"
    undoable = False
    params = RecapParams
    changes = Recapped
    asks_once = True

    def reuse(self, request: Request[RecapParams]) -> Reuse:
        return Reuse.NONE if request.params.fresh else Reuse.ANY

    def preflight(self, request: Request[RecapParams], report: Preflight) -> None:
        plan = RecapPlan(request)
        if not plan.recent(0):
            raise Invalid("chat_empty", "The chat has no story to recap.")
        if plan.saved_text is None:
            report.count_call(request, estimate_tokens(plan.prompt), "the recap", plan.length.reply)

    def run(self, attempt: Attempt[RecapParams]) -> Recapped:
        with attempt.read() as request:
            plan = RecapPlan(request)
            if plan.saved_text:
                return Recapped(text=plan.saved_text, story=plan.story, reused=True)
            story, prompt, room = plan.story, plan.prompt, plan.length.reply
        return Recapped(text=attempt.ask("recap", prompt, read_prose, room=room, check=ACCOUNT), story=story)


KIND = RecapKind()
