"""Bringing a database up to this version's schema."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, func, insert, inspect, select

from lorewright import private_files, resources
from lorewright.db.database import Database
from lorewright.db.tables import Base, Workspace
from lorewright.db.workspaces import DEFAULT_NAME
from lorewright.errors import Conflict

_MIGRATION_LOCK = 0x4C6F7265
_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def version_of(connection: Connection) -> str | None:
    return connection.scalar(select(_VERSION)) if inspect(connection).has_table(_VERSION.name) else None


def known_versions(scripts: Path = resources.MIGRATIONS) -> list[str]:
    """The schema versions, latest first. Each script's name begins with its version."""
    return sorted((path.stem.partition("_")[0] for path in (scripts / "versions").glob("*.py")), reverse=True)


def migrate(database: Database, *, scripts: Path | None = None) -> Path | None:
    """Upgrade in one transaction, even if several processes try at once. Returns the copy of a SQLite file, if any.

    A new database is made straight from the tables' classes, unless `scripts` are given.
    """
    known = known_versions(scripts or resources.MIGRATIONS)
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
        if version or scripts:
            _upgrade(session.connection(), scripts or resources.MIGRATIONS)
        else:
            _create(session.connection(), known[0])
        return copy


def _create(connection: Connection, version: str) -> None:
    """Running the migrations gives the same result, but leaves 13 MB of Alembic in the process."""
    Base.metadata.create_all(connection, checkfirst=False)
    _VERSION.create(connection)
    connection.execute(insert(_VERSION).values(version_num=version))
    connection.execute(insert(Workspace).values(name=DEFAULT_NAME))


def _upgrade(connection: Connection, scripts: Path) -> None:
    from alembic import command  # slow to import, and most starts need no upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    command.upgrade(config, "head")


def copies_of(database: Database) -> list[Path]:
    """The copies that upgrades have left beside a SQLite file."""
    file = database.file
    return [copy for version in known_versions() if file and (copy := _copy_path(file, version)).exists()]


def _copy_path(file: Path, version: str) -> Path:
    return file.with_name(f"{file.stem}.before-upgrade-from-{version}{file.suffix}")


def _copy(file: Path, version: str) -> Path:
    copy = _copy_path(file, version)
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        private_files.restrict(copy)
        source.backup(target)
    return copy
