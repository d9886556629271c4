"""A profile: which model to call, how hard to push it, and how its memories should look."""

from typing import Annotated, Literal, Self

import httpx
from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from lorewright import limits
from lorewright.jsontext import JsonObject, digest
from lorewright.story.entries import EntrySettings
from lorewright.story.settings import GroupPrompts, Language, Template
from lorewright.story.text import Name

_USUAL_REPLY_TOKENS = 4000
_SILLYTAVERN_ONLY = ("connection_profile", "preset", "account", "basic_auth_user")

SECRETS = {"api_key": None, "account_password": "account", "basic_auth_password": "basic_auth_user"}
"""The write-only fields, each with the field that says whose it is."""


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
Password = Annotated[SecretStr, Field(max_length=1000)]


class ProfileFields(BaseModel, extra="forbid"):
    """Everything about a profile that may be shown."""

    provider: Literal["openai", "sillytavern"] = "openai"
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)]
    model: str = Field(
        "",
        max_length=limits.NAME_LENGTH,
        pattern=r"^[^\x00]*$",
        description="Only the sillytavern provider can do without: it then takes its connection's model.",
    )
    max_concurrency: int = Field(4, ge=1, le=256, description="Calls at once on this connection, over all workers.")
    max_attempts: int = Field(4, ge=1, le=100)
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    max_tokens: int | None = Field(None, ge=1, le=10_000_000, description="The longest reply.")
    temperature: float | None = Field(None, ge=0, le=2)
    timeout_seconds: float = Field(600, gt=0, le=86_400, description="For a whole call, however the reply trickles.")
    rate_limit_wait_seconds: float = Field(3600, ge=0, le=604_800, description="How long a job sits out rate limits.")
    structured_output: bool = True

    connection_profile: Name | None = Field(None, description="SillyTavern's, by id or name. Null: its current one.")
    preset: Name | None = Field(None, description="The SillyTavern Chat Completion preset to sample with.")
    account: Name | None = Field(None, description="The handle to log in with, if SillyTavern has user accounts.")
    basic_auth_user: Name | None = Field(None, description="If SillyTavern asks for basic authentication.")

    style: Name | None = None
    language: Language | None = None
    title_format: Template | None = None
    entry: EntrySettings | None = None
    group_prompts: GroupPrompts | None = None

    @model_validator(mode="after")
    def _suits_the_provider(self) -> Self:
        if self.provider != "sillytavern":
            if not self.model:
                raise ValueError("model is required")
            if stray := [field for field in _SILLYTAVERN_ONLY if getattr(self, field)]:
                raise ValueError(f"{stray[0]} is only for the sillytavern provider")
        return self


class Profile(ProfileFields):
    api_key: ApiKey | None = Field(None, exclude=True, description="Never shown again. An empty one removes it.")
    account_password: Password | None = Field(None, exclude=True, description="Write-only, like api_key.")
    basic_auth_password: Password | None = Field(None, exclude=True, description="Write-only, like api_key.")

    @property
    def secrets(self) -> dict[str, str]:
        """Those of `SECRETS` that are set."""
        return {field: secret.get_secret_value() for field in SECRETS if (secret := getattr(self, field))}

    @property
    def key(self) -> str:
        return self.secrets.get("api_key", "")

    @property
    def connection(self) -> str:
        """Profiles that reach the same server share its slots and its rate limit."""
        return digest(self.provider, self.base_url, *filter(None, (self.account, self.connection_profile)))

    @property
    def reply_tokens(self) -> int:
        room = self.context_tokens // 4 if self.context_tokens else _USUAL_REPLY_TOKENS
        return self.max_tokens or max(1, min(_USUAL_REPLY_TOKENS, room))

    def settings_layer(self) -> JsonObject:
        return self.model_dump(
            include={"style", "language", "title_format", "entry", "group_prompts"}, exclude_none=True
        )
