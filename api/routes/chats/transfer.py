import re
from typing import Annotated

from fastapi import Query, Response

from api.gate import CurrentWorkspace
from api.routes.chats.uploads import SentFile
from api.wire import FILE_BODY, Page, Paged, PathName, new_router
from lorewright import jsontext
from lorewright.chats import chats
from lorewright.errors import Problem
from lorewright.formats.any_file import read_any
from lorewright.formats.memory_books_profiles import USUAL_SILLYTAVERN_URL
from lorewright.text.strings import Name
from lorewright.workflows import exporting, importing
from lorewright.workflows.exporting import ExportType

router = new_router("import and export")

_EXTENSION = re.compile(r"\.(jsonl?|txt|png|jpe?g|lorebook|charx|byaf)$", re.IGNORECASE)


@router.post("/import", openapi_extra=FILE_BODY)
def import_file(
    workspace: CurrentWorkspace,
    body: SentFile,
    name: Annotated[Name | None, Query(description="The file's name, which its chat or book takes.")] = None,
    id: Annotated[Name | None, Query(description="Another name for the chat or book.")] = None,
    force: Annotated[bool, Query(description="Accept a chat file that drops most of the chat.")] = False,
    sillytavern_url: Annotated[str, Query(description="For profiles that use SillyTavern.")] = USUAL_SILLYTAVERN_URL,
) -> importing.ImportReport:
    """Import any file that Lorewright reads. Its type is recognised by its content.

    It reads chats (also Chub's), lorebooks of SillyTavern, NovelAI, Agnai and RisuAI, cards (JSON, PNG, CHARX and BYAF,
    up to 50 MB unpacked), regex scripts, Inline Summary's presets, SillyTavern's `settings.json`, and Memory Books'
    `stmb-side-prompts.json`, `stmb-context-settings.json`, `stmb-summary-prompts.json`, `stmb-arc-prompts.json` and
    profiles. A file holds at most 1,000 prompts, profiles or scripts. After an error nothing of it is stored.

    An item is `added`, `unchanged`, `skipped`, `updated` if it is a known chat or book, or `renamed` if something
    different has its key. A card never changes a known book unless `id` names it: a book that differs is stored as
    `NAME (CHARACTER)`.

    Memory Books' styles `northgate` and `aelemar` become `literary` and `characters`, and `arc_default`,
    `arc_alternate`, `arc_tiny` and `arc_group_chat` become `default`, `single`, `brief` and `ensemble`. Its own text
    for a built-in style is added beside ours, as `summary-2`. A Full Manual profile becomes an `openai` profile with
    its key, and any other a `sillytavern` profile. Memory Assistance and `arc_regenerate` are skipped.
    """
    stem = _EXTENSION.sub("", name or "")
    contents = read_any(body, sillytavern_url, id or stem)
    importing.refuse_broken_scripts(contents)
    with workspace.write() as tx:
        return importing.import_file(tx, contents, id or contents.name or stem, force=force, is_chosen=bool(id))


@router.post("/chats/{chat}/smart-memory")
def import_smart_memory(workspace: CurrentWorkspace, chat: PathName) -> importing.ImportReport:
    """Import the state that Smart Memory keeps in the chat's header. A chat's first import does so by itself.

    Characters' stores come from the key `smart_memory` of `settings.json`, and go by display name; `avatars` beside
    that key maps a name to another card file. Importing again adds only what is new, and keeps what was edited here.
    Most records name no messages, so an edit does not remove them, and their date decides whether a branch inherits
    them. Version 1.6.9 writes neither `epistemic_knowledge` nor `state_ledger`, so those are read without a real file
    to check against, as are the names of settings other than the tiers' placement.
    """
    with workspace.write() as tx:
        return importing.import_chat_state(tx, chats.get(tx, chat))


@router.get("/export/{what}")
def export_file(workspace: CurrentWorkspace, what: ExportType) -> Response:
    """A file that Memory Books imports, or for regex scripts SillyTavern. It never holds a key.

    It includes the built-in prompts. A prompt that does not state the reply's JSON format gains a paragraph that does,
    since Memory Books needs it there.
    """
    with workspace.read() as tx:
        export = exporting.export(tx, what)
    headers = {"Content-Disposition": f'attachment; filename="{export.file_name}"'}
    return Response(jsontext.encode(export.document, indent=2), media_type="application/json", headers=headers)


@router.get("/export/{what}/warnings")
def list_export_warnings(workspace: CurrentWorkspace, what: ExportType, paging: Paged) -> Page[Problem]:
    """The settings that the exported file cannot hold."""
    with workspace.read() as tx:
        return paging.of(exporting.export(tx, what).warnings)
