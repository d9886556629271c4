from pydantic import BaseModel, Field

from api.collection_routes import add_collection_routes
from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright.books.trackers.progress import TrackerProgress, standard_macros
from lorewright.books.trackers.side_prompt_library import SETS, SIDE_PROMPTS, automatic
from lorewright.books.trackers.tracker import Tracker
from lorewright.chats import chats
from lorewright.library.chat_settings import settings_of

router = new_router("side prompts")

add_collection_routes(router, "/side-prompts", SIDE_PROMPTS)
add_collection_routes(router, "/side-prompt-sets", SETS)


class TrackerView(BaseModel):
    prompt: str
    name: str
    title: str
    book: str | None
    uid: int | None
    checkpoint: int | None
    needs: list[str] = Field(description="The macros that a run must be given values for.")

    @classmethod
    def of(cls, progress: TrackerProgress) -> "TrackerView":
        return cls(
            prompt=progress.tracker.key,
            name=progress.tracker.template.name,
            title=progress.title,
            book=progress.book.name if progress.book else None,
            uid=progress.entry.uid if progress.entry else None,
            checkpoint=progress.checkpoint if progress.checkpoint >= 0 else None,
            needs=progress.tracker.needs,
        )


class Macros(BaseModel):
    values: dict[str, str]


class RequiredMacros(BaseModel):
    needs: dict[str, list[str]]


@router.get("/side-prompt-macros")
def get_needs(workspace: CurrentWorkspace) -> RequiredMacros:
    """For each Side Prompt, the macros that a run or a set's row must give values for."""
    with workspace.read() as tx:
        return RequiredMacros(
            needs={key: Tracker(key, template).needs for key, template in SIDE_PROMPTS.all(tx).items()}
        )


@router.get("/chats/{chat}/trackers")
def list_trackers(workspace: CurrentWorkspace, chat: PathName, paging: Paged) -> Page[TrackerView]:
    """The status of every Side Prompt in this chat, then the extra trackers that the chat's set defines."""
    with workspace.read() as tx:
        found = chats.get(tx, chat)
        choices = settings_of(tx, found).side_prompts
        plain = [Tracker(key, template) for key, template in SIDE_PROMPTS.all(tx).items()]
        rows = [tracker for tracker in automatic(tx, found, choices).trackers if tracker not in plain]
        return paging.of([*plain, *rows], lambda tracker: TrackerView.of(TrackerProgress(tx, found, choices, tracker)))


@router.get("/chats/{chat}/macros")
def get_macros(workspace: CurrentWorkspace, chat: PathName) -> Macros:
    """The standard macros' values, and the counts of the chat's Memory Book."""
    with workspace.read() as tx:
        return Macros(values=standard_macros(tx, chats.get(tx, chat), tx.now))
