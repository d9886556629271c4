"""Which embeddings a workspace has, and whether they work."""

from contextlib import suppress
from functools import lru_cache
from typing import Literal

from lorewright.config import Config
from lorewright.context.embeddings import embedding_choice
from lorewright.context.embeddings.embedder import Embedder, Unavailable
from lorewright.context.embeddings.embedding_choice import EmbeddingChoice
from lorewright.context.embeddings.local import LocalEmbedder
from lorewright.context.embeddings.remote import RemoteEmbedder
from lorewright.db.database import Tx
from lorewright.documented import Documented
from lorewright.errors import Problem

_local = lru_cache(maxsize=2)(LocalEmbedder)
_remote = lru_cache(maxsize=256)(RemoteEmbedder)


class EmbeddingStatus(Documented):
    state: Literal["on", "off", "unavailable"]
    """Search uses only keywords unless the state is `on`."""
    provider: str
    model: str
    problem: Problem | None = None


def choice_of(config: Config, tx: Tx) -> EmbeddingChoice:
    """Return the workspace's choice of embeddings, or else the installation's."""
    choice = embedding_choice.find(tx) or EmbeddingChoice(provider=config.embeddings)
    if choice.provider == "local":
        choice.model = choice.model or config.embedding_model
    return choice


def embedder_for(choice: EmbeddingChoice) -> Embedder | None:
    """Return the shared embedder for a choice. It keeps the loaded model and its last failure."""
    if choice.provider == "off":
        return None
    if choice.provider == "local":
        return _local(choice.model)
    return _remote(choice.provider, choice.base_url, choice.model, choice.key, choice.keep_loaded)


def status(choice: EmbeddingChoice) -> EmbeddingStatus:
    """Return the status that this process last saw, without loading or calling a model."""
    embedder = embedder_for(choice)
    problem = embedder.problem if embedder else None
    state: Literal["on", "off", "unavailable"] = "unavailable" if problem else "on" if embedder else "off"
    return EmbeddingStatus(state=state, provider=choice.provider, model=choice.model, problem=problem)


def check(choice: EmbeddingChoice) -> EmbeddingStatus:
    """Test the embedder on one word. This may download the model, so call it outside any transaction."""
    if embedder := embedder_for(choice):
        embedder.end_cooldown()
        with suppress(Unavailable):
            embedder.embed(["story"])
    return status(choice)
