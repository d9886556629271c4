"""Opening the database. Commands that need nothing else are spared the import of the whole service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy.exc import DatabaseError

from cli.output import err, say
from lorewright.config import Config
from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.errors import Invalid


@contextmanager
def open_database(config: Config) -> Iterator[Database]:
    with closing(Database(config.database)) as database, up_to_date(database):
        yield database


@contextmanager
def up_to_date(database: Database) -> Iterator[None]:
    """Migrates it, and explains any failure of the database until the block ends."""
    try:
        if copy := schema.migrate(database):
            say(f"Upgraded the database. The old one is kept as {copy}.", console=err)
        yield
    except DatabaseError as error:
        cause = str(error.orig).strip().splitlines()[0]
        where = database.url.render_as_string(hide_password=True)
        hint = "Check LOREWRIGHT_DATABASE_URL, that the database is running, and that its disk has room."
        raise Invalid("database_unavailable", f"Cannot use the database {where}: {cause}", hint) from None
