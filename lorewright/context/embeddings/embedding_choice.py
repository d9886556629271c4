"""Where a workspace gets its embeddings. The API key is write-only, and is sent only to that server."""

from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from lorewright.db.database import Tx
from lorewright.db.tables import StoredEmbeddingChoice
from lorewright.documented import Documented

_USUAL = {
    "ollama": ("http://127.0.0.1:11434", "nomic-embed-text"),
    "openai": ("https://api.openai.com/v1", "text-embedding-3-small"),
}


class EmbeddingChoice(Documented, extra="forbid"):
    provider: Literal["local", "ollama", "openai", "off"]
    model: str = Field("", max_length=300, pattern=r"^[^\x00-\x1f]*$")
    """The model. The defaults are `Xenova/all-MiniLM-L6-v2` (23 MB) for `local`, `nomic-embed-text` for `ollama` and
    `text-embedding-3-small` for `openai`.

    A local model needs the `embeddings` extra. It is a name on the Hugging Face Hub, downloaded to `HF_HOME` at first
    use, or a folder with `tokenizer.json` and `model.onnx` or `model_quantized.onnx`, directly or in `onnx/`. Only the
    default workspace may choose another. Text in a script that the model cannot read is compared by keywords alone.
    """
    base_url: str = Field("", max_length=2000, pattern=r"^(https?://[^\x00-\x20@?#]+)?$")
    """The server's address: with `/v1` for `openai`, and only the host for `ollama`. A server is sent the first 2,000
    characters of a text, and in parts if it refuses that as too long.
    """
    keep_loaded: bool = False
    """Ask Ollama to keep the model in memory."""
    api_key: SecretStr | None = Field(None, exclude=True)
    """The key is write-only. If omitted, the stored key is kept unless the address changes. Empty removes it."""

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("holds characters that no key has")
        return None if key is None else SecretStr(text)

    @model_validator(mode="after")
    def _with_the_usual(self) -> Self:
        base_url, model = _USUAL.get(self.provider, ("", ""))
        self.base_url, self.model = self.base_url.rstrip("/") or base_url, self.model or model
        return self

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value() if self.api_key else ""


def find(tx: Tx) -> EmbeddingChoice | None:
    row = tx.row(StoredEmbeddingChoice, workspace_id=tx.workspace.id)
    if row is None:
        return None
    key = row.api_key and tx.database.keyring.decrypt(row.api_key)
    return EmbeddingChoice.model_validate(row.data | {"api_key": key})


def put(tx: Tx, choice: EmbeddingChoice) -> None:
    old = tx.row(StoredEmbeddingChoice, workspace_id=tx.workspace.id)
    key = tx.database.keyring.encrypt(choice.key) if choice.key else None
    is_same_server = old and (old.data["provider"], old.data["base_url"]) == (choice.provider, choice.base_url)
    if choice.api_key is None and old and is_same_server:
        key = old.api_key
    tx.session.merge(StoredEmbeddingChoice(workspace_id=tx.workspace.id, data=choice.model_dump(), api_key=key))
    tx.session.flush()


def delete(tx: Tx) -> None:
    if row := tx.row(StoredEmbeddingChoice, workspace_id=tx.workspace.id):
        tx.session.delete(row)
        tx.session.flush()
