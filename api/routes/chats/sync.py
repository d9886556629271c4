"""The live path: a tab sends what changed in its chat, and hears of all that changed on the service."""

import re
import time
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import BackgroundTasks, Header, Response
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from api.gate import Access, CurrentWorkspace
from api.routes.books.books import BookSummary, Changes
from api.routes.books.cast import CastView, cast_view
from api.routes.books.consolidation import TierNotice, tier_notices
from api.routes.chats.chats import ChatSummary, ChatView, Force, Hiding, chat_view
from api.routes.context.context import prepare_next_turn
from api.routes.living.folds import FoldView, Showing, showing_of
from api.wire import Counter, JsonResponse, PathName, new_router
from lorewright import __version__
from lorewright.books import books
from lorewright.books.trackers.progress import entry_counts
from lorewright.chats import chats, deltas
from lorewright.context.prompt.sources import facts_version
from lorewright.db import workspaces
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.jsontext import JsonObject, digest
from lorewright.living.folds import fold_lookup
from lorewright.ranges import Position
from lorewright.workflows import chat_files, syncing
from worker import automation

router = new_router("chats")

_CURRENT_FOR = 300
"""Seconds. A backlog's estimate and a tracker's title can change with the time alone."""
_CHANGES_A_BOOK = 100
_VERSION = re.compile(r"(\w+)-([0-9]{1,18})-([0-9]{1,18})-([0-9]{1,18})-([\w.]+)")


class Delta(BaseModel, extra="forbid"):
    base_revision: Counter
    changes: list[deltas.MessageChange]
    header: JsonObject | None = Field(None, description="The chat's first line, if it changed.")
    message_count: Position | None = Field(None, description="What the client expects afterwards, as a check.")
    since: str | None = Field(None, max_length=1000, description="Asks for `news` since this version, or all if empty.")


class News(BaseModel):
    """A part is left out if it is the same as at the version that the client named."""

    version: str = Field(description="Name this in the next request.")
    chat: ChatView | None = None
    hiding: Hiding | None = None
    cast: CastView | None = None
    books: list[BookSummary] | None = Field(None, description="All the workspace's books.")
    changes: dict[str, Changes] | None = Field(
        None, description="For each of the chat's books that has changed, the first page of its changes since then."
    )
    folds: list[FoldView] | None = None
    showing: Showing | None = Field(None, description="How to show the folds.")
    entry_counts: dict[str, str] | None = Field(None, description="The macros that count the Memory Book's entries.")
    tier_notices: list[TierNotice] | None = None
    facts_version: str | None = None


class Synced(ChatSummary):
    news: News | None = Field(None, description="Only if the delta had `since`.")


@dataclass(frozen=True)
class _ClientVersion:
    """What a client has been told. The client keeps it, so any API process can answer the next request."""

    scope: str
    revision: int
    jobs_version: int
    expires_at: int
    parts: list[str]
    """A hash of each part."""

    @classmethod
    def read(cls, text: str, scope: str) -> "_ClientVersion | None":
        found = _VERSION.search(text)
        if not found or found[1] != scope:
            return None
        return cls(scope, int(found[2]), int(found[3]), int(found[4]), found[5].split("."))

    def __str__(self) -> str:
        return f"{self.scope}-{self.revision}-{self.jobs_version}-{self.expires_at}-{'.'.join(self.parts)}"

    def is_current(self, workspace: Access) -> bool:
        now = workspaces.version(workspace.engine.database, workspace.workspace_id)
        return now == (self.revision, self.jobs_version) and time.time() < self.expires_at


@router.post("/chats/{chat}/sync", response_model=Synced)
def sync_chat(
    workspace: CurrentWorkspace, chat: PathName, delta: Delta, afterwards: BackgroundTasks, force: Force = False
) -> Response:
    """Send only what changed since `base_revision`. On 409 `resync_needed`, send the whole file.

    Each change counts positions as the one before left them. `header` replaces the first line, and `message_count` is
    an optional check. A new header alone starts no automatic work. The work grows with the distance from the first
    changed message to the end.
    """
    with workspace.write() as tx:
        found = chats.get(tx, chat)
        replacement = deltas.replacement(tx, found, delta.base_revision, delta.changes)
        syncing.apply_delta(tx, found, replacement, force=force)
        if delta.message_count not in (None, found.message_count):
            raise deltas.out_of_step(f"The changes leave {found.message_count} messages, not {delta.message_count}.")
        if delta.header is not None:
            chat_files.update_header(tx, found, delta.header)
        if delta.changes or delta.header is None:  # SillyTavern changes a header by itself, which must cost nothing
            automation.start_due(tx, found)
        answer = ChatSummary.fields_of(found)
    if delta.since is not None:  # in a transaction of its own, which holds up no writer
        answer["news"] = _news(workspace, chat, _ClientVersion.read(delta.since, _scope(workspace, chat)), afterwards)
    return JsonResponse(answer)


@router.get("/chats/{chat}/sync", response_model=News)
def get_news(
    workspace: CurrentWorkspace,
    chat: PathName,
    afterwards: BackgroundTasks,
    if_none_match: Annotated[str, Header(description="The `version` of the last answer.")] = "",
) -> Response:
    """All that a tab needs to follow the chat, without the parts that it already has.

    The parts come from one moment, so their positions count in the `revision` of `chat`. It answers 304 if nothing in
    the workspace has been written since that version, and the version is less than five minutes old.
    """
    known = _ClientVersion.read(if_none_match, _scope(workspace, chat))
    if known and known.is_current(workspace):
        return Response(status_code=304, headers=_headers(str(known)))
    news = _news(workspace, chat, known, afterwards)
    return JsonResponse(news, headers=_headers(news["version"]))


def _scope(workspace: Access, chat: str) -> str:
    return digest(__version__, workspace.workspace_id, chat)


def _headers(version: str) -> dict[str, str]:
    return {"ETag": f'"{version}"', "Cache-Control": "private, no-store"}


def _news(workspace: Access, name: str, known: _ClientVersion | None, afterwards: BackgroundTasks) -> JsonObject:
    with workspace.read() as tx:
        chat = chats.get(tx, name)
        prepare_next_turn(workspace, chat, afterwards)
        view, all_books = chat_view(tx, chat), books.every(tx)
        parts = _as_json({"chat": view, "books": [BookSummary.of(book) for book in all_books], **_parts(tx, chat)})
        hashes = {part: digest(part, value) for part, value in parts.items()}
        news = {part: value for part, value in parts.items() if not (known and hashes[part] in known.parts)}
        if known:
            own = {*view.books, *view.settings.side_prompts.books.values()}
            changed = (book for book in all_books if book.name in own and book.revision > known.revision)
            if changes := {book.name: Changes.of(tx, book, known.revision, _CHANGES_A_BOOK) for book in changed}:
                news["changes"] = _as_json(changes)
        counters = tx.workspace.revision, tx.workspace.jobs_version
        version = _ClientVersion(_scope(workspace, name), *counters, int(tx.now) + _CURRENT_FOR, [*hashes.values()])
        return {"version": str(version), **news}


def _parts(tx: Tx, chat: Chat) -> dict[str, Any]:
    return {
        "hiding": Hiding.of(tx, chat),
        "cast": cast_view(tx, chat),
        "folds": [FoldView.of(fold) for fold in fold_lookup.cached(tx, chat)],
        "showing": showing_of(tx, chat),
        "entry_counts": entry_counts(tx, chat),
        "tier_notices": tier_notices(tx, chat),
        "facts_version": facts_version(tx),
    }


def _as_json(parts: dict[str, Any]) -> JsonObject:
    return {name: to_jsonable_python(value) for name, value in parts.items()}
