"""Recording a data folder with each kind of token. Each workspace holds one chat, which has the workspace's name."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing

from tests.support.api import Api
from tests.support.hosting.service import Installation


def record(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, closing(Installation(scratch, token=None)) as installation:
        installation.up()
        issued = {
            "default": (installation.data_dir / "token").read_text("utf-8"),
            "guest": installation.run("token", "create", "--workspace", "guest").stdout.strip(),
        }
        for workspace, token in issued.items():
            Api(installation.url, token).put_chat(2, workspace)
        shutil.copyfile(installation.data_dir / "token", folder / "token")
        with closing(sqlite3.connect(installation.data_dir / "lorewright.db")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "lorewright.db")])
    (folder / "issued.json").write_text(json.dumps(issued, indent=1) + "\n", "utf-8", newline="\n")
