"""Embeddings from Ollama or from a server that speaks OpenAI's protocol."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import httpx
import numpy as np

from lorewright.context.embeddings.embedder import Embedder, Unavailable, unit
from lorewright.jsontext import JsonObject
from lorewright.llm.failures import ModelFailure
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.transport import Response, Transport
from lorewright.text.vectors import Floats

_SECONDS = 120
_LONGEST_TEXT = 2000
_SHORTEST_WORTH_SPLITTING = 100
# llama.cpp answers 500 to a text that is too long, and Ollama 400 or 500, not always with a reason.
_MAY_MEAN_TOO_LONG = {400, 413, 422, 500}
_HINTS = {
    401: "Enter a valid “API key” for the embeddings.",
    403: "Enter a valid “API key” for the embeddings.",
    404: "Check the model's name and the “Address”. With Ollama, pull the model first.",
    429: "The server is limiting requests. Indexing goes on in a minute.",
}

_transport = cache(Transport)


class RemoteEmbedder(Embedder):
    batch_size = 32

    def __init__(self, provider: str, base_url: str, model: str, key: str, keep_loaded: bool) -> None:
        super().__init__(provider, base_url, model)
        self._ollama, self._key = provider == "ollama", key
        self._url = base_url + ("/api/embed" if self._ollama else "/embeddings")
        self._body: JsonObject = {"model": model} | ({"keep_alive": -1} if self._ollama and keep_loaded else {})

    def _embed(self, texts: Sequence[str]) -> Floats:
        return self._in_parts([text[:_LONGEST_TEXT] or " " for text in texts])

    def _in_parts(self, texts: list[str]) -> Floats:
        """Embed the texts. A batch that is refused is halved, and so is a text, whose halves then share one vector."""
        response = self._post(self._body | {"input": texts})
        if response.status in _MAY_MEAN_TOO_LONG and len(texts) > 1:
            halves = [self._in_parts(half) for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :])]
            if halves[0].shape[1] != halves[1].shape[1]:
                raise Unavailable("embeddings_malformed", f"{self._url} answered with vectors of different sizes.")
            return np.concatenate(halves)
        if response.status in _MAY_MEAN_TOO_LONG and len(texts[0]) >= _SHORTEST_WORTH_SPLITTING:
            mean: Floats = unit(self._in_parts(_halves(texts[0]))).mean(axis=0, keepdims=True)
            return mean
        if response.status != 200:
            said = failure_of(response, [self._key]).problem.message.removeprefix("The provider ")
            hint = _HINTS.get(response.status, "Check that the server offers embeddings with this model.")
            raise Unavailable("embeddings_refused", f"{self._url} {said}", hint)
        try:
            vectors = np.array(self._rows(response.json), np.float32)
        except (KeyError, TypeError, ValueError, OverflowError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            message = f"{self._url} did not answer with one vector for each text."
            raise Unavailable("embeddings_malformed", message, "Check the “Address”; for most servers it ends in /v1.")
        return vectors

    def _rows(self, body: Any) -> Any:
        if self._ollama:
            return body["embeddings"]
        return [item["embedding"] for item in sorted(body["data"], key=lambda item: dict(item).get("index", 0))]

    def _post(self, body: JsonObject) -> Response:
        headers = {"authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            return _transport().start(_transport().send("POST", self._url, headers, body), _SECONDS).result()
        except (ModelFailure, httpx.InvalidURL, ValueError, ExceptionGroup) as failure:
            hint = "Start the embeddings server, or correct its “Address”."
            raise Unavailable("embeddings_unreachable", str(failure), hint) from None


def _halves(text: str) -> list[str]:
    """Cut the text at a space near its middle, if there is one."""
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2, middle)
    return [text[: space if space > 0 else middle], text[space if space > 0 else middle :]]
