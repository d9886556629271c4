"""`lorewright migrate`, `backup` and `restore`. All three are safe while the service runs."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from cli import files
from cli.output import say
from lorewright.config import Config
from lorewright.errors import Invalid
from lorewright.workflows import key_upgrade, upgrading

app = typer.Typer()


def _dated(purpose: str) -> str:
    return f"lorewright-{purpose}-{datetime.now():%Y%m%d-%H%M%S}.db"


@app.command()
def migrate() -> None:
    """Bring the database up to this version. A SQLite file is copied first."""
    from cli.storage import open_database

    with open_database(Config.from_environment()):
        say("The database is up to date.")


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="Left out: a dated file in the data directory.")] = None,
) -> None:
    """Save every workspace into one file. Provider keys are left out."""
    from cli.storage import open_database
    from lorewright.db.backup import back_up

    config = Config.from_environment()
    file = file or config.data_file(_dated("backup"))
    files.require_writable(file)
    with open_database(config) as database, files.naming_in_errors(file):
        if database.file and file.resolve() == database.file.resolve():
            raise Invalid("bad_file", "That is the database itself.", "Choose another name.")
        back_up(database, file)
    say(f"Saved {file}.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="A file from `lorewright backup`.")]) -> None:
    """Replace every workspace with a backup. What was there is backed up first."""
    from cli.storage import open_database
    from lorewright.db import backup as backups

    config = Config.from_environment()
    before = files.unused_name(config.data_file(_dated("before-restore")), "")
    with files.naming_in_errors(file), backups.opened(file) as source, open_database(config) as database:
        backups.back_up(database, before)
        upgrading.refresh_chats(source)
        backups.restore(database, source)
        key_upgrade.encrypt_keys(database)
    say(f"Restored {file}. The data that it replaced is in {before}.")
