from typing import Annotated, Literal, get_args

from fastapi import Query, Response
from pydantic import BaseModel

from api.gate import CurrentWorkspace
from api.routes.bible.health import Health, health_of
from api.routes.context.search import view_of
from api.routes.living.fact_models import Spoilers, open_editor
from api.wire import PathName, new_router
from lorewright.bible import export, reading
from lorewright.bible.changes import LineChange, change_line
from lorewright.bible.lines import LineMaker
from lorewright.bible.models import Bible, BibleLine
from lorewright.context.search import Search, SearchSource
from lorewright.text.strings import well_formed

router = new_router("story bible")

_MOST_HITS = 20
_FORMATS = {"markdown": (export.as_markdown, "text/markdown"), "html": (export.as_html, "text/html")}


class StoryScreen(Bible):
    health: Health


class FoundLines(BaseModel):
    items: list[BibleLine]
    next: None = None


@router.get("/chats/{chat}/bible")
def get_bible(workspace: CurrentWorkspace, chat: PathName, spoilers: Spoilers = False) -> StoryScreen:
    """Everything that the Story screen shows."""
    with workspace.read() as tx:
        editor = open_editor(tx, chat)
        bible = reading.bible_of(LineMaker(editor, spoilers))
        return StoryScreen(**dict(bible), health=health_of(tx, editor.chat))


@router.get("/chats/{chat}/bible/search")
def search_bible(
    workspace: CurrentWorkspace,
    chat: PathName,
    q: Annotated[str, Query(min_length=1, max_length=10_000)],
    spoilers: Spoilers = False,
) -> FoundLines:
    """Search facts, memories and messages. The hits are lines, so they can be changed."""
    with workspace.read() as tx:
        text, sources = well_formed(q).strip(), get_args(SearchSource)
        found = Search(view_of(workspace, tx, chat), text, _MOST_HITS, sources, spoilers=spoilers).run()
        return FoundLines(items=reading.lines_for(LineMaker(open_editor(tx, chat), spoilers), found.items))


@router.patch("/chats/{chat}/bible/lines/{line}", status_code=204)
def change_bible_line(
    workspace: CurrentWorkspace, chat: PathName, line: PathName, change: LineChange, spoilers: Spoilers = False
) -> None:
    """Correct, pin, hide, end or delete a line. Give `spoilers` as you did to read it."""
    with workspace.write() as tx:
        change_line(LineMaker(open_editor(tx, chat), spoilers), line, change)


@router.get("/chats/{chat}/bible/export", response_class=Response)
def export_bible(
    workspace: CurrentWorkspace,
    chat: PathName,
    format: Literal["markdown", "html"] = "markdown",
    spoilers: Spoilers = False,
) -> Response:
    """The story bible with the inline summaries, as Markdown or as one HTML page that needs no other file."""
    write, media_type = _FORMATS[format]
    with workspace.read() as tx:
        lines = LineMaker(open_editor(tx, chat), spoilers)
        summaries = reading.inline_summaries(lines)
        text = write(reading.bible_of(lines), summaries)
    return Response(well_formed(text), media_type=media_type, headers={"Content-Disposition": "attachment"})
