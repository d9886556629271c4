from typing import Annotated, get_args

from fastapi import Query

from api.gate import Access, CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.chats import chats
from lorewright.context import embeddings
from lorewright.context.embeddings import embedding_choice
from lorewright.context.embeddings.embedding_choice import EmbeddingChoice
from lorewright.context.indexer import IndexStatus, indexer_of
from lorewright.context.search import Search, SearchResult, SearchSource
from lorewright.context.view import SearchableChat
from lorewright.db import workspaces
from lorewright.db.database import Tx
from lorewright.errors import Invalid
from lorewright.text.strings import Name, well_formed

router = new_router("search")


class EmbeddingsView(embeddings.EmbeddingStatus):
    base_url: str
    keep_loaded: bool
    has_api_key: bool


def view_of(workspace: Access, tx: Tx, chat: str) -> SearchableChat:
    return SearchableChat(workspace.engine.config, workspace.engine.database, tx, chats.get(tx, chat))


@router.get("/chats/{chat}/search")
def search(
    workspace: CurrentWorkspace,
    chat: PathName,
    q: Annotated[str, Query(min_length=1, max_length=10_000)],
    k: Annotated[int, Query(ge=1, le=500)] = 10,
    source: Annotated[list[SearchSource] | None, Query(description="Without it: all three.")] = None,
    least_match: Annotated[float, Query(alias="min", ge=0, le=1)] = 0,
    character: Annotated[Name | None, Query(description="Only this member's facts, and the chat's.")] = None,
    spoilers: bool = False,
) -> SearchResult:
    """Search by keywords and, as far as the chat has been embedded, by meaning.

    `score` orders one answer. `match`, from 0 to 1, says how well a hit fits; one rare word in common is about 0.5.
    Hidden messages, disabled entries and archived facts are found, and deleted or replaced ones are not.

    English, German, French, Spanish, Portuguese, Italian, Dutch and Swedish are detected and stemmed. Cyrillic, Greek,
    Arabic and Devanagari are stemmed as Russian, Greek, Arabic and Hindi. Chinese, Japanese, Korean, Thai, Lao, Khmer
    and Burmese are matched by pairs of characters, and anything else by whole words.
    """
    with workspace.read() as tx:
        view = view_of(workspace, tx, chat)
        owner = view.stores.require(character).key if character else None
        return Search(
            view, well_formed(q).strip(), k, source or get_args(SearchSource), least_match, owner, spoilers
        ).run()


@router.get("/chats/{chat}/index")
def get_index(workspace: CurrentWorkspace, chat: PathName) -> IndexStatus:
    """The index's progress. This request does not start the embedding, which may cost money.

    A chat is indexed when it is first used. Keywords are always current, and vectors are made once, newest first. If
    embeddings fail, keywords answer and they are tried again after a minute.
    """
    with workspace.read() as tx:
        view = view_of(workspace, tx, chat)
        return indexer_of(view.chat).refreshed_status(view)


def _choice(workspace: Access) -> EmbeddingChoice:
    with workspace.read() as tx:
        return embeddings.choice_of(workspace.engine.config, tx)


def _shown(choice: EmbeddingChoice, status: embeddings.EmbeddingStatus) -> EmbeddingsView:
    return EmbeddingsView(
        **dict(status), base_url=choice.base_url, keep_loaded=choice.keep_loaded, has_api_key=bool(choice.key)
    )


@router.get("/embeddings")
def get_embeddings(workspace: CurrentWorkspace) -> EmbeddingsView:
    return _shown(choice := _choice(workspace), embeddings.status(choice))


@router.put("/embeddings")
def choose_embeddings(workspace: CurrentWorkspace, choice: EmbeddingChoice) -> EmbeddingsView:
    another_model = choice.provider == "local" and choice.model not in ("", workspace.engine.config.embedding_model)
    if another_model and workspace.workspace_id != workspaces.DEFAULT_ID:
        message = "Only the installation's owner can choose which model runs on its machine."
        raise Invalid("owner_only", message, "Leave “Model” empty, or choose a server.")
    with workspace.write() as tx:
        embedding_choice.put(tx, choice)
    return get_embeddings(workspace)


@router.delete("/embeddings")
def reset_embeddings(workspace: CurrentWorkspace) -> EmbeddingsView:
    """Go back to the installation's choice."""
    with workspace.write() as tx:
        embedding_choice.delete(tx)
    return get_embeddings(workspace)


@router.post("/embeddings/test")
def try_embeddings(workspace: CurrentWorkspace) -> EmbeddingsView:
    """Embed one word, which downloads the local model if it is not there yet."""
    return _shown(choice := _choice(workspace), embeddings.check(choice))
