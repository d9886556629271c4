"""Signing in to SillyTavern: basic authentication, the CSRF token and an account's login."""

import asyncio
from base64 import b64encode
from weakref import WeakKeyDictionary

from lorewright import limits
from lorewright.jsontext import JsonObject, digest, object_at
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.transport import Response, Transport

_SETTINGS_BYTES = 100 * limits.MB  # they come with every preset and theme that the user has collected
_START_IT = "Start SillyTavern or correct its address in the profile, then retry. Its page need not be open."

_sessions: WeakKeyDictionary[Transport, dict[str, "Session"]] = WeakKeyDictionary()


class Session:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._cookies: dict[str, str] = {}
        self._token: str | None = None
        self._turn = asyncio.Lock()

    @classmethod
    def shared(cls, transport: Transport, profile: Profile) -> "Session":
        """The session for all calls with these credentials. SillyTavern treats a burst of logins as an attack."""
        credentials = digest(profile.base_url, profile.account, profile.basic_auth_user, profile.secrets)
        return _sessions.setdefault(transport, {}).setdefault(credentials, cls(profile))

    async def settings(self, transport: Transport) -> JsonObject:
        """The user's saved settings. Read them before each call, because that also renews an expired session."""
        async with self._turn:
            try:
                return await self._settings(transport)
            except ModelFailure as failure:
                if failure.problem.code == "model_unreachable":
                    failure.problem.hint = _START_IT
                raise

    async def post(
        self, transport: Transport, path: str, body: JsonObject, limit: int, stall_seconds: float | None = None
    ) -> Response:
        return await self._send(transport, "POST", path, body, limit, stall_seconds)

    async def _settings(self, transport: Transport) -> JsonObject:
        response = await self._read_settings(transport) if self._token else None
        if response is None or response.status == 403:
            await self._sign_in(transport)
            response = await self._read_settings(transport)
        if response.status == 403:
            raise ModelFailure("sillytavern_login", "SillyTavern has user accounts, and lets nobody in without one.")
        return self._expect(response, "settings")

    async def _read_settings(self, transport: Transport) -> Response:
        return await self.post(transport, "/api/settings/get", {}, _SETTINGS_BYTES)

    async def _sign_in(self, transport: Transport) -> None:
        self._cookies, self._token = {}, None
        token = self._expect(await self._send(transport, "GET", "/csrf-token"), "token")["token"]
        if not (token.isascii() and token.isprintable()):
            raise self._not_sillytavern("with a token that cannot be used")
        self._token = token
        if account := self._profile.account:
            login = {"handle": account, "password": self._profile.secrets.get("account_password", "")}
            response = await self._send(transport, "POST", "/api/users/login", login)
            if response.status == 403:
                raise ModelFailure("sillytavern_login", f"SillyTavern refused the login of {account!r}.")
            self._expect(response, "handle")

    async def _send(
        self,
        transport: Transport,
        method: str,
        path: str,
        body: JsonObject | None = None,
        limit: int = limits.MB,
        stall_seconds: float | None = None,
    ) -> Response:
        url = self._profile.base_url + path
        response = await transport.send(method, url, self._headers(), body, limit, stall_seconds)
        for cookie in response.headers.get_list("set-cookie"):
            name, _, value = cookie.partition(";")[0].partition("=")
            if (name + value).isascii():
                self._cookies[name] = value
        return response

    def _headers(self) -> dict[str, str]:
        headers = {
            "cookie": "; ".join(f"{name}={value}" for name, value in self._cookies.items()),
            "x-csrf-token": self._token,
        }
        if user := self._profile.basic_auth_user:
            pair = f"{user}:{self._profile.secrets.get('basic_auth_password', '')}"
            headers["authorization"] = f"Basic {b64encode(pair.encode(errors='replace')).decode()}"
        return {name: value for name, value in (headers | self._profile.headers).items() if value}

    def _expect(self, response: Response, field: str) -> JsonObject:
        """The answer of one of SillyTavern's own routes, where a refusal cannot be the model provider's."""
        match response.status:
            case 200 if isinstance(object_at(response.json).get(field), str):
                return object_at(response.json)
            case 401:
                sent = "refused the user name or password" if self._profile.basic_auth_user else "asks for a password"
                raise ModelFailure("sillytavern_basic_auth", f"SillyTavern {sent} (basic authentication).")
            case 403:
                raise ModelFailure("sillytavern_forbidden", "SillyTavern does not accept calls from this address.")
            case 429:
                raise ModelFailure("sillytavern_locked_out", "SillyTavern has seen too many wrong passwords.")
            case status if 300 <= status < 400:
                raise ModelFailure("redirected", f"{self._profile.base_url} answered {status}.")
            case status:
                raise self._not_sillytavern(str(status))

    def _not_sillytavern(self, answer: str) -> ModelFailure:
        message = f"{self._profile.base_url} answered {answer}, and not as SillyTavern does."
        return ModelFailure("bad_response", message, hint="Give the profile the address of SillyTavern's own page.")
