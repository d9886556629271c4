"""What a book's memories say about one topic is gathered into a clip, and kept up to date from the new ones.

It reads the memories and summaries in use, and never clips, trackers, lore or messages. The clip is titled `About TOPIC
[STMB Clip]`, and records its sources in `data.extensions.aikobots.topical_clip`. After a source is deleted it stays
stale until you rebuild or confirm it, since an update cannot tell what came from that source.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lorewright import resources
from lorewright.books import entries, entry_sources, staleness
from lorewright.books.books import book_of
from lorewright.books.clips import clips
from lorewright.books.clips.clip_text import Clip, Heading, Keywords, blank_clip, topic_of, with_topic
from lorewright.books.clips.topical_clips import ClipSources
from lorewright.books.entry_fields import content_of, keywords_of, quoted_entries, title_of, wording_of
from lorewright.books.entry_sources import Origin
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, LeakFinder
from lorewright.chats.sources import Sources
from lorewright.db.database import Tx
from lorewright.db.tables import Book, Entry, Job
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.library import prompt_library
from lorewright.llm.exchange import Reply
from lorewright.llm.prose.check import ENTRY
from lorewright.llm.replies import read_text, real_text
from lorewright.llm.tokens import estimate_tokens
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Position
from lorewright.text.sections import assemble, section
from lorewright.text.strings import Name, counted, fill
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import Kind, Params, Preflight, Request
from worker.kinds.books.base import check_book, entry_title, entry_writer
from worker.kinds.books.compared_draft import ComparedDraft, cast_names, compared
from worker.kinds.books.privacy import secrets_for, secrets_section
from worker.kinds.changes import StoryChanges

Mode = Literal["create", "update", "rebuild"]


class TopicalClipParams(Params):
    topic: Annotated[Heading, Field(max_length=200)] | None = None
    """The topic. An update may leave it out to keep the clip's topic."""
    keywords: Keywords = Field(default_factory=list)
    """The clip's keywords. The default is its current keywords, or else the topic."""
    uid: Position | None = None
    """The uid of the clip to update. Without it, a new clip is created."""
    sources: Annotated[list[Position], Field(min_length=1, max_length=5000)] | None = None
    """The uids of the only memories and summaries to read."""
    rebuild: bool = False
    """Write the clip afresh from every source, without reading its present text."""
    include_consolidated: bool = False
    """Also read the memories that were disabled in favour of a summary."""
    book: Name | None = None
    """The book to read and write. The default is the chat's Memory Book."""


class SourceRead(BaseModel):
    uid: int
    title: str


class TopicalDraft(ComparedDraft):
    """A Topical Clip's draft. `title` and `keywords` are saved along with `content`."""

    title: Heading
    keywords: list[str]
    mode: Mode
    sources: list[SourceRead]


class WrittenClip(StoryChanges):
    draft: TopicalDraft
    book_id: int
    topic: str
    heading: str
    """The heading as it was offered for review."""

    def apply(self, commit: Commit[TopicalClipParams]) -> JsonObject:
        tx, chat = commit.tx, commit.request.chat
        book = tx.session.get_one(Book, self.book_id)
        target = next((tx.session.get_one(Entry, entry_id) for entry_id in self.targets), None)
        built_on = None if commit.request.params.rebuild else target
        clip_sources = ClipSources(tx, book, built_on)
        hashes = clip_sources.hashes | self.sources.entries
        messages = entry_sources.of(tx, built_on, chat).messages if built_on else {}
        origin = Origin(chat, Sources(messages=messages, entries=hashes))

        run_at = datetime.fromtimestamp(tx.now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        data = with_topic(self._written_into(target), self.topic, book.name, clip_sources.snapshot(hashes), run_at)
        if target:
            entry_writer(commit).change(target, data, origin)
        entry = target or entry_writer(commit).add(book, data, origin)
        return {"book": book.name, "uid": entry.uid, "title": title_of(data), "sources": len(self.sources.entries)}

    def _written_into(self, target: Entry | None) -> JsonObject:
        clip = Clip.parse(self.heading, self.draft.content)
        if not clip.text:
            raise Invalid("bad_draft", "The draft has nothing between its markers.", "Write the clip, or reject it.")
        keeps_title = self.draft.title == self.heading
        clip = clip.renamed(Clip.of(target.data).heading if target and keeps_title else self.draft.title)
        old = target.data if target else blank_clip("keyword")
        return old | clip.fields | {"key": [key for key in map(str.strip, self.draft.keywords) if key] or [self.topic]}


@dataclass
class _TopicalClipPlan:
    request: Request[TopicalClipParams]
    target: Entry | None
    mode: Mode
    topic: str
    clip_sources: ClipSources
    unread: list[Entry]

    @classmethod
    def of(cls, request: Request[TopicalClipParams]) -> "_TopicalClipPlan":
        tx, params = request.tx, request.params
        book = book_of(tx, request.chat, params.book)
        target = None if params.uid is None else clips.get(tx, book, params.uid)
        topic = params.topic or (target and (topic_of(target.data) or Clip.of(target.data).heading))
        if not topic:
            raise Invalid(
                "topic_missing", "A new Topical Clip needs a topic.", "Enter one, or choose a clip to update."
            )
        mode: Mode = "create" if target is None else "rebuild" if params.rebuild else "update"
        clip_sources = ClipSources(tx, book, target if mode == "update" else None)
        unread = clip_sources.unread(params.sources, include_consolidated=params.include_consolidated)
        return cls(request, target, mode, topic, clip_sources, unread)

    @property
    def old(self) -> JsonObject:
        return self.target.data if self.target else {}

    @property
    def heading(self) -> str:
        return Clip.of(self.old).heading if self.target else f"About {self.topic}"

    @property
    def keywords(self) -> list[str]:
        return self.request.params.keywords or keywords_of(self.old) or [self.topic]

    def prompt(self) -> str:
        request = self.request
        template = prompt_library.TOPICAL_CLIP.get(request.tx, request.settings.topical_clip_prompt).text
        kept = self.old if self.mode == "update" else {}
        existing = {
            "EXISTING_CLIP": section("existing_note", Clip.of(kept).text),
            "EXISTING_ENTRY_CONTENT": section("existing_note", content_of(kept)),
        }
        values = {
            "MODE": self.mode,
            "TOPIC": self.topic,
            "KEYWORDS": ", ".join(self.keywords),
            "SOURCE_MEMORIES": section("source_memories", quoted_entries(entry.data for entry in self.unread)),
            "SOURCE_MESSAGES": "",
        }
        # An update reads only what is new, so a prompt that never showed the clip would wipe out the rest.
        if kept and fill(template, existing) == template:
            template = assemble(template, resources.prompt("parts/existing_note"))
        secrets = secrets_section(self.secrets, assemble(values["SOURCE_MEMORIES"], content_of(kept)))
        return assemble(fill(template, request.chat.names | existing | values), secrets, request.language_rule)

    @cached_property
    def secrets(self) -> LeakFinder:
        return secrets_for(self.request).kept_from_readers(self.clip_sources.book.name, self.old)

    def warnings(self) -> list[Problem]:
        tx, book, found = self.request.tx, self.clip_sources.book, Preflight()
        if self.target is None and clips.find_by_heading(tx, book, self.heading):
            found.warn("clip_exists", f"There is already a clip {self.heading!r}.", "Update that clip instead.")
        if gone := self.clip_sources.gone:
            message = f"The clip has lost {counted(gone, 'source')}, and an update keeps what it took from there."
            found.warn("sources_gone", message, "Rebuild the clip.")
        if stale := staleness.in_book(tx, book).keys() & {entry.id for entry in self.unread}:
            message = f"The chat has changed under {len(stale)} of the sources."
            found.warn("sources_stale", message, "Regenerate them first.")
        return found.warnings


def _read(reply: Reply, heading: str) -> Clip:
    """Parse the reply as a clip. Any markers that the model wrote are replaced with ours."""
    return Clip(heading, real_text(Clip.parse(heading, read_text(reply)).text, "clip"))


def _check(clip: Clip, prompt: str, language: str) -> Problem | None:
    return ENTRY(clip.text, prompt, language)


class TopicalClipKind(Kind[TopicalClipParams]):
    name = "topical_clip"
    label = "Topical Clip"
    params = TopicalClipParams
    changes = WrittenClip
    review = "always"
    asks_once = True

    def subject(self, tx: Tx, job: Job) -> str | None:
        return entry_title(tx, job)

    def reuse(self, request: Request[TopicalClipParams]) -> Reuse:
        return Reuse.NONE if request.params.rebuild else Reuse.ANY

    def preflight(self, request: Request[TopicalClipParams], report: Preflight) -> None:
        if not check_book(report, request.chat, request.params.book):
            return
        plan = _TopicalClipPlan.of(request)
        report.warnings += plan.warnings()
        with report.blocking():
            entries.require_writable(plan.clip_sources.book, plan.target)
            if plan.unread:
                report.count_call(request, estimate_tokens(plan.prompt()), repr(plan.heading))
            elif plan.clip_sources.hashes:
                hint = "To write it again anyway, turn on “Write it afresh”."
                report.block("nothing_new", f"No source is new or changed since {plan.heading!r} was written.", hint)
            else:
                hint = "Make a memory first, or choose disabled ones as sources."
                report.block("no_sources", f"The book {plan.clip_sources.book.name!r} has no memory in use.", hint)

    def run(self, attempt: Attempt[TopicalClipParams]) -> WrittenClip:
        with attempt.read() as request:
            plan = _TopicalClipPlan.of(request)
            prompt, warnings, cast = plan.prompt(), plan.warnings(), cast_names(request)
        clip = attempt.ask("topical_clip", prompt, lambda reply: _read(reply, plan.heading), check=_check)
        # The clip's present lines stay, because the user wrote or approved them.
        clip = Clip(clip.heading, plan.secrets.redact(clip.text, content_of(plan.old).split("\n")) or NOTHING_PUBLIC)
        draft = TopicalDraft(
            title=plan.heading,
            keywords=plan.keywords,
            mode=plan.mode,
            sources=[SourceRead(uid=entry.uid, title=title_of(entry.data)) for entry in plan.unread],
            **compared(plan.old, clip.content, cast),
        )
        draft.warnings += warnings
        return WrittenClip(
            draft=draft,
            book_id=plan.clip_sources.book.id,
            topic=plan.topic,
            heading=plan.heading,
            sources=Sources(entries={entry.id: entry.hash for entry in plan.unread}),
            targets={plan.target.id: wording_of(plan.old)} if plan.target else {},
        )


KIND = TopicalClipKind()
