import re
from typing import Annotated

from fastapi import Query, Response

from api.gate import CurrentWorkspace
from api.wire import FILE_BODY, FileBytes, Page, Paged, PathName, new_router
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
    body: FileBytes,
    name: Annotated[Name | None, Query(description="The file's name, which its chat or book takes.")] = None,
    id: Annotated[Name | None, Query(description="Another name for the chat or book.")] = None,
    force: Annotated[bool, Query(description="Accept a chat file that drops most of the chat.")] = False,
    sillytavern_url: Annotated[str, Query(description="For profiles that use SillyTavern.")] = USUAL_SILLYTAVERN_URL,
) -> importing.ImportReport:
    """Import any file that Lorewright reads. Its type is recognised by its content."""
    stem = _EXTENSION.sub("", name or "")
    contents = read_any(body, sillytavern_url, id or stem)
    importing.refuse_broken_scripts(contents)
    with workspace.write() as tx:
        return importing.import_file(tx, contents, id or contents.name or stem, force=force, is_chosen=bool(id))


@router.post("/chats/{chat}/smart-memory")
def import_smart_memory(workspace: CurrentWorkspace, chat: PathName) -> importing.ImportReport:
    """Import the state that Smart Memory keeps in the chat's header. A chat's first import does so by itself."""
    with workspace.write() as tx:
        return importing.import_chat_state(tx, chats.get(tx, chat))


@router.get("/export/{what}")
def export_file(workspace: CurrentWorkspace, what: ExportType) -> Response:
    """A file that Memory Books imports, or for regex scripts SillyTavern. It never holds a key."""
    with workspace.read() as tx:
        export = exporting.export(tx, what)
    headers = {"Content-Disposition": f'attachment; filename="{export.file_name}"'}
    return Response(jsontext.encode(export.document, indent=2), media_type="application/json", headers=headers)


@router.get("/export/{what}/warnings")
def list_export_warnings(workspace: CurrentWorkspace, what: ExportType, paging: Paged) -> Page[Problem]:
    """The settings that the exported file cannot hold."""
    with workspace.read() as tx:
        return paging.of(exporting.export(tx, what).warnings)
