"""Opening the database, for commands that need not import the whole service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy.exc import DatabaseError

from cli.output import err, say
from lorewright.config import Config
from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.errors import Invalid
from lorewright.workflows import key_upgrade, upgrading


@contextmanager
def open_database(config: Config) -> Iterator[Database]:
    with closing(Database.of(config)) as database, migrated(database):
        yield database


@contextmanager
def migrated(database: Database) -> Iterator[None]:
    """Migrate the database, and turn its failures inside the block into messages for the user."""
    try:
        if copy := schema.migrate(database):
            say(f"Upgraded the database. The old one is kept as {copy}.", console=err)
            database.scrub(rebuild=True)  # a migration can leave most of the file unused
        key_upgrade.encrypt_keys(database)
        upgrading.refresh_chats(database)
        yield
    except DatabaseError as error:
        cause = str(error.orig).strip().splitlines()[0]
        where = database.url.render_as_string(hide_password=True)
        hint = "Check LOREWRIGHT_DATABASE_URL, that the database is running, and that its disk has room."
        raise Invalid("database_unavailable", f"Cannot use the database {where}: {cause}", hint) from None
