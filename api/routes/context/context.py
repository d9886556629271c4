from dataclasses import replace
from typing import Annotated

from fastapi import BackgroundTasks, Query
from pydantic import BaseModel, Field

from api.gate import Access, CurrentWorkspace
from api.routes.context.search import view_of
from api.wire import PathName, new_router
from lorewright.chats import chats
from lorewright.context.blocks import BLOCKS
from lorewright.context.indexer import indexer_of
from lorewright.context.prompt import head as heads
from lorewright.context.prompt import last_context, sources
from lorewright.context.prompt.answer import Context, ContextRequest
from lorewright.context.prompt.candidates import Speaker, prepare_candidates, slow_speaker
from lorewright.context.prompt.turn import Turn
from lorewright.context.settings import Settings
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.text.strings import Name

router = new_router("context")

_SLOW_TO_INDEX = 2000
"""Messages. A shorter chat is indexed while its first turn waits."""


class SavedContext(BaseModel, extra="forbid"):
    chat: Name
    facts_version: str = Field(max_length=100)
    marks: dict[str, str] = Field(description="Each fact's mark, by its id.")


class ContextCheck(BaseModel, extra="forbid"):
    contexts: list[SavedContext] = Field(max_length=100)


class OutdatedFacts(BaseModel):
    outdated: list[list[str] | None] = Field(description="The ids for each context, or null if its chat is gone.")


def prepare_next_turn(workspace: Access, opened: Chat, afterwards: BackgroundTasks) -> None:
    """After the answer, index a long chat that has been played, and rank and embed its changed facts for its turn.

    The extension reads the chat whenever a job has finished, which is mostly while the user is still typing.
    """

    chat_key = opened.key

    def index() -> None:
        with workspace.read() as tx:
            if (chat := chats.with_key(tx, chat_key)) and last_context.has_had_a_turn(tx, chat):
                indexer_of(chat).warm_up(view_of(workspace, tx, chat.name))

    def rank(speaker: Speaker) -> None:
        with workspace.read() as tx:
            if chat := chats.with_key(tx, chat_key):
                prepare_candidates(chat_key, view_of(workspace, tx, chat.name).known, speaker)

    def embed() -> None:
        with workspace.read() as tx:
            if chat := chats.with_key(tx, chat_key):
                view = view_of(workspace, tx, chat.name)
                if view.settings.context.enabled and view.settings.context.tiers["recalled"].enabled:
                    indexer_of(chat).catch_up(view, 0, embed=True)

    is_long = opened.message_count >= _SLOW_TO_INDEX
    if is_long and indexer_of(opened).is_cold:
        afterwards.add_task(index)
    if speaker := slow_speaker(chat_key):
        afterwards.add_task(rank, speaker)
    if is_long and indexer_of(opened).has_been_asked:
        afterwards.add_task(embed)


def _record(workspace: Access, chat_key: str, turn: Turn, context: Context, era: str | None) -> None:
    stored = turn.explained(context.without_sources()).model_dump(mode="json")
    with workspace.write() as tx:
        tx.only_presence = True
        if era in (None, tx.workspace.fact_era):  # otherwise it may quote facts that were erased meanwhile
            last_context.record(tx, chat_key, context.speaker or "", stored)
            if head := turn.assembly.head:
                heads.save(tx, chat_key, head)


@router.post("/chats/{chat}/context")
def context_for_turn(
    workspace: CurrentWorkspace, chat: PathName, afterwards: BackgroundTasks, question: ContextRequest | None = None
) -> Context:
    """What to put into the prompt of the next reply. No language model is called.

    Without `visible_from`, the head is written anew for each request. With `swiping`, the context is that of the story
    before the last message. Inline summaries are outside the budget.

    An item is left out as `not_known` to the speaker, `ended`, `overtaken` by a later fact, `said` by another block,
    `secondhand`, `unaware`, `not_involved` (a relationship of neither the speaker nor the user), `in_prompt` or
    `over_budget`. `items` lists up to 20 of a tier for each reason. A group request without a member as `speaker` gets
    only what everyone may know.
    """
    question = question or ContextRequest()
    with workspace.read() as tx:
        view = replace(view_of(workspace, tx, chat), swiping=bool(question.swiping))
        context = (turn := Turn(view, question)).context()
        if question.record:  # a turn does not queue behind other writers
            if head := turn.assembly.head:
                heads.keep(view.chat.key, head)
            afterwards.add_task(_record, workspace, view.chat.key, turn, context, tx.workspace.fact_era)
    return turn.explained(context) if question.explain else context


@router.get("/chats/{chat}/context")
def preview_context(
    workspace: CurrentWorkspace, chat: PathName, speaker: Annotated[Name | None, Query()] = None, spoilers: bool = False
) -> Context:
    """The context that the next turn would get, with reasons. Nothing is stored."""
    with workspace.read() as tx:
        turn = Turn(view_of(workspace, tx, chat), ContextRequest(speaker=speaker))
        context = turn.explained(turn.context())
    return context if spoilers else context.without_spoilers()


@router.get("/chats/{chat}/context/last")
def get_last_context(
    workspace: CurrentWorkspace, chat: PathName, speaker: Annotated[Name | None, Query()] = None, spoilers: bool = False
) -> Context:
    """The context that the last turn got, with reasons. In a group, `speaker` chooses whose last turn."""
    with workspace.read() as tx:
        view = view_of(workspace, tx, chat)
        member = view.stores.named(speaker) if speaker else None
        context = Context.model_validate(last_context.last(tx, view.chat, member.name if member else speaker))
    return context if spoilers else context.without_spoilers()


@router.get("/context/version")
def get_facts_version(workspace: CurrentWorkspace) -> dict[str, str]:
    """The `facts_version`, which changes whenever any fact of the workspace does."""
    with workspace.read() as tx:
        return {"facts_version": sources.facts_version(tx)}


@router.post("/context/check")
def check_saved_contexts(workspace: CurrentWorkspace, check: ContextCheck) -> OutdatedFacts:
    """The facts in saved contexts that have since been deleted, corrected or replaced. Nothing is stored."""
    with workspace.read() as tx:

        def outdated(saved: SavedContext) -> list[str] | None:
            chat = chats.find_by_any_name(tx, saved.chat)
            if chat is None or not settings_as(Settings, tx, chat).context.enabled:
                return None
            return sources.outdated(view_of(workspace, tx, chat.name), saved.facts_version, saved.marks)

        return OutdatedFacts(outdated=[outdated(saved) for saved in check.contexts])


@router.get("/context/templates")
def built_in_templates() -> dict[str, str]:
    """The blocks' built-in templates."""
    return {name: block.template for name, block in sorted(BLOCKS.items())}
