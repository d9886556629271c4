"""A profile: which model to call, its rate limits, and how its memories should look."""

import re
from functools import lru_cache
from typing import Annotated, Literal, Self

import httpx
from pydantic import AfterValidator, Field, SecretStr, field_serializer, model_validator

from lorewright import jsontext, limits, network
from lorewright.documented import Documented
from lorewright.jsontext import JsonObject, digest
from lorewright.llm import body_secrets
from lorewright.llm.memory_style import EntrySettings, GroupPrompts, Language, Template
from lorewright.text.strings import Name
from lorewright.validation import FieldError

USUAL_CONCURRENCY = 4
_HIGHEST_FOUND_CONCURRENCY = 64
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


@lru_cache(maxsize=256)
def _is_hosted(provider: ProviderName, address: str) -> bool:
    """A local server queues the calls that it has no room for, so its limit cannot be found by trying."""
    if provider in ("openai", "anthropic"):  # local servers speak these APIs too
        return not network.is_local(httpx.URL(address).host.rstrip("."))
    return provider in ("openrouter", "gemini")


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


class Prices(Documented, extra="forbid"):
    """Prices for a million tokens, in whatever currency the user pays."""

    input: Price = 0
    """The price of prompt tokens."""
    cached_input: Price | None = None
    """The price of cached prompt tokens. Null means the same as `input`."""
    output: Price = 0
    """The price of reply tokens, reasoning included."""


class ProfileFields(Documented, extra="forbid"):
    """Everything about a profile that may be shown."""

    provider: ProviderName = "openai"
    """Whose API the server speaks."""
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)] = ""
    """The server's address, which for `openai` usually ends in `/v1`. Redirects are not followed. Only the `tab`
    provider does without.
    """
    model: ModelName = ""
    """The model's name. The `sillytavern` and `tab` providers take their connection's model."""
    max_concurrency: int | None = Field(None, ge=1, le=256)
    """This profile's calls at once, over all workers. A connection takes as many as the largest limit among its
    profiles that have work.

    Null means 4, except that a hosted provider finds its own limit: from 4 it grows by one with each reply for which a
    job was waiting, until a call is refused or it reaches 64. The connection remembers it until a profile is saved.
    OpenRouter and Gemini count as hosted, and so do `openai` and `anthropic` at an address outside the local network.

    After a rate limit it narrows to the calls that the server was working on, and after four rounds of replies it
    widens by one each round. If a call times out before its first word while others shared the server, it narrows to
    half for fifty rounds, and the job loses no attempt.
    """
    max_attempts: int = Field(4, ge=1, le=100)
    """How often a call is tried after a server error, a dropped connection or a timeout. A wrong key, no credit, an
    unknown model, a prompt that is too long and a content filter fail at once.
    """
    context_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The model's context size. The server is asked too, before the first call and again after ten minutes, and the
    smaller counts. A chunk that does not fit is halved until it does, but a `memory` job that you gave a range is not
    split.

    Estimates take 3.8 ASCII characters or one CJK sign for a token, and are then scaled by what the server reports.
    """
    max_tokens: int | None = Field(None, ge=1, le=10_000_000)
    """The longest reply. Null means 4,000, or a quarter of the context if that is less, plus twice the most that the
    model has thought in one call, up to 32,000. A reply that is cut off is asked for again with twice the room, or
    twice more if thinking used the room up. Extra room that the model refuses is halved.
    """
    temperature: float | None = Field(None, ge=0, le=2)
    """It is sent only if it is set."""
    timeout_seconds: float = Field(600, gt=0, le=86_400)
    """How long the model may write nothing. Keep-alives do not count as writing, and time in which the computer sleeps
    does not count. Gemini and a tab do not stream, so for them it limits the whole call.
    """
    rate_limit_wait_seconds: float = Field(3600, ge=0, le=604_800)
    """How long a job sits out a rate limit or an outage, at the cost of no attempt. A connection rests for
    `Retry-After`, or else for a pause that doubles up to a minute.

    It is down when three jobs in a row get a server error or no answer, or when a server that used to answer cannot be
    reached. One call at a time then probes it. This deadline holds if the server has answered since the profile was
    saved, and now is unreachable or says 502, 503 or 504. Otherwise it is 15 times `LOREWRIGHT_BACKOFF_SECONDS`.
    """
    structured_output: bool = True
    """Whether a JSON schema is sent. After a refusal, the call is tried without the schema's bounds and then without
    the schema, and what worked is remembered for that schema. If the answer is blank and the thinking holds its JSON,
    as with LM Studio, the profile sends no schema from then on.
    """
    check_prompt_size: bool = True
    """Whether to check that the server read the whole prompt, since Ollama's `/v1`, LM Studio and KoboldCpp can drop a
    part and report success. A call that lost any fails with `prompt_truncated`. The server must count at least one
    token for seven characters, or 0.4 for a CJK sign; a count under 200 is ignored.

    Through SillyTavern or a tab, with an unknown context size, a prompt of over 2,000 tokens that is a quarter longer
    than any checked before is preceded by a probe of one and a half prompts. If the server reports no count, one more
    prompt asks the model to repeat two numbers from its start and middle. Setting `context_tokens` avoids both. A count
    that equals the probe's, or is close to a power of two from 2,048 up, costs one more prompt. Probes count towards
    usage, but not towards estimates.
    """
    extra_body: Annotated[JsonObject, AfterValidator(_checked_body)] = Field({}, repr=False)
    """Merged into every model call, where null removes a field. To stop thinking, give llama.cpp
    `{"chat_template_kwargs": {"enable_thinking": false}}`, DeepSeek `{"thinking": {"type": "disabled"}}` or Ollama
    `{"think": false}`.

    A text counts as a key if its field has a name such as `api_key`, `token`, `password`, `auth` or `headers`, or if it
    looks like one. It is shown, exported and backed up as `[key]`, and saving `[key]` keeps it unless the address
    changes. A short key under an unusual name is not recognised, so prefer `extra_headers`.
    """

    requests_per_minute: int | None = Field(None, ge=1, le=1_000_000)
    """A limit for the whole connection. If its profiles differ, the lowest counts."""
    tokens_per_minute: int | None = Field(None, ge=1, le=1_000_000_000)
    """The same for tokens. A call sets aside its prompt and its longest reply, and gives back what it did not use. A
    call that is larger than the limit goes alone.
    """
    waits_for_replies: bool = False
    """Start no background call while a chat reply is being written. A call that has started is not cut off, since it
    would be paid for again.
    """
    fallback: Name | None = None
    """The profile that takes over when this one's server is down, or a call would fail the job. If both share a
    connection, the first server error moves the job. A job moves once, keeps its own style, language and titles, and is
    priced under the profile that answered. Retry starts on its own profile again.
    """
    prices: Prices | None = None

    connection_profile: Name | None = None
    """SillyTavern's connection profile, by id or name. Null means its current connection."""
    preset: Name | None = None
    """The SillyTavern Chat Completion preset to sample with. Null means the connection profile's preset, or else only
    the current temperature and reasoning effort. It never changes where a call goes.
    """
    account: Name | None = Field(None, description="The handle to log in with, if SillyTavern has user accounts.")
    basic_auth_user: Name | None = Field(None, description="If SillyTavern asks for basic authentication.")
    webllm: bool = Field(False, description="Have the tab use its WebLLM extension instead of a connection.")

    style: Name | None = None
    """Overrides the workspace's setting, as do `language`, `title_format`, `entry` and `group_prompts`."""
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
    api_key: ApiKey | None = Field(None, exclude=True)
    """The key is stored encrypted and never shown again. An empty one removes it. If a server repeats it in an error,
    it is replaced by `[key]`, and so is one of 16 characters or more in a reply.
    """
    extra_headers: Headers | None = Field(None, exclude=True)
    """Sent with every request, over Lorewright's own. They are write-only, and `{}` or a new address removes them."""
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
    def finds_its_concurrency(self) -> bool:
        return self.max_concurrency is None and _is_hosted(self.provider, self.base_url)

    @property
    def highest_concurrency(self) -> int:
        return _HIGHEST_FOUND_CONCURRENCY if self.finds_its_concurrency else self.max_concurrency or USUAL_CONCURRENCY

    @property
    def reply_tokens(self) -> int:
        room = self.context_tokens // 4 if self.context_tokens else _USUAL_REPLY_TOKENS
        return self.max_tokens or max(1, min(_USUAL_REPLY_TOKENS, room))

    def settings_layer(self) -> JsonObject:
        return self.model_dump(
            include={"style", "language", "title_format", "entry", "group_prompts"}, exclude_none=True
        )
