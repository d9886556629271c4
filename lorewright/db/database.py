"""Database connections and transactions.

Only one transaction at a time writes to a workspace: SQLite uses `BEGIN IMMEDIATE`, and PostgreSQL locks the
workspace's row. So code inside `write` can read, decide and write without a race, and transactions cannot deadlock.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar, TypeVarTuple, cast

from sqlalchemy import ARRAY, CursorResult, Executable, Insert, Row, Select, bindparam, func, insert, select
from sqlalchemy.orm import Session

from lorewright.config import Config
from lorewright.db import drivers
from lorewright.db.keyring import Keyring
from lorewright.db.tables import Base, Job, Workspace
from lorewright.fair_lock import FairLocks

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_WORKSPACE = select(Workspace).where(Workspace.id == bindparam("id"))
_LOCKED_WORKSPACE = _WORKSPACE.with_for_update(key_share=True)


@cache
def _by_key(table: Any, columns: tuple[str, ...]) -> Select[Any]:
    query = select(table).filter_by(**{column: bindparam(column) for column in columns})
    return query.execution_options(autoflush=False)


@cache
def _insert_from_arrays(table: Any, columns: tuple[str, ...]) -> Insert:
    arrays = (bindparam(f"{name}_values", type_=ARRAY(table.__table__.c[name].type)) for name in columns)
    return insert(table).from_select(columns, select(func.unnest(*arrays).table_valued(*columns).render_derived()))


@dataclass
class Tx:
    """One transaction in one workspace.

    `first`, `one`, `all` and `row` load objects through the ORM. `rows`, `scalar` and `execute` use SQLAlchemy Core,
    which is faster. Every read sees the transaction's pending changes, unless its statement sets `autoflush=False`.
    """

    session: Session
    workspace: Workspace
    database: "Database"
    now: float = field(default_factory=time.time)
    jobs_changed: bool = False
    slots_changed: bool = False
    library_changed: bool = False
    """Whether something changed that a prompt which is already built may hold, other than its messages and settings."""
    ready_to_save: list[Job] = field(default_factory=list)
    """Jobs with a stored change set whose turn has come in this transaction."""
    only_presence: bool = False
    """It only notes what a tab is doing, which is no news to any tab."""
    outbox: list[Job] = field(default_factory=list)
    """Jobs to publish once this transaction has committed."""
    counted: defaultdict[tuple[str, str, str], float] = field(default_factory=lambda: defaultdict(float))
    """The amounts to add to the metrics' counters, by measure, kind and label."""
    _rows: dict[tuple[type, object], Any] = field(default_factory=dict)
    _once: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def is_read_only(self) -> bool:
        return self.session.bind is self.database.reader

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        """The result of `read`. A read-only transaction sees no changes, so it runs `read` only once for each key."""
        if not self.is_read_only:
            return read()
        if key not in self._once:
            self._once[key] = read()
        return cast(T, self._once[key])

    def first(self, query: Select[T]) -> T | None:
        return self.session.scalar(query.limit(1))

    def one(self, query: Select[T], **values: object) -> T | None:
        """Like `first`, for a query that already has a limit or matches one row at most."""
        return self.session.scalar(query, values)

    def all(self, query: Select[T], **values: object) -> list[T]:
        return cast(list[T], self.session.scalars(query, values).all())

    def row(self, table: type[T], **key: object) -> T | None:
        """The object with this unique key, or `None`. An object that exists is loaded once per transaction."""
        cache_key = table, tuple(key.items())
        row = self._rows.get(cache_key)
        if not self._has_key(row, key):
            query = _by_key(cast(Hashable, table), tuple(key))
            if self.session.deleted:  # a deletion can cascade to any table
                self._autoflush()
            row = self.one(query, **key)
            # The key is unique, so pending changes matter only if no object has it yet.
            if not self._has_key(row, key) and (self.session.new or self.session.dirty):
                self._autoflush()
                row = self.one(query, **key)
            self._rows[cache_key] = row
        return row

    def keep(self, row: object, **key: object) -> None:
        """Let `row` find an object that another query has loaded."""
        self._rows[type(row), tuple(key.items())] = row

    def rows(self, query: Select[*Ts], **values: object) -> Sequence[Row[*Ts]]:
        """The rows of a query that selects columns rather than objects."""
        return self._select(query, values).all()

    def scalar(self, query: Select[T], **values: object) -> T | None:
        """The first value of a query that selects one column, or `None` if there is no row."""
        return self._select(query, values).scalar()

    def execute(self, statement: Executable, *rows: Mapping[str, object]) -> None:
        """Run a write once for each of `rows`. It neither flushes the session nor updates the session's objects."""
        self.session.connection().execute(statement, rows)

    def insert(self, table: type[Base], rows: Sequence[Mapping[str, object]]) -> None:
        """Insert rows that set the same columns, as `execute` would. PostgreSQL gets them in one statement."""
        if self.database.file:
            self.execute(insert(table), *rows)
        else:
            columns = {f"{name}_values": [row[name] for row in rows] for name in rows[0]}
            self.execute(_insert_from_arrays(cast(Hashable, table), tuple(rows[0])), columns)

    def expect_growth(self) -> None:
        """Call before adding many rows. PostgreSQL would keep the plans that it made while the tables were small."""
        if not self.database.file:
            self.session.connection().exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")

    def next_revision(self) -> int:
        self.workspace.revision += 1
        return self.workspace.revision

    def _has_key(self, row: object, key: Mapping[str, object]) -> bool:
        return row is not None and row in self.session and all(getattr(row, name) == key[name] for name in key)

    def _select(self, query: Select[*Ts], values: Mapping[str, object]) -> CursorResult[*Ts]:
        if query.get_execution_options().get("autoflush", True):
            self._autoflush()
        return self.session.connection().execute(query, values)

    def _autoflush(self) -> None:
        if self.session.autoflush:
            self.session.flush()


class Database:
    def __init__(self, url: str, keyring: Keyring | None = None) -> None:
        """A database that is only copied or migrated needs no `keyring`."""
        self._keyring = keyring
        self.url = drivers.parse_url(url)
        self._write_locks = FairLocks()
        self.file = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        """The SQLite file, or `None` on PostgreSQL."""
        if self.file:
            self.reader, self.writer = drivers.sqlite(self.url), drivers.sqlite(self.url)
            self._autocommit = self.reader
        else:
            self.writer = drivers.postgres(self.url)
            self.reader = self.writer.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            self._autocommit = self.writer.execution_options(isolation_level="AUTOCOMMIT")

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.database, Keyring(config))

    @property
    def keyring(self) -> Keyring:
        assert self._keyring, "open the database with Database.of"
        return self._keyring

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A read-only session that sees one consistent snapshot of every workspace."""
        with Session(self.reader, autoflush=False) as session:
            if self.file:
                session.connection().exec_driver_sql("BEGIN")
            yield session
            if not (connection := session.connection()).invalidated:
                connection.commit()  # after a rollback, psycopg would prepare all its statements again

    def look_up(self, query: Select[T], **values: object) -> T | None:
        """Read one value without the cost of a session or a transaction."""
        return next(iter(self.look_up_all(query, **values)), None)

    def look_up_all(self, query: Select[T], **values: object) -> Sequence[T]:
        with self._autocommit.connect() as connection:
            return connection.scalars(query, values).all()

    def look_up_rows(self, query: Select[*Ts], **values: object) -> Sequence[Row[*Ts]]:
        with self._autocommit.connect() as connection:
            return connection.execute(query, values).all()

    def write_lock_of(self, workspace_id: int | None) -> Hashable:
        """A value that is equal for workspaces whose writes take turns. On SQLite, all do."""
        return None if self.file else workspace_id

    @contextmanager
    def writing(self, workspace_id: int | None = None, *, first: bool = False) -> Iterator[Session]:
        """A session that commits at the end. With `first`, it goes ahead of this process's waiting writers."""
        lock = self._write_locks.take(self.write_lock_of(workspace_id), first=first)
        with lock, Session(self.writer, expire_on_commit=False) as session, session.begin():
            drivers.begin_writing(session.connection())
            yield session

    @contextmanager
    def read(self, workspace_id: int) -> Iterator[Tx]:
        with self.reading() as session:
            yield Tx(session, session.scalars(_WORKSPACE, {"id": workspace_id}).one(), self)

    @contextmanager
    def write(self, workspace_id: int) -> Iterator[Tx]:
        with self.writing(workspace_id) as session:
            yield Tx(session, session.scalars(_LOCKED_WORKSPACE, {"id": workspace_id}).one(), self)

    def scrub(self, *, rebuild: bool = False) -> None:
        """Empty SQLite's write-ahead log, where deleted text would otherwise remain.

        `rebuild` first rewrites the whole file, because a row that once moved between pages may have left a copy.
        """
        if self.file:
            with self._write_locks.take(None), closing(self.writer.raw_connection()) as connection:
                if rebuild:
                    connection.cursor().execute("VACUUM")
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()
