"""Branching and continuing chats. A branch inherits only what was made from messages up to its fork."""

import secrets
from collections.abc import Mapping

from sqlalchemy import select

from lorewright.books import books, coverage
from lorewright.books.inheritance import BookInheritance
from lorewright.chats import chat_header, chats
from lorewright.chats.branches import copy_messages, create_like
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, StoredMessage
from lorewright.living import following, stories
from lorewright.ranges import require_position
from lorewright.workflows import redacting


def branch(
    tx: Tx, parent: Chat, name: str, at: int, named: Mapping[str, str] | None = None, *, inherit: bool = True
) -> Chat:
    """Create a chat from the parent's messages 0 to `at`.

    `named` gives the names that copies of the parent's books already have in SillyTavern. Without `inherit`, the branch
    gets no main book, because it brings its own.
    """
    require_position(at, parent.message_count)
    chat = create_like(tx, parent, name, chat_header.for_new_chat(parent.header, branch_of=parent.name))
    chat.parent_id, chat.players = parent.id, parent.players
    chat.continues_id, chat.also_continues, chat.continues_chosen = parent.continues_id, parent.also_continues, True
    chat.family = parent.family = parent.family or secrets.token_hex(8)
    chat.message_count = chat.fork = at + 1
    chat.next_message_id, chat.read_only_from = parent.next_message_id, parent.read_only_from
    chat.allowance = parent.allowance  # what automation skipped there is missing here too
    copy_messages(tx, parent, chat, at)

    inheritance = BookInheritance(tx, parent, chat, set(tx.all(select(StoredMessage.id).filter_by(chat_id=chat.id))))
    inheritance.inherit_books(named or {}, include_main=inherit)
    following.inherit(tx, parent, chat, inheritance.message_ids)
    redacting.redact_trackers(tx, chat)
    reaches_the_fork = parent.boundary is not None and parent.boundary > at
    chat.boundary = coverage.end_of_memories(tx, chat) if reaches_the_fork else parent.boundary
    return chat


def continue_in(tx: Tx, old: Chat, name: str) -> Chat:
    """Continue the story in another chat, new or existing, with the same book and settings and its own boundary."""
    chat = chats.find(tx, name) or create_like(tx, old, name, chat_header.for_new_chat(old.header, branch_of=None))
    stories.choose(tx, chat, old)
    chat.settings, chat.players = old.settings | chat.settings, chat.players or old.players
    books.bind(tx, chat, books.for_saving(tx, old))
    chat.boundary = coverage.end_of_memories(tx, chat)
    return chat
