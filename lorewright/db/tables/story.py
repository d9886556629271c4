"""Chats, books, and the sources and revisions that tie them together."""

import secrets
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, false, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lorewright.db.tables.base import Base, Id, Ranged, Time, owned_by, refers_to, unique
from lorewright.jsontext import JsonObject


class Book(Base):
    __tablename__ = "books"
    __table_args__ = (unique("workspace_id", "name"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    name: Mapped[str]
    fields: Mapped[JsonObject] = mapped_column(default=dict)
    revision: Mapped[int]
    """It rises whenever the book's fields, its entries or their sources change."""
    read_only: Mapped[bool] = mapped_column(default=False)
    awaited: Mapped[bool] = mapped_column(default=False)
    """Whether this is a placeholder for a book that exists in SillyTavern and has not been sent yet."""


class Chat(Base):
    __tablename__ = "chats"
    __table_args__ = (unique("workspace_id", "name"),)

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    name: Mapped[str]
    key: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(8))
    """Identifies the chat in caches, because SQLite reuses the id of a deleted chat."""
    former_names: Mapped[list[str]] = mapped_column(default=list)
    header: Mapped[JsonObject | None]
    settings: Mapped[JsonObject] = mapped_column(default=dict)
    book_id: Mapped[int | None] = refers_to("books.id")
    parent_id: Mapped[int | None] = refers_to("chats.id")
    fork: Mapped[int | None]
    """For a branch, the number of messages that it started with."""
    family: Mapped[str | None]
    """An id that a chat shares with all its branches, even after some of them are deleted."""
    continues_id: Mapped[int | None] = refers_to("chats.id")
    """The chat before this one in its story."""
    continues_chosen: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether `continues_id` is settled. Until then it follows `players`, which a new chat learns bit by bit."""
    also_continues: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    """The keys of earlier chats outside its line whose facts it shared before there were stories."""
    players: Mapped[JsonObject | None] = mapped_column(default=dict)
    """Its cards and persona, by which a new chat finds its story. `None` marks a chat that is yet to be linked."""
    deleted_in_sillytavern: Mapped[str | None]
    """The value is `ask` until the user has said whether to forget the chat, and then `kept`."""
    boundary: Mapped[int | None]
    message_count: Mapped[int] = mapped_column(default=0)
    next_message_id: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    user_name: Mapped[str | None]
    character_name: Mapped[str | None]
    remembered_at: Mapped[int] = mapped_column(default=0)
    """The value of `Workspace.fact_ticks` when the chat last added to its story's memory."""
    allowance: Mapped[JsonObject | None]
    """What automation has spent since its last trigger, and the backlog that it has left for the user to approve."""
    read_only_from: Mapped[int | None]
    """The id of the first message of the open read-only window."""

    panel_labels: Mapped[list[str] | None] = mapped_column(default=list)
    """The labels of its status panels. `None` marks a chat whose messages were stored under older rules."""
    renames: Mapped[JsonObject | None]
    """Names that were replaced in the chat and not yet in its memory, each with its replacement."""

    book: Mapped[Book | None] = relationship(lazy="joined")

    @property
    def names(self) -> dict[str, str]:
        """Values for `{{char}}`, `{{user}}` and `{{chat}}`. Prompts from Memory Books also say `{{group}}`."""
        character = self.character_name or "Unknown"
        return {"char": character, "group": character, "user": self.user_name or "User", "chat": self.name}


class MessageText(Base):
    """A message as SillyTavern wrote it, without its flags. It never changes, and goes with its last message."""

    __tablename__ = "message_texts"
    # Caches know a message's text by this id, so SQLite must not use one again.
    __table_args__ = (unique("workspace_id", "version"), {"sqlite_autoincrement": True})

    id: Mapped[Id]
    workspace_id: Mapped[int] = owned_by("workspaces.id")
    version: Mapped[str]
    """A hash of `body` and `swipes`."""
    text_hash: Mapped[str]
    """Of its exact text, by which a sync recognises it."""
    sent: Mapped[str]
    body: Mapped[JsonObject]
    swipes: Mapped[JsonObject]
    """The fields that hold its swipes. The column is the last, so SQLite reads it only when it is asked for."""


class StoredMessage(Base):
    """A deleted message keeps its row, without text or position, so that it is recognised if it comes back."""

    __tablename__ = "messages"
    __table_args__ = (
        Index(None, "chat_id", "position"),
        Index(None, "chat_id", "changed"),
    )

    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int | None]
    hash: Mapped[str]
    """What memories and facts record as their source. It changes only when the message's meaning does."""
    earlier_hashes: Mapped[JsonObject | None]
    """The hash that each of its earlier meanings had."""
    text_id: Mapped[int | None] = mapped_column(ForeignKey("message_texts.id"), index=True)
    tokens: Mapped[int] = mapped_column(server_default="0")
    """An estimate for its story text before regex scripts, as of when it was stored."""
    has_unread_file: Mapped[bool] = mapped_column(default=False, server_default=false())
    """It has an attachment whose text was not sent to us, so no memory can stand in for it."""
    author: Mapped[str]
    is_story: Mapped[bool]
    hidden: Mapped[bool]
    hidden_by_us: Mapped[bool] = mapped_column(default=False)
    """Whether Lorewright manages the message's hiding.

    It is then hidden while a fresh, model-written memory covers it.
    """
    unhidden_by_us: Mapped[bool] = mapped_column(server_default=false())
    """Whether the extension, and not the user, last unhid the message."""
    discarded: Mapped[bool] = mapped_column(default=False)
    """Whether the message belongs to a read-only window that the user discarded, and so is no longer story."""
    changed: Mapped[int] = mapped_column(
        default=0, onupdate=text("(SELECT max(m.changed) + 1 FROM messages m WHERE m.chat_id = messages.chat_id)")
    )
    """A counter that each update sets above all others in the chat, so that a cache can ask what has changed."""
    deleted_after: Mapped[int | None]
    deleted_below_boundary: Mapped[bool] = mapped_column(default=False)
    deleted_text_hash: Mapped[str | None]
    deleted_sent: Mapped[str | None]


class Entry(Ranged, Base):
    __tablename__ = "entries"
    __table_args__ = (
        unique("book_id", "uid"),
        Index(None, "book_id", "changed"),
        Index(None, "book_id", "tier", "number"),
        Index(None, "chat_id", "range_end"),
    )

    id: Mapped[Id]
    book_id: Mapped[int] = owned_by("books.id")
    uid: Mapped[int]
    chat_id: Mapped[int | None] = mapped_column(ForeignKey("chats.id", ondelete="SET NULL"))
    kind: Mapped[str]
    tier: Mapped[int | None]
    number: Mapped[int | None]
    hash: Mapped[str]
    excerpt: Mapped[bool]
    locked: Mapped[bool] = mapped_column(default=False)
    deleted: Mapped[bool] = mapped_column(default=False)
    retired: Mapped[bool] = mapped_column(default=False)
    """Whether all the entry's source messages are gone. The entry is exported as disabled until they return."""
    revision: Mapped[int]
    changed: Mapped[int]
    """Like `revision`, but it also rises when only the range or `retired` changes."""
    data: Mapped[JsonObject]

    book: Mapped[Book] = relationship()


class MessageSource(Base):
    __tablename__ = "message_sources"
    __table_args__ = (Index(None, "chat_id", "message_id"),)

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    chat_id: Mapped[int] = owned_by("chats.id", primary_key=True)
    message_id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str | None]


class EntrySource(Base):
    __tablename__ = "entry_sources"
    __table_args__ = (Index(None, "source_id"),)

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    source_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    hash: Mapped[str]


class Action(StrEnum):
    CREATED = "created"
    EDITED = "edited"
    DELETED = "deleted"
    RESTORED = "restored"
    REWOUND = "rewound"
    CONFIRMED = "confirmed"
    RENAMED = "renamed"
    RENUMBERED = "renumbered"
    DISABLED = "disabled"
    ENABLED = "enabled"
    RELINKED = "relinked"
    REDACTED = "redacted"


class EntryRevision(Base):
    __tablename__ = "revisions"

    entry_id: Mapped[int] = owned_by("entries.id", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    action: Mapped[str]
    job_id: Mapped[str | None] = mapped_column(index=True)
    """`None` if the user wrote the revision. This is not a foreign key, because revisions outlive their jobs."""
    created_at: Mapped[Time]
    chat_id: Mapped[int | None] = refers_to("chats.id")
    sources: Mapped[JsonObject]
    data: Mapped[JsonObject | None]
    """`None` if this revision deleted the entry."""
