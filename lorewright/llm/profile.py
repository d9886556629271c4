"""A profile: which model to call, its rate limits, and how its memories should look."""

import re
from typing import Annotated, Literal, Self

import httpx
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_serializer, model_validator

from lorewright import jsontext, limits
from lorewright.jsontext import JsonObject, digest
from lorewright.llm import body_secrets
from lorewright.llm.memory_style import EntrySettings, GroupPrompts, Language, Template
from lorewright.text.strings import Name
from lorewright.validation import FieldError

_USUAL_REPLY_TOKENS = 4000
_ONLY_FOR = {
    **dict.fromkeys(("preset", "account", "basic_auth_user"), ("sillytavern",)),
    "connection_profile": ("sillytavern", "tab"),
    "webllm": ("tab",),
}
_CHOSEN_IN_THE_TAB = ("base_url", "model", "extra_body")

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,200}", re.ASCII)
_OWN_HEADERS = {"host", "content-length", "content-type", "transfer-encoding", "connection"}
_OWN_BODY_FIELDS = {"messages", "contents", "prompt", "model", "stream", "genkey"}
_LARGEST_EXTRA_BODY = 20_000

ProviderName = Literal["openai", "openrouter", "anthropic", "gemini", "ollama", "koboldcpp", "sillytavern", "tab"]

SECRETS = {
    "api_key": None,
    "extra_headers": None,
    "account_password": "account",
    "basic_auth_password": "basic_auth_user",
}
"""The write-only fields, each mapped to the field that names its user."""


def _checked_address(address: str) -> str:
    if not address:
        return address
    try:
        url = httpx.URL(address.strip())
    except httpx.InvalidURL:
        raise ValueError("is not a web address") from None
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ValueError("must be an http:// or https:// address")
    if url.userinfo or url.query or url.fragment:
        raise ValueError(
            "must not hold a password or a query, because it is shown and logged; a key goes under “API key”"
        )
    return address.strip().rstrip("/")


def _checked_key(key: SecretStr) -> SecretStr:
    value = key.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("holds characters that no key has")
    return SecretStr(value)


def _checked_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    """Validate the headers. Errors never quote a header's name, since a key may have been pasted there."""
    if not all(map(_HEADER_NAME.fullmatch, headers)):
        raise ValueError("must have names of one word, such as X-Api-Key")
    if own := _OWN_HEADERS & {name.lower() for name in headers}:
        raise ValueError(f"cannot hold {min(own)}, which Lorewright sets")
    return {name.lower(): _checked_key(value) for name, value in headers.items()}


def _checked_body(body: JsonObject) -> JsonObject:
    if own := _OWN_BODY_FIELDS & body.keys():
        raise ValueError(f"cannot hold {min(own)}, which Lorewright sets")
    if len(jsontext.encode(body)) > _LARGEST_EXTRA_BODY:
        raise ValueError(f"is larger than {_LARGEST_EXTRA_BODY} bytes")
    return body


Headers = Annotated[dict[str, SecretStr], Field(max_length=30), AfterValidator(_checked_headers)]
ModelName = Annotated[str, Field(max_length=limits.NAME_LENGTH, pattern=r"^[^\x00]*$")]
Price = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False)]
ApiKey = Annotated[SecretStr, AfterValidator(_checked_key)]
Password = Annotated[SecretStr, Field(max_length=1000)]


class Prices(BaseModel, extra="forbid"):
    """Prices for a million tokens, in whatever currency the user pays."""

    input: Price = 0
    cached_input: Price | None = Field(None, description="Null: the same as input.")
    output: Price = 0


class ProfileFields(BaseModel, extra="forbid"):
    """Everything about a profile that may be shown."""

    provider: ProviderName = "openai"
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)] = Field(
        "", description="Required, except by the tab provider."
    )
    model: ModelName = Field(
        "",
        description="The sillytavern and tab providers do without: they take their connection's model.",
    )
    max_concurrency: int = Field(4, ge=1, le=256, description="Calls at once on this connection, over all workers.")
    max_attempts: int = Field(4, ge=1, le=100)
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    max_tokens: int | None = Field(None, ge=1, le=10_000_000, description="The longest reply.")
    temperature: float | None = Field(None, ge=0, le=2)
    timeout_seconds: float = Field(600, gt=0, le=86_400, description="How long the model may write nothing.")
    rate_limit_wait_seconds: float = Field(3600, ge=0, le=604_800, description="How long a job sits out rate limits.")
    structured_output: bool = True
    check_prompt_size: bool = Field(True, description="Check that the server read the whole prompt.")
    extra_body: Annotated[JsonObject, AfterValidator(_checked_body)] = Field(
        {}, repr=False, description="Added to each request. A key in it is shown as `[key]`, which keeps that key."
    )

    requests_per_minute: int | None = Field(None, ge=1, le=1_000_000, description="On this connection.")
    tokens_per_minute: int | None = Field(None, ge=1, le=1_000_000_000, description="On this connection.")
    waits_for_replies: bool = Field(False, description="Start no background call while a chat reply is being written.")
    fallback: Name | None = Field(None, description="The profile to use when this one's provider fails.")
    prices: Prices | None = None

    connection_profile: Name | None = Field(None, description="SillyTavern's, by id or name. Null: its current one.")
    preset: Name | None = Field(None, description="The SillyTavern Chat Completion preset to sample with.")
    account: Name | None = Field(None, description="The handle to log in with, if SillyTavern has user accounts.")
    basic_auth_user: Name | None = Field(None, description="If SillyTavern asks for basic authentication.")
    webllm: bool = Field(False, description="Have the tab use its WebLLM extension instead of a connection.")

    style: Name | None = None
    language: Language | None = None
    title_format: Template | None = None
    entry: EntrySettings | None = None
    group_prompts: GroupPrompts | None = None

    @field_serializer("extra_body")
    def _without_keys(self, body: JsonObject) -> JsonObject:
        return dict(body_secrets.masked(body))

    @model_validator(mode="after")
    def _suits_the_provider(self) -> Self:
        if self.provider == "tab":
            if stray := [field for field in _CHOSEN_IN_THE_TAB if getattr(self, field)]:
                raise FieldError(stray[0], "is not for the tab provider, which takes it from SillyTavern")
        elif not self.base_url:
            raise FieldError("base_url", "is required")
        elif not self.model and self.provider != "sillytavern":
            raise FieldError("model", "is required")
        for field, providers in _ONLY_FOR.items():
            if getattr(self, field) and self.provider not in providers:
                raise FieldError(field, f"is only for the {' or '.join(providers)} provider")
        return self


class Profile(ProfileFields):
    api_key: ApiKey | None = Field(None, exclude=True, description="Never shown again. An empty one removes it.")
    extra_headers: Headers | None = Field(None, exclude=True, description="Write-only, like api_key.")
    account_password: Password | None = Field(None, exclude=True, description="Write-only, like api_key.")
    basic_auth_password: Password | None = Field(None, exclude=True, description="Write-only, like api_key.")

    @property
    def secrets(self) -> JsonObject:
        """The fields in `SECRETS` that are set."""
        return {
            field: secret.get_secret_value() if isinstance(secret, SecretStr) else self.headers
            for field in SECRETS
            if (secret := getattr(self, field))
        }

    @property
    def headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in (self.extra_headers or {}).items()}

    @property
    def secret_values(self) -> list[str]:
        plain = [value for value in self.secrets.values() if isinstance(value, str)]
        return [*plain, *self.headers.values(), *body_secrets.keys_in(self.extra_body)]

    @property
    def host(self) -> str:
        """The address without the version suffix that users often paste, for providers that take a bare host."""
        return re.sub(r"(/api)?/v1(beta)?$", "", self.base_url)

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value() if self.api_key else ""

    @property
    def connection(self) -> str:
        """The key of the profile's server. Profiles with the same key share its slots and its rate limit."""
        return digest(self.provider, self.base_url, *filter(None, (self.account, self.connection_profile)))

    @property
    def reply_tokens(self) -> int:
        room = self.context_tokens // 4 if self.context_tokens else _USUAL_REPLY_TOKENS
        return self.max_tokens or max(1, min(_USUAL_REPLY_TOKENS, room))

    def settings_layer(self) -> JsonObject:
        return self.model_dump(
            include={"style", "language", "title_format", "entry", "group_prompts"}, exclude_none=True
        )
