from typing import Annotated, Literal

from fastapi import BackgroundTasks, Query, Response
from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.chats.uploads import SentFile, file_response
from api.routes.context.context import prepare_next_turn
from api.routes.queue.job_models import JobView, job_view
from api.wire import FILE_BODY, Counter, Page, Paged, PathName, Range, new_router
from lorewright.books import coverage, entries, hiding, staleness
from lorewright.books.cast import chat_cast
from lorewright.chats import chat_header, chats
from lorewright.context.prompt.sources import note_settings_change
from lorewright.context.settings import Settings
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.errors import Conflict
from lorewright.formats.chat_file import read_chat
from lorewright.jsontext import JsonObject
from lorewright.library import profiles
from lorewright.library.chat_settings import settings_as, settings_of
from lorewright.living import stories
from lorewright.living.unread import kept_visible
from lorewright.ranges import Position
from lorewright.text.strings import Name
from lorewright.workflows import branching, cast_changes, chat_files, name_changes, story_changes
from lorewright.workflows.story_changes import Deleted
from worker import automation, backlog
from worker.kinds.automation_status import Automation

router = new_router("chats")

Force = Annotated[bool, Query(description="Accept a sync that drops most of the chat.")]


class EntryRef(BaseModel):
    book: str
    uid: int


class Place(BaseModel):
    owner: str = Field(description="A card's avatar file, or a group's id.")
    group: bool
    file: str


class ChatSummary(BaseModel):
    id: str
    revision: int
    message_count: int
    highest_processed: int | None
    book: str | None
    deleted_in_sillytavern: Deleted | None = Field(description="`ask` until the user has said whether to forget it.")

    @staticmethod
    def fields_of(chat: Chat) -> JsonObject:
        return {
            "id": chat.name,
            "revision": chat.revision,
            "message_count": chat.message_count,
            "highest_processed": chat.boundary,
            "book": chat.book.name if chat.book else None,
            "deleted_in_sillytavern": chat.deleted_in_sillytavern,
        }


class ListedChat(ChatSummary):
    place: Place | None = Field(description="Where SillyTavern keeps the chat, if the extension has synced it.")

    @classmethod
    def of(cls, chat: Chat) -> "ListedChat":
        return cls.model_validate(cls.fields_of(chat) | {"place": chat_header.place_in(chat.header, chat.name)})


class Rename(BaseModel):
    old: str
    new: str


class RenameDecision(BaseModel, extra="forbid"):
    old: Name
    change_memory: bool = Field(description="True replaces the name in memories and facts. False leaves them.")


class ChatView(ChatSummary):
    books: list[str] = Field(description="Every book that its memories go to, the main one first.")
    gaps: list[Range]
    stale: list[EntryRef]
    settings: Settings
    own_settings: JsonObject = Field(description="Only what this chat overrides.")
    automation: Automation
    integrity: str | None = Field(description="SillyTavern's own id for the chat file.")
    parent: str | None
    continues: str | None
    renames: list[Rename] = Field(description="Names that were replaced in the chat, and that memory still uses.")


class ChatPatch(BaseModel, extra="forbid"):
    id: Name | None = Field(None, description="Renames the chat.")
    book: Name | None = None
    highest_processed: Position | None = None
    continues: Name | None = Field(None, description="The chat that this one carries on from. Null starts fresh.")
    deleted_in_sillytavern: Deleted | None = Field(None, description="While it is set, no new chat continues this one.")
    settings: JsonObject = Field({}, description="A JSON merge patch: null falls back to the workspace's setting.")


class NewChat(BaseModel, extra="forbid"):
    id: Name


class NewBranch(NewChat):
    at: Position


class Resume(BaseModel, extra="forbid"):
    action: automation.Remedy = "retry"


class BacklogAnswer(BaseModel, extra="forbid"):
    action: Literal["run", "decline"]
    calls: Counter | None = Field(None, description="The estimate that you saw. If it has grown, nothing is started.")


class BacklogJobs(BaseModel):
    jobs: list[JobView]


class CoveredRange(Range):
    uid: int


class Hiding(BaseModel):
    hide: list[Range]
    unhide: list[Range]
    covered: list[CoveredRange] = Field(description="What is kept hidden while the memory with this uid is in use.")

    @staticmethod
    def of(tx: Tx, chat: Chat) -> "Hiding":
        pending = hiding.pending(tx, chat)
        return Hiding(
            hide=Range.list_of(pending.hide),
            unhide=Range.list_of(pending.unhide),
            covered=[CoveredRange(uid=uid, start=span.start, end=span.end) for uid, span in pending.covered],
        )


class HidingView(Hiding):
    revision: int = Field(description="The revision of the chat that these positions count in.")


def chat_view(tx: Tx, chat: Chat) -> ChatView:
    tx.session.flush()
    stale = entries.by_ids(tx, staleness.in_chat(tx, chat))
    parent, continues = (id_ and tx.session.get_one(Chat, id_).name for id_ in (chat.parent_id, chat.continues_id))
    return ChatView(
        **ChatSummary.fields_of(chat),
        books=chat_cast.book_names(tx, chat, settings_of(tx, chat)),
        gaps=Range.list_of(coverage.gaps(tx, chat)),
        stale=[EntryRef(book=e.book.name, uid=e.uid) for e in sorted(stale, key=lambda e: (e.book_id, e.uid))],
        settings=settings_as(Settings, tx, chat, profiles.find(tx, tx.workspace.default_profile)),
        own_settings=chat.settings,
        automation=automation.status(tx, chat),
        integrity=chat_header.integrity_in(chat.header),
        parent=parent or None,
        continues=continues or None,
        renames=[Rename(old=old, new=new) for old, new in (chat.renames or {}).items()],
    )


@router.get("/chats")
def list_chats(
    workspace: CurrentWorkspace, paging: Paged, deleted_in_sillytavern: Deleted | None = None
) -> Page[ListedChat]:
    with workspace.read() as tx:
        wanted = [chat for chat in chats.every(tx) if deleted_in_sillytavern in (None, chat.deleted_in_sillytavern)]
        return paging.of(wanted, ListedChat.of)


@router.put("/chats/{chat}", openapi_extra=FILE_BODY)
def put_chat(
    workspace: CurrentWorkspace,
    chat: PathName,
    body: SentFile,
    force: Force = False,
    automate: Annotated[bool, Query(description="False starts no automatic work, even for a known chat.")] = True,
) -> ChatView:
    """Import a SillyTavern chat file, or sync the chat with it. Only a sync starts automatic work.

    It reads JSON lines with any header or none, a JSON array, and SillyTavern's plain-text export, in UTF-8, UTF-16 or
    UTF-32. A broken line is named, and nothing is imported. The header's boundary and Memory Books' `manualLorebook`,
    `manualCharacterLorebooks` and `narratorMode` are adopted at the first import only. A book that it names is created
    empty and merged when its file arrives. A file whose `main_chat` is a known chat is a branch.

    A sync that would empty a chat, drop more than half of five or more messages, or leave none unchanged answers 409
    `would_lose_messages` without `force`. A name that replaces another on all of a speaker's visible messages, or in
    three or more messages and then nearly everywhere, is a rename and not an edit.
    """
    file = read_chat(body)
    with workspace.write() as tx:
        known = chats.find(tx, chat) is not None
        stored = chat_files.put(tx, chat, file, force=force)
        if known and automate:
            automation.start_due(tx, stored)
        return chat_view(tx, stored)


@router.get("/chats/{chat}")
def get_chat(workspace: CurrentWorkspace, chat: PathName, afterwards: BackgroundTasks) -> ChatView:
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        prepare_next_turn(workspace, found, afterwards)
        return chat_view(tx, found)


@router.patch("/chats/{chat}")
def change_chat(workspace: CurrentWorkspace, chat: PathName, patch: ChatPatch) -> ChatView:
    """Change the chat. A null `book` unbinds its book, and a null `highest_processed` clears the boundary.

    `id` renames it. `continues` names the chat before it, and null starts fresh.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        with hiding.applying_rule_changes(tx, [found], kept_visible):
            cast_changes.change_settings(tx, found, patch.settings)
        note_settings_change(tx, patch.settings)
        if patch.id:
            chat_files.rename(tx, found, patch.id)
        if "highest_processed" in patch.model_fields_set:
            chats.set_boundary(found, patch.highest_processed)
        if "book" in patch.model_fields_set:
            cast_changes.choose_book(tx, found, patch.book)
        if "continues" in patch.model_fields_set:
            stories.choose(tx, found, chats.get(tx, patch.continues) if patch.continues else None)
        if "deleted_in_sillytavern" in patch.model_fields_set:
            story_changes.mark_deleted(tx, found, patch.deleted_in_sillytavern)
        return chat_view(tx, found)


@router.delete("/chats/{chat}", status_code=204)
def delete_chat(workspace: CurrentWorkspace, chat: PathName, memories: bool = False) -> None:
    """Erase the chat's messages, jobs, prompts and replies; with `memories`, the entries made from it too.

    That spares a memory which a branch shares, and takes a tracker that another chat began back to where it left off.
    SQLite overwrites the data on disk, and PostgreSQL frees it at its next vacuum. Branches and backups keep their
    copies. A chat that is sent again under its name gets back the book that holds its memories.
    """
    with workspace.write() as tx:
        chat_files.remove(tx, workspace.engine.config, chats.get(tx, chat), with_memories=memories)
    workspace.engine.database.scrub()


@router.get("/chats/{chat}/export", response_class=Response)
def export_chat(workspace: CurrentWorkspace, chat: PathName) -> Response:
    """The chat file, with its boundary, book and hidden messages brought up to date.

    An untouched chat exports equal to what came in, with unknown fields and big integers.
    """
    with workspace.read() as tx:
        return file_response(chat_files.export(tx, chats.get(tx, chat)), "application/x-ndjson; charset=utf-8")


@router.get("/chats/{chat}/hiding")
def get_hiding(workspace: CurrentWorkspace, chat: PathName) -> HidingView:
    """The ranges that SillyTavern should hide and unhide. A range is listed until a sync shows it done."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        return HidingView(revision=found.revision, **dict(Hiding.of(tx, found)))


@router.get("/chats/{chat}/automation")
def get_automation(workspace: CurrentWorkspace, chat: PathName) -> Automation:
    """The chat's `automation` alone.

    Memories and each tracker are `off`, `waiting` for messages, `due` at the next sync, `running`, `postponed` until
    something missing is there, or `paused` by a job that failed or was blocked, canceled or rejected.
    """
    with workspace.read() as tx:
        return automation.status(tx, chats.get(tx, chat))


@router.post("/chats/{chat}/automation/backlog")
def answer_backlog(workspace: CurrentWorkspace, chat: PathName, answer: BacklogAnswer) -> BacklogJobs:
    """Run the work that was over `unasked_calls` as ordinary jobs, or decline it for now.

    With `calls`, it answers 409 `estimate_changed` if the work now takes more. Declined work can still be run.
    """
    try:
        with workspace.write() as tx:
            found = chats.get(tx, chat)
            if answer.action == "decline":
                backlog.decline(tx, found)
                return BacklogJobs(jobs=[])
            return BacklogJobs(jobs=[job_view(job) for job in backlog.run(tx, found, answer.calls)])
    except Conflict:
        with workspace.write() as tx:  # the tab shows an outdated question, so its next sync must not get a 304
            tx.jobs_changed = True
        raise


@router.post("/chats/{chat}/automation/resume")
def resume_automation(workspace: CurrentWorkspace, chat: PathName, resume: Resume | None = None) -> Automation:
    """Retry, dismiss or skip the jobs that pause the chat's automation, and start whatever is due.

    `dismiss` plans the same messages afresh. `skip` makes a gap of the first memory that stopped, lets the rest of its
    catch-up go on, and dismisses the other pauses.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        automation.resume(tx, found, (resume or Resume()).action)
        return automation.status(tx, found)


@router.post("/chats/{chat}/renames")
def decide_rename(workspace: CurrentWorkspace, chat: PathName, decision: RenameDecision) -> ChatView:
    """Answer one of the chat's `renames`. No model is called.

    `change_memory` replaces the name in the chat's entries and facts, except in locked entries and read-only books.
    Each inflected form of a name is listed separately.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        name_changes.decide(tx, found, decision.old, change_memory=decision.change_memory)
        return chat_view(tx, found)


@router.post("/chats/{chat}/branches", status_code=201)
def branch_chat(workspace: CurrentWorkspace, chat: PathName, branch: NewBranch) -> ChatView:
    """A new chat of messages 0 to `at`, with the memories that they support.

    Every unlocked book is copied as `NAME Branch N`, with the memories wholly before the fork, the summaries whose
    sources all came along, trackers and Topical Clips as they stood then, and all other lore. A tracker from another
    book is copied into the branch's Memory Book, or into a new book if that one is locked.
    """
    with workspace.write() as tx:
        return chat_view(tx, branching.branch(tx, chats.get(tx, chat), branch.id, branch.at))


@router.post("/chats/{chat}/continuations", status_code=201)
def continue_chat(workspace: CurrentWorkspace, chat: PathName, continuation: NewChat) -> ChatView:
    """Let the chat `id`, new or already imported, go on with this one's book and a fresh boundary.

    It also takes the settings, and sees this chat's last memories as its previous ones.
    """
    with workspace.write() as tx:
        return chat_view(tx, branching.continue_in(tx, chats.get(tx, chat), continuation.id))
