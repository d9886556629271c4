"""Connections and transactions.

Writes to one workspace take turns: on SQLite through `BEGIN IMMEDIATE`, on PostgreSQL by locking the workspace's
row. So code inside `write` can read, decide and write without a race, and no two transactions can deadlock.
"""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple, cast

from sqlalchemy import URL, Connection, Engine, Select, bindparam, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError, OperationalError, TimeoutError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

from lorewright.errors import Invalid
from lorewright.store.prepared import Prepared, driver_cursor
from lorewright.store.tables import Job, Workspace
from lorewright.store.turns import Turns

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# A frozen process must not hold its workspace's lock for ever.
_POSTGRES_OPTIONS = "-c idle_in_transaction_session_timeout=60s"

# The connection that was used last still has its statements prepared and its pages cached.
_POOL: dict[str, Any] = {"pool_size": 10, "pool_use_lifo": True, "hide_parameters": True}
_TRUSTED_WHILE_IDLE = 0.25

_SQLITE_OUTAGES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_POSTGRES_OUTAGES = ("08", "53", "57", "58")  # classes of SQLSTATE: connection, resources, shutdown, system

_WITH_ID = select(Workspace).where(Workspace.id == bindparam("id"))
_WORKSPACE, _LOCKED_WORKSPACE = Prepared(_WITH_ID), Prepared(_WITH_ID.with_for_update(key_share=True))


@cache
def _by_key(table: Any, columns: tuple[str, ...]) -> Prepared[Any]:
    return Prepared(select(table).filter_by(**{column: bindparam(column) for column in columns}))


@dataclass
class Tx:
    """One transaction in one workspace."""

    session: Session
    workspace: Workspace
    now: float = field(default_factory=time.time)
    jobs_changed: bool = False
    slots_changed: bool = False
    outbox: list[Job] = field(default_factory=list)
    """Jobs to publish once this transaction has committed."""
    counted: defaultdict[tuple[str, str, str], float] = field(default_factory=lambda: defaultdict(float))
    """What it adds to the tallies."""
    _rows: dict[tuple[type, object], Any] = field(default_factory=dict)

    def first(self, query: Select[T]) -> T | None:
        return self.session.scalar(query.limit(1))

    def one(self, query: Select[T] | Prepared[T], **values: object) -> T | None:
        """For a query that has its limit already."""
        return next(iter(self.all(query, **values)), None)

    def all(self, query: Select[T] | Prepared[T], **values: object) -> list[T]:
        if isinstance(query, Prepared):
            return [value for (value,) in self.rows(query, **values)]
        return list(self.session.scalars(query, values))

    def rows(self, query: Prepared[*Ts], **values: object) -> list[tuple[*Ts]]:
        return query.rows(self.session, values)

    def row(self, table: type[T], **key: object) -> T | None:
        """The row with this unique key. It is read once a transaction, and one that is missing each time."""
        known = table, tuple(key.items())
        row = self._rows.get(known)
        if row is None or row not in self.session or any(getattr(row, name) != key[name] for name in key):
            row = self._rows[known] = self.one(_by_key(cast(Hashable, table), tuple(key)), **key)
        return row

    def next_revision(self) -> int:
        self.workspace.revision += 1
        return self.workspace.revision


class Database:
    def __init__(self, url: str) -> None:
        self.url = _checked(url)
        self._turns = Turns()
        if self.file:
            self.reader = _sqlite(self.url, "BEGIN")
            self.writer = _sqlite(self.url, "BEGIN IMMEDIATE")
            self._plain_reader = self.reader
        else:
            self.writer = _postgres(self.url)
            self.reader = self.writer.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            self._plain_reader = self.writer.execution_options(isolation_level="AUTOCOMMIT")

    @property
    def file(self) -> Path | None:
        return Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A consistent view of every workspace."""
        with Session(self.reader, autoflush=False) as session:
            yield session
            session.connection().commit()  # after a rollback, psycopg would prepare all its statements anew

    def look_up(self, query: Prepared[T], **values: object) -> T | None:
        """One value, without the cost of a session."""
        with self._plain_reader.connect() as connection:
            return next((cast(T, row[0]) for row in query.cells(connection, values)), None)

    @contextmanager
    def writing(self, workspace_id: int | None = None, *, first: bool = False) -> Iterator[Session]:
        turn = self._turns.take(None if self.file else workspace_id, first=first)
        with turn, Session(self.writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def read(self, workspace_id: int) -> Iterator[Tx]:
        with self.reading() as session:
            yield Tx(session, _WORKSPACE.rows(session, {"id": workspace_id})[0][0])

    @contextmanager
    def write(self, workspace_id: int) -> Iterator[Tx]:
        with self.writing(workspace_id) as session:
            yield Tx(session, _LOCKED_WORKSPACE.rows(session, {"id": workspace_id})[0][0])

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, where deleted text would otherwise linger."""
        if self.file:
            with self._turns.take(None), closing(self.writer.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()


def is_outage(error: BaseException) -> bool:
    """Whether the database is down, busy or full, so that the very same statement will work later."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, TimeoutError)
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
    if error.connection_invalidated:
        return True
    state: str | None = getattr(error.orig, "sqlstate", None)  # nothing, if no server answered
    return state.startswith(_POSTGRES_OUTAGES) if state else isinstance(error, OperationalError)


def _checked(text: str) -> URL:
    try:
        url = make_url(text.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql") or url.database == ":memory:":
        raise Invalid(
            "bad_config",
            "LOREWRIGHT_DATABASE_URL is not a SQLite or PostgreSQL address.",
            "It looks like postgresql://user:password@host/name or sqlite:///path/to/file.",
        )
    return url


def _sqlite(url: URL, begin: str) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # the driver's own BEGIN comes too late to prevent lost updates
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        with driver_cursor(connection, begin) as cursor:
            cursor.execute(begin)

    return engine


def _postgres(url: URL) -> Engine:
    try:
        options = {"connect_timeout": 10, "options": _POSTGRES_OPTIONS}
        engine = create_engine(url, connect_args=options, max_overflow=10, **_POOL)
    except ImportError:
        hint = "Install Lorewright with its `postgres` extra."
        raise Invalid("bad_config", "The PostgreSQL driver is not installed.", hint) from None

    @event.listens_for(engine, "checkin")
    def note_time(_: object, entry: ConnectionPoolEntry) -> None:
        entry.info["idle_since"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def ping(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
        """`pool_pre_ping`, but not for a connection that has only just worked."""
        if time.monotonic() - entry.info.get("idle_since", math.inf) > _TRUSTED_WHILE_IDLE:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise DisconnectionError from error

    return engine
