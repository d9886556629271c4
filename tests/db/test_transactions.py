"""What a transaction reads and writes, and how it fails, on both databases."""

import json
from contextlib import ExitStack, closing, suppress

import pytest
from sqlalchemy import bindparam, event, func, insert, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import aliased

from lorewright.books.entries import EntryWriter
from lorewright.chats import chats
from lorewright.db import schema
from lorewright.db.database import Database, Tx
from lorewright.db.drivers import is_outage
from lorewright.db.tables import Book, Chat, Document, Entry, MessageSource
from lorewright.db.workspaces import DEFAULT_ID

ODD = {"text": "a NUL \0, half an emoji \ud83d and 100%", "big": 2**70}
DEEP = json.loads('{"a":' * 250 + "1" + "}" * 250)
NAMED = select(Chat).where(Chat.name == bindparam("name"))
ADD_DOCUMENT = insert(Document)


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        schema.migrate(database)
        with database.write(DEFAULT_ID) as tx:
            chats.create(tx, "bound", ODD).book = Book(workspace_id=DEFAULT_ID, name="Log", revision=1, read_only=True)
            chats.create(tx, "loose", None)
        yield database


def test_an_object_is_the_sessions_own_so_its_changes_are_saved_or_rolled_back(database):
    with database.write(DEFAULT_ID) as tx:
        chat = chats.get(tx, "bound")
        assert chat is tx.one(NAMED, name="bound")
        chat.boundary, chat.book.name = 3, "Diary"
        with suppress(KeyError), tx.session.begin_nested():
            chats.get(tx, "loose").boundary = chat.boundary = 9
            tx.session.flush()
            raise KeyError
        assert chats.get(tx, "bound").boundary == 3
    with database.read(DEFAULT_ID) as tx:
        assert [(chat.boundary, chat.book and chat.book.name) for chat in chats.every(tx)] == [
            (3, "Diary"),
            (None, None),
        ]


@pytest.mark.parametrize("hashes", [[None], [None, None], ["NULL", None, 'a "b", {c}\\', ""]])
def test_rows_that_are_inserted_together_keep_their_values(database, hashes):
    with database.write(DEFAULT_ID) as tx:
        chat = chats.get(tx, "bound")
        entry = EntryWriter(tx).add(chat.book, {})
        rows = [(entry.id, chat.id, 2**40 * number, hash_) for number, hash_ in enumerate(hashes)]
        columns = "entry_id", "chat_id", "message_id", "hash"
        tx.insert(MessageSource, [dict(zip(columns, row, strict=True)) for row in rows])
        assert tx.rows(select(*MessageSource.__table__.c[columns]).order_by(MessageSource.message_id)) == rows


_OTHER = aliased(Chat)
_WITH_A_BOOK = select(func.count()).select_from(Chat).join(Book)
PENDING = {
    "a filtered column": (lambda tx, chat: setattr(chat, "fork", 1), select(Chat.id).where(Chat.fork == 1)),
    "a selected column": (lambda tx, chat: setattr(chat, "fork", 1), select(func.max(Chat.fork))),
    "the order": (lambda tx, chat: setattr(chat, "name", "z"), select(Chat.id).order_by(Chat.name)),
    "an alias": (lambda tx, chat: setattr(chat, "fork", 1), select(_OTHER.id).where(_OTHER.fork == 1)),
    "a subquery": (
        lambda tx, chat: setattr(chat.book, "read_only", False),
        select(Chat.id).where(Chat.book_id.in_(select(Book.id).where(Book.read_only))),
    ),
    "a relation in a join": (lambda tx, chat: setattr(chat, "book", None), _WITH_A_BOOK),
    "a cascade": (lambda tx, chat: tx.session.delete(chat.book), select(func.count(Chat.book_id))),
    "a new row": (lambda tx, chat: tx.session.add(Chat(workspace_id=DEFAULT_ID, name="new")), select(Chat.id)),
}


@pytest.mark.parametrize(("change", "query"), PENDING.values(), ids=PENDING)
def test_a_core_read_sees_a_change_that_is_not_yet_written(database, change, query):
    with database.write(DEFAULT_ID) as tx:
        before = tx.rows(query)
        change(tx, tx.one(NAMED, name="bound"))
        assert before != tx.rows(query) == tx.session.execute(query).all()


def test_finding_a_row_by_its_key_does_not_flush_other_changes(database):
    flushes = []
    with database.write(DEFAULT_ID) as tx:
        event.listen(tx.session, "before_flush", lambda *_: flushes.append(1))
        chats.get(tx, "bound").boundary = 3
        assert (chats.get(tx, "loose").boundary, chats.get(tx, "bound").boundary) == (None, 3)
        assert not flushes
    assert flushes


def test_a_row_is_found_as_soon_as_it_is_added_and_not_once_it_is_deleted(database):
    with database.write(DEFAULT_ID) as tx:
        tx.session.add(new := Chat(workspace_id=DEFAULT_ID, name="new"))
        assert chats.find(tx, "new") is new
        tx.session.delete(tx.one(NAMED, name="loose"))
        assert chats.find(tx, "loose") is None


def test_a_name_that_passes_to_another_row_finds_that_row(database):
    with database.write(DEFAULT_ID) as tx:
        bound, loose = chats.get(tx, "bound"), chats.get(tx, "loose")
        bound.name, loose.name = "renamed", "bound"
        assert chats.find(tx, "bound") is loose


def test_a_row_is_not_found_by_the_name_that_it_has_given_up(database):
    with database.write(DEFAULT_ID) as tx:
        chats.get(tx, "bound").name = "renamed"
        assert (chats.find(tx, "bound"), chats.get(tx, "renamed").header) == (None, ODD)


def test_an_insert_converts_its_values_and_fails_without_showing_them(database):
    document = {"workspace_id": DEFAULT_ID, "collection": "notes", "key": "a", "data": ODD}
    with database.write(DEFAULT_ID) as tx:
        tx.execute(ADD_DOCUMENT, document, document | {"key": "b"})
    with pytest.raises(IntegrityError) as refused, database.write(DEFAULT_ID) as tx:
        tx.execute(ADD_DOCUMENT, document)
    assert "emoji" not in str(refused.value)
    assert not is_outage(refused.value)
    with database.read(DEFAULT_ID) as tx:
        assert tx.all(select(Document.data)) == [ODD, ODD]


def test_an_object_is_stored_as_the_orm_would_store_it(database):
    def entry(book, uid):
        required = {"kind": "memory", "hash": "", "excerpt": False, "revision": 1, "changed": 1}
        return Entry(book_id=book.id, uid=uid, data=ODD, start=2, end=3, **required)

    with database.write(DEFAULT_ID) as tx:
        book = chats.get(tx, "bound").book
        tx.session.add(entry(book, 100))
        tx.execute(insert(Entry), entry(book, 101).column_values())
    with database.read(DEFAULT_ID) as tx:
        theirs, ours = tx.session.execute(select(Entry.__table__).where(Entry.uid >= 100)).mappings()
        assert {name for name in theirs if ours[name] != theirs[name]} == {"id", "uid"}


@pytest.mark.parametrize("value", [ODD, {"big": -(2**70), "small": 5e-324, "zero": -0.0, "whole": 1.0}, DEEP])
def test_json_comes_back_as_it_was_stored(database, value):
    with database.write(DEFAULT_ID) as tx:
        chats.get(tx, "loose").header = value
    with database.read(DEFAULT_ID) as tx:
        assert repr(chats.get(tx, "loose").header) == repr(value)


def test_a_connection_that_dies_is_an_outage_and_is_replaced(postgres):
    with closing(Database(postgres.new_database())) as database:
        schema.migrate(database)
        with pytest.raises(DBAPIError) as lost, closing(ExitStack()) as held:  # which, like a job, hides the error
            tx = held.enter_context(database.read(DEFAULT_ID))
            own = tx.session.scalar(text("SELECT pg_backend_pid()"))
            with database.reading() as other:
                other.execute(text(f"SELECT pg_terminate_backend({own}, 10000)"))
            chats.find(tx, "any")
        assert is_outage(lost.value)
        with database.write(DEFAULT_ID) as tx:
            assert chats.find(tx, "any") is None


@pytest.mark.parametrize("read", [Tx.all, Tx.rows])
def test_a_shutdown_that_is_announced_before_the_connection_closes_ends_it_too(postgres, read):
    announce = "BEGIN RAISE admin_shutdown; END"
    with closing(Database(postgres.new_database())) as database:
        schema.migrate(database)
        with database.writing() as session:
            session.execute(text(f"CREATE FUNCTION goodbye() RETURNS int LANGUAGE plpgsql AS '{announce}'"))
        with pytest.raises(DBAPIError) as lost, database.write(DEFAULT_ID) as tx:
            read(tx, select(func.goodbye()))
        assert lost.value.connection_invalidated
