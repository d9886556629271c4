"""Record this version: its OpenAPI document, what its manual shows of that, a database with its answers, and tokens.

python -m tests.compatibility.record
"""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from lorewright import __version__
from tests.compatibility import manual, tokens
from tests.support.furnished import fenced_service, furnish
from tests.support.hosting.service import ROOT
from tests.support.models.model_server import ModelServer
from tests.support.operations import document_of, operations_in

RELEASES = Path(__file__).with_name("releases")

_STORED = (
    *("/chats", "/chats/{chat}", "/books", "/books/{book}", "/jobs", "/jobs/{job_id}", "/profiles", "/character-locks"),
    *(f"/chats/{{chat}}/{view}" for view in ("export", "hiding", "entries", "facts", "entities", "folds", "trackers")),
    *("/books/{book}/entries/{uid}/revisions", "/chats/{chat}/facts/{fact}/revisions"),
    *("/jobs/{job_id}/history", "/jobs/{job_id}/calls"),
)
"""The routes that show what is stored. Others depend on the clock, or on rules and prompts that may improve."""


def answer_to(api, path):
    response = api.request("GET", path)
    assert response.is_success, f"{path}: {response.text}"
    return [json.loads(line) for line in response.text.split("\n")] if path.endswith("/export") else response.json()


def _paths(document, things):
    for operation in operations_in(document):
        if operation.method == "GET" and operation.template in _STORED:
            yield from (request.path for request in operation.requests(things))
    collections = ("side-prompts", "side-prompt-sets", "context-settings", "fold-presets", "prompts/memory")
    yield from (f"/{collection}/mine" for collection in collections)


def _write(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8", newline="\n")


def main():
    release = RELEASES / __version__
    if release.exists():
        raise SystemExit(f"{release} exists. If this version is not released yet, delete the folder and record again.")
    release.mkdir()
    with tempfile.TemporaryDirectory() as data, closing(ModelServer()) as model, fenced_service(data, model) as api:
        things, document = furnish(api, model), document_of(api)
        _write(release / "openapi.json", document)
        _write(release / "shown.json", manual.shown_in(manual.pages_of(ROOT), document))
        _write(release / "answers.json", {path: answer_to(api, path) for path in _paths(document, things)})
        api.sqlite.execute("VACUUM INTO ?", [str(release / "lorewright.db")])
    tokens.record(release / "tokens")
    print(f"Recorded in {release}.")


if __name__ == "__main__":
    main()
