from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field

from api.collection_routes import add_collection_routes
from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, moment, new_router
from lorewright import limits
from lorewright.chats import chats
from lorewright.chats.messages import Line, Message
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.living.folds import carried, fold_lookup, passages, presets, writing
from lorewright.living.folds.layout import Fold, exactly_at
from lorewright.living.folds.originals import counted_tokens, originals_of
from lorewright.living.folds.settings import FoldSummary
from lorewright.living.settings import LivingSettings
from lorewright.living.writer import FactWriter
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Position, Span, requested_span
from lorewright.workflows import syncing

router = new_router("inline summaries")

add_collection_routes(router, "/fold-presets", presets.FOLD_PRESETS)

At = Annotated[int, Path(ge=0, lt=limits.INTEGER)]


class FoldView(BaseModel):
    id: str
    start: int
    end: int
    text: str
    tokens: int
    tokens_before: int = Field(description="Of what it stood in for when it was written.")
    parent: str | None = Field(description="The fold that it lies within.")
    in_use: bool = Field(description="Whether the prompt gets it in place of its messages.")
    stale: bool
    trouble: str | None = Field(description="Why it is stale.")
    changed: list[int] = Field(description="Its messages that were reworded since.")
    uncovered: list[int] = Field(description="Messages within it that it never read. They keep it out of use.")

    @classmethod
    def of(cls, fold: Fold) -> "FoldView":
        return cls(
            id=fold.id,
            start=fold.span.start,
            end=fold.span.end,
            text=fold.text,
            tokens=estimate_tokens(fold.text),
            tokens_before=fold.fact.content.extra.get("tokens_before", 0),
            parent=fold.parent,
            in_use=fold.in_use,
            stale=fold.stale,
            trouble=fold.trouble,
            changed=list(fold.changed),
            uncovered=list(fold.unsummarised),
        )


class Showing(BaseModel):
    sender: str
    sender_name: str
    auto_scroll: bool


class Folds(Page[FoldView]):
    revision: int = Field(description="The revision of the chat that these positions count in.")
    showing: Showing = Field(description="From the chat's preset.")


class Original(BaseModel):
    name: str
    text: str
    hidden: bool
    tokens: int
    tokens_before: int | None = Field(description="Of its own originals, if it carries any.")
    originals: list["Original"]

    @classmethod
    def of(cls, line: Line) -> "Original":
        originals = [cls.of(original) for original in originals_of(line)]
        return cls(
            name=line.speaker,
            text=line.text,
            hidden=line.hidden,
            tokens=estimate_tokens(line.text),
            tokens_before=counted_tokens(line) or sum(original.tokens for original in originals) or None,
            originals=originals,
        )


class Placed(Original):
    position: int

    @classmethod
    def at(cls, message: Message) -> "Placed":
        return cls(**dict(Original.of(message)), position=message.position)


class Wording(BaseModel):
    text: str
    job_id: str | None = Field(description="Nothing if the user wrote it.")
    created_at: datetime | None


class TypedFold(BaseModel, extra="forbid"):
    start: Position
    end: Position
    text: FoldSummary


class FoldPatch(BaseModel, extra="forbid"):
    text: FoldSummary | None = None
    confirm: bool = Field(False, description="The summary is right for all that now lies in its range.")


def showing_of(tx: Tx, chat: Chat) -> Showing:
    return Showing(**dict(presets.for_showing(tx, settings_as(LivingSettings, tx, chat))))


def _get(tx: Tx, chat: Chat, fold_id: str) -> Fold:
    return fold_lookup.require(fold_lookup.every(tx, chat), fold_id)


def _write(tx: Tx, chat: Chat, span: Span, text: str, over: Fold | None = None) -> FoldView:
    folds = fold_lookup.every(tx, chat)
    passage = passages.at(tx, chat, folds, span)
    writing.require_foldable(folds, span, passage)
    fold_id = writing.save(FactWriter(tx, chat), passage, text, over or exactly_at(folds, span))
    return FoldView.of(_get(tx, chat, fold_id))


@router.get("/chats/{chat}/folds")
def list_folds(workspace: CurrentWorkspace, chat: PathName, paging: Paged) -> Folds:
    """List folds in story order, each before the folds inside it.

    A fold whose messages are edited or partly deleted stays in use, marked stale, and the extension also sends an
    edited message. One that a message is inserted, moved or unhidden into is not used, so the prompt loses nothing. A
    branch inherits a fold only with all its messages.
    """
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        page = paging.of(fold_lookup.cached(tx, found), FoldView.of)
        return Folds(**dict(page), revision=found.revision, showing=showing_of(tx, found))


@router.post("/chats/{chat}/folds", status_code=201)
def add_fold(workspace: CurrentWorkspace, chat: PathName, new: TypedFold) -> FoldView:
    """Add a summary that the user typed. For one by a model, submit an `inline_summary` job."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        span = requested_span(new.start, new.end, first_new=0, message_count=found.message_count)
        return _write(tx, found, span, new.text)


@router.get("/chats/{chat}/folds/carried")
def list_carried(workspace: CurrentWorkspace, chat: PathName, paging: Paged) -> Page[Placed]:
    """The summaries made by the Inline Summary extension, each with its originals."""
    with workspace.read() as tx:
        return paging.of(carried.every(tx, chats.get(tx, chat)), Placed.at)


@router.post("/chats/{chat}/folds/carried/{position}/restore", status_code=204)
def restore_carried(workspace: CurrentWorkspace, chat: PathName, position: At) -> None:
    """Replace the summary with its original messages, in the service's copy of the chat. Later positions rise."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        syncing.apply(tx, found, carried.unfold(tx, found, position), force=True)


@router.get("/chats/{chat}/folds/{fold}")
def get_fold(workspace: CurrentWorkspace, chat: PathName, fold: PathName) -> FoldView:
    with workspace.read() as tx:
        return FoldView.of(_get(tx, chats.get(tx, chat), fold))


@router.get("/chats/{chat}/folds/{fold}/messages")
def list_folded_messages(workspace: CurrentWorkspace, chat: PathName, fold: PathName, paging: Paged) -> Page[Placed]:
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        return paging.of(chats.messages(tx, found, _get(tx, found, fold).span), Placed.at)


@router.get("/chats/{chat}/folds/{fold}/history")
def list_fold_wordings(workspace: CurrentWorkspace, chat: PathName, fold: PathName, paging: Paged) -> Page[Wording]:
    """Every text that the fold has had, newest first."""
    with workspace.read() as tx:
        evidence = _get(tx, chats.get(tx, chat), fold).fact.evidence
    told = [each for each in reversed(evidence) if "text" in each.patch]
    return paging.of(told, lambda r: Wording(text=r.patch["text"], job_id=r.job_id, created_at=moment(r.created_at)))


@router.patch("/chats/{chat}/folds/{fold}")
def change_fold(workspace: CurrentWorkspace, chat: PathName, fold: PathName, patch: FoldPatch) -> FoldView:
    """Change the fold's text, or with `confirm` accept a stale one as it is."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        old = _get(tx, found, fold)
        if patch.confirm:
            return _write(tx, found, old.span, patch.text or old.text, old)
        if patch.text not in (None, old.text):
            FactWriter(tx, found).amend(old.fact, {"text": patch.text})
        return FoldView.of(_get(tx, found, fold))


@router.delete("/chats/{chat}/folds/{fold}", status_code=204)
def restore_fold(workspace: CurrentWorkspace, chat: PathName, fold: PathName) -> None:
    """Delete the fold, so that the prompt gets its messages again, or the folds inside it."""
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        folds = fold_lookup.every(tx, found)
        writing.restore(FactWriter(tx, found), folds, fold_lookup.require(folds, fold))
