"""A Side Prompt revises its tracker. Many unread messages are split among child jobs, which run in order.

A tracker has a checkpoint in each chat, which starts at message 0. With `start`, exactly that range is read in one
call, and an older range leaves the checkpoint alone. A child reads at most 200 messages. The model reads the prompt,
the cast, the tracker, previous memories, additional context, the scene, up to eight secrets to leave out, and the
response format. A blank reply never replaces a tracker. A memory that could not start a tracker warns with
`tracker_paused` or `tracker_postponed`.

Deleting or swiping messages of the last run, or half of an earlier run's, takes the tracker back to before that run as
a `rewound` revision. This stops at text that you typed or imported or that another chat added. Any other change marks
it stale. A memory that finds a secret removes it from the tracker as a `redacted` revision.
"""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from lorewright.books import books, entries
from lorewright.books.entry_fields import NonBlank, title_of, wording_of
from lorewright.books.entry_sources import Origin
from lorewright.books.lineage import RevisionNotes
from lorewright.books.trackers.side_prompt_library import SIDE_PROMPTS
from lorewright.chats import chats
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Entry, Job
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject
from lorewright.llm.prose.check import ENTRY
from lorewright.llm.replies import read_text
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Outdated, Preflight, Request
from worker.kinds.books.base import entry_writer
from worker.kinds.books.tracker_plan import SidePromptParams, TrackerPlan, params_for, standard_macro_values
from worker.kinds.changes import StoryChanges


class TrackerDraft(BaseModel, extra="forbid"):
    content: NonBlank


class TrackerUpdate(StoryChanges):
    draft: TrackerDraft | None = None
    """`None` if there was nothing to read, or too much for one call."""
    in_parts: bool = False
    warnings: list[Problem] = Field([])

    def wordings_of(self, tx: Tx, entry: Entry) -> list[str]:
        """Removing a secret from the tracker does not outdate the update, which has the secret removed too."""
        return [wording_of(data) for data in entries.before_redaction(tx, entry)]

    def apply(self, commit: Commit[SidePromptParams]) -> JsonObject:
        plan = TrackerPlan(commit.request)
        result: JsonObject = {"updates": 0, "warnings": [warning.model_dump() for warning in self.warnings]}
        if self.draft:
            # A secret may have been found since the model answered. An edited draft is the user's word.
            entry = self._save(
                commit, plan, self.draft.content if self.edited else plan.public_text(self.draft.content)
            )
            return result | {"updates": 1, "book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data)}
        if self.in_parts:
            params = commit.request.params
            for part in plan.parts:
                part_range = {"start": part.start, "end": part.end, "include_hidden": params.include_hidden}
                each = params_for(plan.tracker, params.trigger, skip_read=params.since is None, **part_range)
                commit.spawn(KIND, each, part, review=commit.job.review)
            commit.await_children()
        return result

    def _save(self, commit: Commit[SidePromptParams], plan: TrackerPlan, content: str) -> Entry:
        tx, chat, entry = commit.tx, commit.request.chat, plan.progress.entry
        if ([entry.id] if entry else []) != list(self.targets):
            message = "The tracker has been created, renamed or moved since."
            raise Outdated("target_changed", message)
        positions = [message.position for message in chats.messages_by_id(tx, chat, self.sources.messages)]
        span, marked = Span(positions[0], positions[-1]), dict(self.sources.messages)
        checkpoint = max(span.end, plan.progress.checkpoint)
        # After rereading an older range the text still holds what came later, so the checkpoint stays a source.
        for last in chats.messages(tx, chat, Span(checkpoint, checkpoint)):
            marked.setdefault(last.id, None)

        old = entry.data if entry else None
        data = plan.tracker.entry(old, content, standard_macro_values(commit.request, plan.tracker))
        data |= plan.tracker.run_fields(old, chat.name, span, checkpoint, datetime.fromtimestamp(tx.now, UTC))
        origin = Origin(chat, Sources(messages=marked), RevisionNotes(incremental=True, typed=self.edited or None))
        if entry is None:
            return entry_writer(commit).add(plan.progress.book or books.for_saving(tx, chat), data, origin)
        entry_writer(commit).change(entry, data, origin)
        return entry


class SidePromptKind(Kind[SidePromptParams]):
    name = "side_prompt"
    label = "Side Prompt"
    params = SidePromptParams
    changes = TrackerUpdate
    review = "if_asked"
    asks_once = True

    def preferred_profile(self, request: Request[SidePromptParams]) -> str | None:
        return TrackerPlan(request).tracker.template.profile

    def pin(self, request: Request[SidePromptParams]) -> Span:
        return TrackerPlan(request).pin()

    def lane(self, request: Request[SidePromptParams]) -> str:
        return TrackerPlan(request).tracker.lane

    def subject(self, tx: Tx, job: Job) -> str | None:
        template = SIDE_PROMPTS.find(tx, job.params["prompt"])
        return template.name if template else None

    def reuse(self, request: Request[SidePromptParams]) -> Reuse:
        return Reuse.UNSAVED if request.params.trigger in ("manual", "set") else Reuse.ANY

    def preflight(self, request: Request[SidePromptParams], report: Preflight) -> None:
        plan = TrackerPlan(request)
        plan.check(report)
        with report.blocking():
            plan.progress.require_writable()
        if request.params.trigger != "manual":
            return
        if not plan.tracker.template.manual:
            report.block(
                "manual_runs_off",
                f"{plan.tracker.name!r} is not to be run by hand.",
                "Turn on its “Can be run by hand”.",
            )
        if plan.parts:
            return
        if report.hidden_skipped:
            message = f"All {report.hidden_skipped:,} story messages in {plan.span} are hidden."
            report.block("nothing_visible", message, "Unhide them, or have them read although they are hidden.")
        elif request.job is None:
            raise Invalid("no_story", f"Messages {plan.span} hold only comments and empty messages.")

    def run(self, attempt: Attempt[SidePromptParams]) -> TrackerUpdate:
        with attempt.read() as request:
            plan = TrackerPlan(request)
            if len(plan.parts) != 1:
                return TrackerUpdate(in_parts=bool(plan.parts))
            scene, entry = plan.scene(plan.span), plan.progress.entry
            targets = {entry.id: wording_of(entry.data)} if entry else {}
            update = TrackerUpdate(sources=scene.sources, targets=targets, warnings=plan.warnings)
            prompt = plan.prompt(scene)
        text = attempt.ask("tracker", prompt, read_text, check=ENTRY)
        if plan.secrets.redact(text) != text:
            with attempt.read() as request:
                text = TrackerPlan(request).public_text(text)
        update.draft = TrackerDraft(content=text)
        return update


KIND = SidePromptKind()
