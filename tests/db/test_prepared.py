"""A prepared statement must behave as the ORM's own would, on both databases."""

from contextlib import ExitStack, closing, suppress

import pytest
from sqlalchemy import bindparam, event, func, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import aliased

from lorewright.chats import chats
from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.db.drivers import is_outage
from lorewright.db.prepared import Prepared, PreparedWrite, store
from lorewright.db.tables import Book, Chat, Document, Entry
from lorewright.db.workspaces import DEFAULT_ID

ODD = {"text": "a NUL \0, half an emoji \ud83d and 100%", "big": 2**70}
NAMED = select(Chat).where(Chat.name == bindparam("name"))
ADD_DOCUMENT = PreparedWrite(insert(Document))


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        schema.migrate(database)
        with database.write(DEFAULT_ID) as tx:
            chats.create(tx, "bound", ODD).book = Book(workspace_id=DEFAULT_ID, name="Log", revision=1, read_only=True)
            chats.create(tx, "loose", None)
        yield database


def columns_of(row):
    values = {name: getattr(row, name) for name in inspect(type(row)).column_attrs.keys()} if row else {}  # noqa: SIM118
    return {name: (value, type(value)) for name, value in values.items()}


@pytest.mark.parametrize("name", ["bound", "loose"])
def test_an_object_and_its_relation_have_the_values_and_types_that_the_orm_gives(database, name):
    seen = []
    for query in (NAMED, Prepared(NAMED)):
        with database.read(DEFAULT_ID) as tx:
            chat = tx.one(query, name=name)
        seen.append((columns_of(chat), columns_of(chat.book)))
    assert seen[0] == seen[1]
    assert bool(seen[1][1]) == (name == "bound")


def test_an_object_is_the_sessions_own_so_its_changes_are_saved_or_rolled_back(database):
    with database.write(DEFAULT_ID) as tx:
        chat = tx.one(Prepared(NAMED), name="bound")
        assert chat is tx.one(NAMED, name="bound")
        chat.boundary, chat.book.name = 3, "Diary"
        with suppress(KeyError), tx.session.begin_nested():
            tx.one(Prepared(NAMED), name="loose").boundary = chat.boundary = 9
            tx.session.flush()
            raise KeyError
        assert tx.one(Prepared(NAMED), name="bound").boundary == 3
    with database.read(DEFAULT_ID) as tx:
        assert [(chat.boundary, chat.book and chat.book.name) for chat in chats.every(tx)] == [
            (3, "Diary"),
            (None, None),
        ]


_OTHER = aliased(Chat)
_WITH_A_BOOK = select(func.count()).select_from(Chat).join(Book)
PENDING = {
    "a filtered column": (lambda tx, chat: setattr(chat, "fork", 1), select(Chat).where(Chat.fork == 1)),
    "a selected column": (lambda tx, chat: setattr(chat, "fork", 1), select(func.max(Chat.fork))),
    "the order": (lambda tx, chat: setattr(chat, "name", "z"), select(Chat).order_by(Chat.name)),
    "an alias": (lambda tx, chat: setattr(chat, "fork", 1), select(_OTHER.id).where(_OTHER.fork == 1)),
    "a subquery": (
        lambda tx, chat: setattr(chat.book, "read_only", False),
        select(Chat).where(Chat.book_id.in_(select(Book.id).where(Book.read_only))),
    ),
    "a relation in a join": (lambda tx, chat: setattr(chat, "book", None), _WITH_A_BOOK),
    "a cascade": (lambda tx, chat: tx.session.delete(chat.book), select(func.count(Chat.book_id))),
    "a new row": (lambda tx, chat: tx.session.add(Chat(workspace_id=DEFAULT_ID, name="new")), select(Chat)),
}


@pytest.mark.parametrize(("change", "query"), PENDING.values(), ids=PENDING)
def test_it_sees_a_change_that_is_not_yet_written(database, change, query):
    with database.write(DEFAULT_ID) as tx:
        before = tx.all(query)
        change(tx, tx.one(NAMED, name="bound"))
        assert before != tx.all(Prepared(query)) == tx.all(query)


def test_a_change_that_cannot_alter_the_answer_waits(database):
    flushes = []
    with database.write(DEFAULT_ID) as tx:
        event.listen(tx.session, "before_flush", lambda *_: flushes.append(1))
        tx.one(Prepared(NAMED), name="bound").boundary = 3
        assert tx.one(Prepared(NAMED), name="bound").boundary == 3
        assert not flushes
    assert flushes


def test_a_row_is_not_found_by_the_name_that_it_has_given_up(database):
    with database.write(DEFAULT_ID) as tx:
        chats.get(tx, "bound").name = "renamed"
        assert (chats.find(tx, "bound"), chats.get(tx, "renamed").header) == (None, ODD)


def test_an_insert_converts_its_values_and_fails_without_showing_them(database):
    document = {"workspace_id": DEFAULT_ID, "collection": "notes", "key": "a", "data": ODD}
    with database.write(DEFAULT_ID) as tx:
        ADD_DOCUMENT(tx.session, document, document | {"key": "b"})
    with pytest.raises(IntegrityError) as refused, database.write(DEFAULT_ID) as tx:
        ADD_DOCUMENT(tx.session, document)
    assert "emoji" not in str(refused.value)
    assert not is_outage(refused.value)
    with database.read(DEFAULT_ID) as tx:
        assert tx.all(Prepared(select(Document.data))) == [ODD, ODD]


def test_an_object_is_stored_as_the_orm_would_store_it(database):
    def entry(book, uid):
        required = {"kind": "memory", "hash": "", "excerpt": False, "revision": 1, "changed": 1}
        return Entry(book_id=book.id, uid=uid, data=ODD, start=2, end=3, **required)

    with database.write(DEFAULT_ID) as tx:
        book = chats.get(tx, "bound").book
        tx.session.add(entry(book, 100))
        store(tx.session, entry(book, 101))
    with database.read(DEFAULT_ID) as tx:
        theirs, ours = tx.session.execute(select(Entry.__table__).where(Entry.uid >= 100)).mappings()
        assert {name for name in theirs if ours[name] != theirs[name]} == {"id", "uid"}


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


@pytest.mark.parametrize("query", [select(func.goodbye()), Prepared(select(func.goodbye()))])
def test_a_shutdown_that_is_announced_before_the_connection_closes_ends_it_too(postgres, query):
    announce = "BEGIN RAISE admin_shutdown; END"
    with closing(Database(postgres.new_database())) as database:
        schema.migrate(database)
        with database.writing() as session:
            session.execute(text(f"CREATE FUNCTION goodbye() RETURNS int LANGUAGE plpgsql AS '{announce}'"))
        with pytest.raises(DBAPIError) as lost, database.write(DEFAULT_ID) as tx:
            tx.all(query)
        assert lost.value.connection_invalidated
