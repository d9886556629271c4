"""What differs between SQLite and PostgreSQL: how each is opened, and how each reports an outage."""

import math
import re
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.engine.interfaces import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError, InvalidatePoolError, OperationalError, TimeoutError
from sqlalchemy.pool import ConnectionPoolEntry

from lorewright import limits, private_files
from lorewright.errors import Invalid

# A frozen process must not hold its workspace's lock for ever.
_IDLE_LIMIT = "idle_in_transaction_session_timeout = '60s'"
_PASSWORD = re.compile(r"^([^:]+://[^:/@]*:)(.*?)(?=@[^@/?]*(/[^@?]*)?(\?.*)?$)")
"""The start of a URL, and its password. SQLAlchemy would end the password at its first `@`."""

# The connection that was used last still has its statements prepared and its pages cached.
_POOL: dict[str, Any] = {"pool_size": 10, "pool_use_lifo": True, "hide_parameters": True}
_TRUSTED_WHILE_IDLE = 0.25

# Without the size limit, the log would stay as large as the largest import.
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
    "cache_size=-500",  # kilobytes for each connection; the system caches the file too
    f"journal_size_limit={8 * limits.MB}",
)
_SQLITE_OUTAGES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_POSTGRES_OUTAGES = ("08", "53", "57", "58")  # classes of SQLSTATE: connection, resources, shutdown, system
_POSTGRES_DISCONNECTS = ("08", "57P")


def is_outage(error: BaseException) -> bool:
    """Whether the database is down, busy or full, so that the very same statement will work later."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, TimeoutError)
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
    if error.connection_invalidated:
        return True
    state: str | None = getattr(error.orig, "sqlstate", None)  # None if no server answered
    return state.startswith(_POSTGRES_OUTAGES) if state else isinstance(error, OperationalError)


def _ends_the_session(error: BaseException | None) -> bool:
    """Whether PostgreSQL announced a disconnection. psycopg may report that before it sees the connection close."""
    if error is None:
        return False
    state: str = getattr(error, "sqlstate", None) or ""
    return state.startswith(_POSTGRES_DISCONNECTS) or _ends_the_session(error.__context__)


def parse_url(text: str) -> URL:
    text = _PASSWORD.sub(lambda found: found[1] + found[2].replace("@", "%40"), text)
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


def begin_writing(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    elif connection.info["pooled"]:
        connection.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT}")


def sqlite(url: URL) -> Engine:
    """An engine that opens no transaction by itself. The caller sends `BEGIN` or `BEGIN IMMEDIATE`."""
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # SQLite gives a new log and its index the mode of the database.
        private_files.restrict(*(Path(f"{url.database}{suffix}") for suffix in ("", "-wal", "-shm")))
        connection.isolation_level = None  # the driver's own BEGIN comes too late to prevent lost updates
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def postgres(url: URL) -> Engine:
    try:
        engine = create_engine(url, connect_args={"connect_timeout": 10}, max_overflow=10, **_POOL)
    except ImportError:
        hint = "Install Lorewright with its “postgres” extra."
        raise Invalid("bad_config", "The PostgreSQL driver is not installed.", hint) from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, entry: ConnectionPoolEntry) -> None:
        # A pooler such as PgBouncer announces a process id of its own. It may run each transaction in another
        # session, so settings and prepared statements must not outlast one.
        (process_id,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        entry.info["pooled"] = process_id != connection.info.backend_pid
        if entry.info["pooled"]:
            connection.prepare_threshold = None
        else:
            connection.execute(f"SET {_IDLE_LIMIT}")
        connection.commit()

    @event.listens_for(engine, "handle_error")
    def notice_disconnect(context: ExceptionContext) -> None:
        context.is_disconnect |= _ends_the_session(context.original_exception)

    @event.listens_for(engine, "checkin")
    def note_time(_: object, entry: ConnectionPoolEntry) -> None:
        entry.info["idle_since"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def ping(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
        """Like `pool_pre_ping`, but it skips a connection that was used a moment ago."""
        if time.monotonic() - entry.info.get("idle_since", math.inf) > _TRUSTED_WHILE_IDLE:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise InvalidatePoolError from error

    return engine
