"""A profile: which model to call, how hard to push it, and how its memories should look."""

from typing import Annotated, Literal

import httpx
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from lorewright.jsontext import JsonObject, digest
from lorewright.story.entries import EntrySettings
from lorewright.story.settings import Language, Template
from lorewright.story.text import Name

_USUAL_REPLY_TOKENS = 4000


def _checked_address(address: str) -> str:
    try:
        url = httpx.URL(address.strip())
    except httpx.InvalidURL:
        raise ValueError("is not a web address") from None
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ValueError("must be an http:// or https:// address")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("must not hold a password or a query, because it is shown and logged; use api_key")
    return address.strip().rstrip("/")


def _checked_key(key: SecretStr) -> SecretStr:
    value = key.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("holds characters that no key has")
    return SecretStr(value)


ApiKey = Annotated[SecretStr, AfterValidator(_checked_key)]


class ProfileFields(BaseModel, extra="forbid"):
    """Everything about a profile that may be shown."""

    provider: Literal["openai"] = "openai"
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)]
    model: Name
    max_concurrency: int = Field(4, ge=1, le=256, description="Calls at once on this connection, over all workers.")
    max_attempts: int = Field(4, ge=1, le=100)
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    max_tokens: int | None = Field(None, ge=1, le=10_000_000, description="The longest reply.")
    temperature: float | None = Field(None, ge=0, le=2)
    timeout_seconds: float = Field(600, gt=0, le=86_400, description="For a whole call, however the reply trickles.")
    rate_limit_wait_seconds: float = Field(3600, ge=0, le=604_800, description="How long a job sits out rate limits.")
    structured_output: bool = True

    style: Name | None = None
    language: Language | None = None
    title_format: Template | None = None
    entry: EntrySettings | None = None


class Profile(ProfileFields):
    api_key: ApiKey | None = Field(None, exclude=True, description="Never shown again. An empty one removes it.")

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value() if self.api_key else ""

    @property
    def connection(self) -> str:
        """Profiles that reach the same server share its slots and its rate limit."""
        return digest(self.provider, self.base_url)

    @property
    def reply_tokens(self) -> int:
        room = self.context_tokens // 4 if self.context_tokens else _USUAL_REPLY_TOKENS
        return self.max_tokens or max(1, min(_USUAL_REPLY_TOKENS, room))

    def settings_layer(self) -> JsonObject:
        return self.model_dump(include={"style", "language", "title_format", "entry"}, exclude_none=True)
