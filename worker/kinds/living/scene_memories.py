"""The scene memories as material for the summary and the recap, which then need not read the messages again."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select

from lorewright.books import coverage, entry_sources
from lorewright.books.entry_fields import EntryKind, content_of, stands_for_its_messages
from lorewright.chats import chats
from lorewright.chats.messages import Message
from lorewright.context.prompt.story_so_far import MOST_MEMORIES, is_in_use, tokens_to_tell
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry
from lorewright.ranges import Span


def in_place_of(tx: Tx, chat: Chat, messages: Sequence[Message]) -> Iterator[tuple[str, set[int]]]:
    """Yield the public text and the message ids of each memory that was written from these messages as they are."""
    hashes = {message.id: message.hash for message in messages}
    for entry in coverage.covered(tx, chat, Span(messages[0].position, messages[-1].position)) if messages else ():
        read = _read_for(tx, chat, entry)
        if _is_usable(entry) and read.items() <= hashes.items():
            yield content_of(entry.data), set(read)


def latest_texts(tx: Tx, chat: Chat, count: int) -> list[str]:
    """The chat's last memories that are not stale, oldest first."""
    found = coverage.memories_before(tx, chat, chat.message_count, count)
    return [
        content_of(entry.data)
        for entry in found
        if _is_usable(entry) and (read := _read_for(tx, chat, entry)) and chats.current_hashes(tx, chat, read) == read
    ]


def after(tx: Tx, chat: Chat, position: int) -> list[Entry]:
    """The memories that the story so far tells after a summary that reaches `position`, newest first."""
    memories = select(Entry).filter_by(chat_id=chat.id, book_id=chat.book_id, kind=EntryKind.MEMORY, deleted=False)
    newest_first = memories.where(Entry.end > position).order_by(Entry.end.desc())
    return [entry for entry in tx.all(newest_first.limit(MOST_MEMORIES)) if is_in_use(entry)]


def overflow(sizes: Sequence[int], room: int) -> bool:
    """Whether memories of these sizes, newest first, leave the story so far no room for another like the last."""
    return len(sizes) > 1 and (len(sizes) >= MOST_MEMORIES or tokens_to_tell([sizes[0], *sizes]) > room)


def _is_usable(entry: Entry) -> bool:
    return is_in_use(entry) and stands_for_its_messages(entry.data)


def _read_for(tx: Tx, chat: Chat, entry: Entry) -> dict[int, str]:
    return {id_: hash_ for id_, hash_ in entry_sources.of(tx, entry, chat).messages.items() if hash_}
