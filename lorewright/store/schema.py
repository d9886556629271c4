"""Bringing a database up to this version's schema."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from lorewright import resources
from lorewright.errors import Conflict
from lorewright.store.database import Database

_MIGRATION_LOCK = 0x4C6F7265


def version_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def known_versions(scripts: Path = resources.MIGRATIONS) -> list[str]:
    """The latest first."""
    return [script.revision for script in ScriptDirectory.from_config(_alembic(scripts)).walk_revisions()]


def migrate(database: Database, *, scripts: Path = resources.MIGRATIONS) -> Path | None:
    """Upgrade in one transaction, however many processes try at once. Returns the copy made of a SQLite file."""
    config, known = _alembic(scripts), known_versions(scripts)
    with database.writing() as session:
        if not database.file:
            session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        version = version_of(session.connection())
        if version == known[0]:
            return None
        if version and version not in known:
            raise Conflict(
                "database_too_new",
                f"The database has schema {version}, which only a newer Lorewright knows.",
                "Upgrade Lorewright. Nothing was changed.",
            )
        copy = _copy(database.file, version) if version and database.file else None
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")
        return copy


def _alembic(scripts: Path) -> Config:
    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def _copy(file: Path, version: str) -> Path:
    copy = file.with_name(f"{file.stem}.before-upgrade-from-{version}{file.suffix}")
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return copy
