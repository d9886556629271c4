"""Backups are SQLite files whichever database is in use, so a restore can also move data between the two."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Text, cast, delete, func, select, text, update
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.db.tables import (
    KEY_COLUMNS,
    Base,
    Book,
    Chat,
    Entry,
    Job,
    Stage,
    Token,
    UploadPart,
    Workspace,
)
from lorewright.errors import Invalid

_ROWS_AT_ONCE = 1000
_KEYS: dict[Any, str] = {column.class_: column.key for column in KEY_COLUMNS}


def back_up(database: Database, file: Path) -> None:
    """Write a snapshot of the database, without provider keys. The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        partial = Path(scratch, "backup.db")
        with closing(Database(f"sqlite:///{partial}")) as copy:
            schema.migrate(copy)
            with database.reading() as source, copy.writing() as target:
                _replace_everything(source.connection(), target.connection())
                for table, field in _KEYS.items():
                    target.execute(update(table).values({field: None}))
        partial.replace(file)


@contextmanager
def opened(file: Path) -> Iterator[Database]:
    """Open a temporary copy of the backup, checked and migrated to this version. The file is never changed."""
    with tempfile.TemporaryDirectory() as scratch:
        scratch_file = shutil.copyfile(file, Path(scratch, "backup.db"))
        with closing(Database(f"sqlite:///{scratch_file}")) as copy:
            _require_backup(copy)
            schema.migrate(copy)
            yield copy


def restore(database: Database, backup: Database) -> None:
    """Replace all data in one transaction, so that a running service never sees a mixture of old and new."""
    with backup.reading() as source, database.writing() as target:
        _restore(source, target)


def _require_backup(copy: Database) -> None:
    try:
        with copy.reading() as session:
            if schema.version_of(session.connection()) and session.scalar(text("PRAGMA quick_check")) == "ok":
                return
    except DatabaseError:
        pass
    raise Invalid("not_a_backup", "This is not a Lorewright backup, or it is damaged.", "Nothing was changed.")


def _restore(source: Session, target: Session) -> None:
    counters = target.execute(select(Workspace.revision, Workspace.jobs_version).with_for_update()).all()
    with _keeping_tokens(target), _keeping_keys(target):
        _replace_everything(source.connection(), target.connection())
    # Counters are raised and cache keys replaced, so that no client or cache mistakes restored data for its own.
    increment = 1 + max(max(row) for row in counters)
    for counter in (Workspace.revision, Workspace.jobs_version, Chat.revision, Book.revision, Entry.changed):
        target.execute(update(counter.class_).values({counter: counter + increment}))
    target.execute(update(Workspace).where(Workspace.fact_era.is_not(None)).values(fact_era=secrets.token_hex(8)))
    target.execute(update(Chat).values(key=secrets.token_hex(8) + cast(Chat.id, Text)))
    target.execute(update(Job).filter_by(stage=Stage.SLOT).values(lease=None))
    in_flight = Job.stage.in_([Stage.SENT, Stage.WORKING])
    target.execute(update(Job).where(in_flight).values(lease=None, due_at=time.time()))


@contextmanager
def _keeping_tokens(target: Session) -> Iterator[None]:
    """Keep the current tokens across a restore: a revoked one must not return, and a newer one must keep working."""
    in_use = list(target.scalars(select(Workspace.name).where(Workspace.revision > 0)))
    tokens = target.execute(select(Workspace.name, Token.hash, Token.prefix, Token.label, Token.created_at).join(Token))
    live_tokens = tokens.all()
    yield
    ids = dict(target.execute(select(Workspace.name, Workspace.id).where(Workspace.name.in_(in_use))).all())
    target.execute(delete(Token).where(Token.workspace_id.in_(ids.values())))
    for name, hash_, prefix, label, created_at in live_tokens:
        if name in ids:
            target.add(Token(workspace_id=ids[name], hash=hash_, prefix=prefix, label=label, created_at=created_at))


@contextmanager
def _keeping_keys(target: Session) -> Iterator[None]:
    """Keep each current provider key whose address is the same after the restore, since a backup holds no keys."""

    def holders() -> Iterator[tuple[object, object, str]]:
        for table, field in _KEYS.items():
            for workspace, row in target.execute(select(Workspace.name, table).join(table)).all():
                yield (workspace, field, getattr(row, "name", None), row.data["base_url"]), row, field

    live = {place: getattr(row, field) for place, row, field in holders()}
    target.expunge_all()
    yield
    for place, row, field in holders():
        setattr(row, field, live.get(place))


def _replace_everything(source: Connection, target: Connection) -> None:
    tables = Base.metadata.sorted_tables
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        if table is UploadPart.__table__:
            continue
        # A chat may continue one that was imported after it, so such links are set once all rows are in.
        to_itself = [key.parent.name for key in table.foreign_keys if key.column.table is table]
        linked = []
        rows = source.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
        for batch in rows.partitions():
            target.execute(table.insert(), [dict(row) | dict.fromkeys(to_itself) for row in batch])
            linked += [row for row in batch if any(row[name] for name in to_itself)]
        for row in linked:
            target.execute(table.update().filter_by(id=row["id"]).values({name: row[name] for name in to_itself}))
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
