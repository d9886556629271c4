from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright import limits
from lorewright.chats import chats
from lorewright.ranges import Span

router = new_router("chats")

Bound = Annotated[int, Query(ge=0, le=limits.INTEGER)]


class MessageView(BaseModel):
    position: int
    speaker: str
    text: str
    hidden: bool


@router.get("/chats/{chat}/messages")
def list_messages(
    workspace: CurrentWorkspace, chat: PathName, paging: Paged, start: Bound = 0, end: Bound = limits.INTEGER
) -> Page[MessageView]:
    """The messages from `start` to `end`, as far as the chat has them."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        page: Page[int] = paging.of(range(start, min(end + 1, found.message_count)))
        messages = chats.messages(tx, found, Span(page.items[0], page.items[-1])) if page.items else []
        views = [MessageView.model_validate(message, from_attributes=True) for message in messages]
        return Page(items=views, next=page.next)
