"""Putting a SQLite file that a release wrote into a database of either kind, at that release's schema."""

import shutil
from contextlib import closing

from sqlalchemy import MetaData, create_engine, func, select

from lorewright import resources
from lorewright.db import schema
from lorewright.db.database import Database


def copy_at_first_schema(file, url, scratch):
    scripts = shutil.copytree(resources.MIGRATIONS, scratch / "migrations")
    for later in sorted((scripts / "versions").glob("*.py"))[1:]:
        later.unlink()
    source = create_engine(f"sqlite:///{shutil.copy(file, scratch / 'old.db')}")
    with closing(Database(url)) as database, source.connect() as old:
        schema.migrate(database, scripts=scripts)
        with database.writing() as session:
            (tables := MetaData()).reflect(session.connection())
            for table in tables.sorted_tables:
                session.execute(table.delete())
                for row in old.execute(table.select()).mappings():
                    session.execute(table.insert(), dict(row))
                if not database.file and (serial := table.autoincrement_column) is not None:
                    sequence = func.pg_get_serial_sequence(table.name, serial.name)
                    session.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
    source.dispose()
