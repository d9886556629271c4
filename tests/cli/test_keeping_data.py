import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, inspect

from lorewright import resources
from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.db.tables import Base
from lorewright.errors import Conflict
from tests.support.api import Api
from tests.support.chats import edit, message, story
from tests.support.hosting.service import ForkingInstallation

NEXT_MIGRATION = """
from alembic import op
revision, down_revision = "next", "{head}"
def upgrade():
    op.execute("CREATE TABLE novelty (id INTEGER)")
"""


def test_the_migrations_produce_the_models_schema(database_url):
    with closing(Database(database_url)) as database:
        schema.migrate(database, scripts=resources.MIGRATIONS)
        schema.migrate(database)
        with database.reading() as session:
            assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def described_and_dropped(database):
    with database.writing() as session:
        (tables := MetaData()).reflect(connection := session.connection())
        found, inspector = {}, inspect(connection)
        for name, table in tables.tables.items():
            parts = [
                *inspector.get_columns(name),
                *inspector.get_indexes(name),
                *inspector.get_unique_constraints(name),
                *({**key, "name": None} for key in inspector.get_foreign_keys(name)),
                inspector.get_pk_constraint(name),
                *connection.execute(table.select()).mappings(),
            ]
            found[name] = sorted(json.dumps(dict(part), default=str, sort_keys=True) for part in parts)
        tables.drop_all(connection)
        return found


def test_a_new_database_equals_one_that_went_through_every_migration(database_url):
    with closing(Database(database_url)) as database:
        schema.migrate(database, scripts=resources.MIGRATIONS)
        migrated = described_and_dropped(database)
        schema.migrate(database)
        assert "workspaces" in migrated
        assert described_and_dropped(database) == migrated


def test_the_scripts_are_named_for_their_versions_in_order():
    chain = [script.revision for script in ScriptDirectory(str(resources.MIGRATIONS)).walk_revisions()]
    assert schema.known_versions() == chain


def test_an_upgrade_copies_sqlite_first_and_an_older_version_refuses_the_result(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path / 'it.db'}")) as database:
        schema.migrate(database)
        with database.reading() as session:
            head = schema.version_of(session.connection())
        newer = shutil.copytree(resources.MIGRATIONS, tmp_path / "migrations")
        (newer / "versions" / "next.py").write_text(NEXT_MIGRATION.format(head=head))

        copy = schema.migrate(database, scripts=newer)
        assert inspect(database.reader).has_table("novelty")
        with closing(sqlite3.connect(copy)) as old:
            assert old.execute("SELECT * FROM alembic_version").fetchall() == [(head,)]
        with pytest.raises(Conflict, match="newer Lorewright"):
            schema.migrate(database)


def finds(api, word):
    return any(word in hit["text"] for hit in api.items("/chats/tale/search", q=word))


@pytest.mark.slow
def test_backup_and_restore_work_while_the_service_runs(tmp_path, database_url, model):
    with closing(ForkingInstallation(tmp_path, database_url=database_url)) as service:
        service.up()
        api = service.owner()
        api.use(model, api_key="sk-planted")
        api.send("PUT", "/embeddings", {"provider": "off", "api_key": "sk-planted too"})
        api.put_chat(story(5, 100), "sequel")
        api.put_chat(30)
        api.run("catchup", interval=10, end=19)
        api.post("/chats/tale/continuations", {"id": "sequel"})
        leaked = service.run("token", "create").stdout.strip()
        saved = api.exported(), api.entries(), api.items("/jobs")
        assert service.run("backup", "saved.db").returncode == 0
        assert b"sk-planted" not in (tmp_path / "saved.db").read_bytes()

        api.run("memory")
        api.put_chat(edit(story(30), 3, "A dragon lands."))
        assert finds(api, "dragon")
        service.run("token", "revoke", leaked)
        seen = api.get(f"{api.book_path()}/changes")["revision"]
        assert "not a Lorewright backup" in service.run("restore", service.log_file).stderr
        assert service.run("restore", "saved.db").returncode == 0

        assert (api.exported(), api.entries(), api.items("/jobs")) == saved
        assert not finds(api, "dragon")
        assert api.get("/embeddings")["has_api_key"]
        assert Api(service.url, leaked).refused("GET", "/chats") == "unauthorized"
        assert api.chat("sequel")["continues"] == "tale"
        assert len(api.items(f"{api.book_path()}/changes", since=seen)) == 2
        api.run("memory")
        assert model.calls[-1].headers["authorization"] == "Bearer sk-planted"


@pytest.mark.parametrize("with_a_model", [True, False])
def test_deleting_a_chat_leaves_none_of_its_text_on_disk(installation, model, with_a_model):
    def on_disk():
        return any(b"heliotrope" in file.read_bytes() for file in installation.data_dir.iterdir())

    installation.up()
    api = installation.owner()
    if with_a_model:
        api.use(model)
    api.put_chat([message(0, mes="Line 0. The password is heliotrope.")])
    api.run("memory")
    book = api.book_path()
    assert on_disk()

    api.send("DELETE", "/chats/tale", memories=not with_a_model)
    assert (on_disk(), api.items("/jobs"), len(api.get(book)["entries"])) == (False, [], int(with_a_model))
