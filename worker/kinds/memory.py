"""One scene becomes one entry in the chat's Memory Book."""

import secrets
from datetime import datetime
from typing import Any

from pydantic import Field

from lorewright.errors import Problem
from lorewright.jsontext import JsonObject
from lorewright.llm.replies import MEMORY_SCHEMA, read_memory
from lorewright.store import books, chats, hiding, numbering, sources
from lorewright.store.sources import Origin
from lorewright.store.tables import Entry
from lorewright.story.entries import OUR_FIELD, MemoryDraft, new_entry, title_of
from lorewright.story.excerpts import write_excerpts
from lorewright.story.ranges import Span
from lorewright.story.titles import TitleFormat
from worker.attempt import Attempt
from worker.automation import memories, trackers
from worker.commit import Commit
from worker.kind import ChangeSet, Kind, Outdated, Preflight, Request
from worker.scene_plan import LANE, SceneParams, ScenePlan, pin_scene

_BACKGROUND_SAMPLE = 200


class MemoryParams(SceneParams):
    pass


class NewMemory(ChangeSet):
    draft: MemoryDraft | None = None
    """Nothing, if there was nothing to read."""
    excerpt: bool = False
    hidden_skipped: int = 0
    warnings: list[Problem] = Field([])

    def apply(self, commit: Commit[MemoryParams]) -> JsonObject:
        chat, span = commit.request.chat, commit.request.span
        result: JsonObject = {"memories": 0, "excerpts": 0, "hidden_skipped": self.hidden_skipped, "gaps": []}
        if self.draft is None:
            result["gaps"] = [{"start": span.start, "end": span.end}] if self.hidden_skipped else []
        elif self._make_way(commit):
            covers = [m.position for m in chats.messages_by_id(commit.tx, chat, self.sources.messages)]
            entry = self._save(commit, self.draft, Span(covers[0], covers[-1]))
            saved = {"book": entry.book.name, "uid": entry.uid, "title": title_of(entry.data)}
            result |= saved | {"memories": 1, "excerpts": int(self.excerpt)}
        if span:
            chat.boundary = max(span.end, chat.boundary or 0)
        if result["memories"] and not self.excerpt:
            hiding.claim(commit.tx, chat, commit.request.settings.auto_hide, span)
        warnings = self.warnings + (trackers.start_after_memory(commit) if result["memories"] else [])
        memories.carry_on(commit)
        return result | {"warnings": [warning.model_dump() for warning in warnings]}

    def _make_way(self, commit: Commit[MemoryParams]) -> bool:
        """Delete the excerpts that this replaces. False if the very same ones are already there."""
        plan = ScenePlan(commit.request)
        if plan.remembered and any(
            self.sources.messages.get(m.id) and m.position in plan.remembered for m in plan.messages
        ):
            raise Outdated("overlap", "Another memory covers some of these messages by now.", "Reject this draft.")
        if self.excerpt and any(sources.of(commit.tx, entry) == self.sources for entry in plan.replaceable):
            return False
        for entry in plan.replaceable:
            commit.editor.delete(entry)
        return True

    def _save(self, commit: Commit[MemoryParams], draft: MemoryDraft, span: Span) -> Entry:
        request = commit.request
        chat, settings = request.chat, request.settings
        book = books.for_saving(commit.tx, chat)
        titles = TitleFormat(settings.title_format)
        number = numbering.make_room(commit.editor, book, chat, span, titles, settings.entry)
        title = titles.render(number, title_values(request, draft.title, span, self.sources.read_count))
        data = new_entry(title, draft.content, draft.keywords, settings.entry, number) | {
            "stmemorybooks": True,
            "STMB_start": span.start,
            "STMB_end": span.end,
            "STMB_chatId": chat.name,
            OUR_FIELD: {"id": secrets.token_hex(6), **({"excerpt": True} if self.excerpt else {})},
        }
        return commit.editor.add(book, data, Origin(chat, self.sources), number=number)


def title_values(request: Request[Any], title: str, span: Span, message_count: int) -> dict[str, str]:
    now = datetime.fromtimestamp(request.tx.now)
    return chats.names_of(request.chat) | {
        "title": title,
        "scene": f"Scene {span}",
        "messages": str(message_count),
        "profile": request.profile_name or "Excerpts",
        "date": f"{now:%Y-%m-%d}",
        "time": f"{now:%H:%M:%S}",
    }


def _previous_count(request: Request[MemoryParams]) -> int:
    asked = request.params.previous_memories
    return request.settings.previous_memories if asked is None else asked


class Memory(Kind[MemoryParams]):
    name = "memory"
    params = MemoryParams
    changes = NewMemory
    review = "if_asked"
    asks_once = True
    needs_profile = False

    def pin(self, request: Request[MemoryParams]) -> Span:
        return pin_scene(request)

    def lane(self, request: Request[MemoryParams]) -> str:
        return LANE

    def runs_ahead(self, request: Request[MemoryParams]) -> bool:
        return _previous_count(request) == 0

    def preflight(self, request: Request[MemoryParams], report: Preflight) -> None:
        plan = ScenePlan.of(request)
        plan.check(report, [request.span], plan.previous(_previous_count(request)))
        trackers.announce(request, report)

    def run(self, attempt: Attempt[MemoryParams]) -> NewMemory:
        with attempt.read() as request:
            plan = ScenePlan.of(request)
            scene = plan.scene()
            memory = NewMemory(sources=scene.sources, hidden_skipped=len(scene.hidden))
            if not scene.messages:
                return memory
            if request.profile_name is None:
                background = chats.sample(request.tx, request.chat, _BACKGROUND_SAMPLE)
                memory.draft, memory.excerpt = write_excerpts(scene.messages, background), True
                return memory
            prompt = plan.prompt(scene, plan.previous(_previous_count(request)))
            memory.warnings = plan.context.warnings
        memory.draft = attempt.ask("memory", prompt, read_memory, MEMORY_SCHEMA)
        return memory


KIND = Memory()
