"""Transactions.

Writes to one workspace take turns: on SQLite through `BEGIN IMMEDIATE`, on PostgreSQL by locking the workspace's
row. So code inside `write` can read, decide and write without a race, and no two transactions can deadlock.
"""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple, cast

from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import Session

from lorewright.db import drivers
from lorewright.db.prepared import Prepared
from lorewright.db.tables import Job, Workspace
from lorewright.fair_lock import FairLocks

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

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
        self.url = drivers.checked(url)
        self._turns = FairLocks()
        if self.file:
            self.reader = drivers.sqlite(self.url, "BEGIN")
            self.writer = drivers.sqlite(self.url, "BEGIN IMMEDIATE")
            self._plain_reader = self.reader
        else:
            self.writer = drivers.postgres(self.url)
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
            if not (connection := session.connection()).invalidated:
                connection.commit()  # after a rollback, psycopg would prepare all its statements anew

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
