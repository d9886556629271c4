"""A sentence model in ONNX form, run in this process. Nothing is imported or fetched until a text needs it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from lorewright.context.embeddings.embedder import Embedder, Unavailable
from lorewright.text.vectors import Floats

_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 256
_MOST_FRAGMENTS = 0.6


class LocalEmbedder(Embedder):
    batch_size = 64

    def __init__(self, model: str) -> None:
        super().__init__("local", model)
        self._name = model
        self._loading = threading.Lock()
        self._model: _OnnxModel | None = None

    def _embed(self, texts: Sequence[str]) -> Floats:
        """One by one, because a quantised model's numbers depend a little on the other texts of a batch."""
        return self._run(texts, tokens_together=0)

    def _embed_queries(self, texts: Sequence[str]) -> Floats:
        """Together, which takes half the time for single sentences."""
        return self._run(texts, tokens_together=_MOST_TOKENS)

    def _run(self, texts: Sequence[str], tokens_together: int) -> Floats:
        try:
            with self._loading:
                self._model = self._model or _OnnxModel(self._name)
            return self._model.embed(texts, tokens_together)
        except ImportError as error:
            message = f"The local embedding model needs {error.name or 'a library'}, which cannot be loaded."
            hint = "Install Lorewright with its “embeddings” extra, or choose Ollama or an OpenAI-compatible server."
            raise Unavailable("embeddings_not_installed", message, hint) from None
        except Unavailable:
            raise
        except Exception as error:  # neither library has a narrower class for a file that it cannot use
            message = f"The embedding model {self._name} cannot be run: {_first_line(error)}"
            raise Unavailable("embedding_model_unusable", message, "Choose a sentence model in ONNX form.") from None


class _OnnxModel:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        network, tokenizer = _files(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the story's own model may need the other cores
        options.enable_cpu_mem_arena = False  # it would keep 10 MB for no gain in speed
        options.enable_mem_pattern = False  # it would keep a plan for each length of text
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        described = Tokenizer.from_file(tokenizer)
        described.padding = described.truncation = None
        self._tokenizer = described.compile()

    def embed(self, texts: Sequence[str], tokens_together: int) -> Floats:
        """Texts of a similar length share a run, of at most `tokens_together` with their padding."""
        encoded, vectors = [self._encode(text) for text in texts], dict[int, Floats]()
        longest_first = sorted(range(len(texts)), key=lambda at: -len(encoded[at]))
        while longest_first:
            count = max(1, tokens_together // len(encoded[longest_first[0]]))
            batch, longest_first = longest_first[:count], longest_first[count:]
            vectors |= zip(batch, self._vectors_of([encoded[at] for at in batch]), strict=True)
        return np.stack([vectors[at] for at in range(len(texts))])

    def _encode(self, text: str) -> list[int]:
        *body, closing = self._tokenizer.encode(text).ids
        return [*body[: _MOST_TOKENS - 1], closing]

    def _vectors_of(self, batch: Sequence[list[int]]) -> Iterator[Floats]:
        ids, mask = np.zeros((2, len(batch), len(batch[0])), np.int64)
        for row, own in enumerate(batch):
            ids[row, : len(own)], mask[row, : len(own)] = own, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        outputs: Any = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        for own, output in zip(batch, outputs, strict=True):
            vector = (output[: len(own)].mean(axis=0) if output.ndim == 2 else output).astype(np.float32)
            tokens = [self._tokenizer.id_to_token(id_) or "" for id_ in own[1:-1]]
            yield vector if _can_read(tokens) else np.zeros_like(vector)


def _can_read(tokens: Sequence[str]) -> bool:
    """Whether the model knows the language. An English one splits or drops Russian and Chinese, so all looks alike."""
    fragments = sum(3 if token == "[UNK]" else token.startswith("##") for token in tokens)
    return fragments < _MOST_FRAGMENTS * len(tokens)


def _files(name: str) -> tuple[str, str]:
    folder = Path(name).expanduser()
    if not (folder.is_absolute() or folder.is_dir()):
        return _from_hub(name)
    network = next((folder / file for file in _NETWORKS if (folder / file).is_file()), None)
    if network is None or not (folder / _TOKENIZER).is_file():
        message = f"{folder} holds no embedding model."
        raise Unavailable(
            "embedding_model_missing", message, f"It needs {_TOKENIZER} and one of {', '.join(_NETWORKS)}."
        )
    return str(network), str(folder / _TOKENIZER)


def _from_hub(name: str) -> tuple[str, str]:
    """Return the paths of a Hub model's files. The network is used only if they are not downloaded yet."""
    from huggingface_hub.constants import HF_HUB_CACHE

    cached = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    with suppress(OSError, ValueError, Unavailable):  # importing the Hub's client would cost 7 MB for good
        return _files(str(cached.absolute() / "snapshots" / (cached / "refs" / "main").read_text("ascii").strip()))

    from huggingface_hub import hf_hub_download

    def first_of(files: Sequence[str]) -> str:
        for offline, file in product((True, False), files):
            try:
                return hf_hub_download(name, file, local_files_only=offline)
            except Exception as error:  # its errors come from whichever HTTP library its version uses
                cause = _first_line(error)
        message = f"The embedding model {name} could not be downloaded: {cause}"
        hint = "Check the network and the name, or set LOREWRIGHT_EMBEDDING_MODEL to a folder that holds the model."
        raise Unavailable("embedding_download_failed", message, hint)

    tokenizer = first_of([_TOKENIZER])
    return first_of(_NETWORKS), tokenizer


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
