"""Embeddings from Ollama or from a server that speaks OpenAI's protocol."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import httpx
import numpy as np

from lorewright.context.embeddings.embedder import Embedder, Floats, Unavailable
from lorewright.jsontext import JsonObject
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Response, Transport

_SECONDS = 120
_LONGEST_TEXT = 2000
_HINTS = {
    401: "Set a valid api_key for the embeddings.",
    403: "Set a valid api_key for the embeddings.",
    404: "Check the model's name and base_url. With Ollama, pull the model first.",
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
        response = self._post(self._body | {"input": [text[:_LONGEST_TEXT] or " " for text in texts]})
        if response.status != 200:
            # The response's text is left out, because a server may repeat the key in it.
            hint = _HINTS.get(response.status, "Check that the server offers embeddings with this model.")
            raise Unavailable("embeddings_refused", f"{self._url} answered HTTP {response.status}.", hint)
        try:
            vectors = np.array(self._rows(response.json), np.float32)
        except (KeyError, TypeError, ValueError, OverflowError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            message = f"{self._url} did not answer with one vector for each text."
            raise Unavailable("embeddings_malformed", message, "Check base_url; for most servers it ends in /v1.")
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
            hint = "Start the embeddings server, or correct its base_url."
            raise Unavailable("embeddings_unreachable", str(failure), hint) from None
