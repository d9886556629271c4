"""An HTTP client for a profile's server. Every provider but SillyTavern uses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lorewright.jsontext import JsonObject
from lorewright.llm.exchange import ModelRequest, Reply, Target
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import streams
from lorewright.llm.providers.http_errors import failure_of
from lorewright.llm.providers.negotiation import Concession, NegotiableRequest, negotiate
from lorewright.llm.transport import Response, Transport


@dataclass(frozen=True)
class Server:
    transport: Transport
    profile: Profile
    address: str
    headers: dict[str, str]
    """The request headers. A header with an empty value is not sent."""

    @classmethod
    def with_bearer(cls, transport: Transport, profile: Profile, address: str) -> "Server":
        return cls(transport, profile, address, {"authorization": profile.key and f"Bearer {profile.key}"})

    async def send(self, path: str, body: JsonObject | None = None) -> Response:
        headers = {name: value for name, value in (self.headers | self.profile.headers).items() if value}
        method = "GET" if body is None else "POST"
        return await self.transport.send(method, self.address + path, headers, body, streams.STREAM_BYTES)

    async def read(self, path: str, body: JsonObject | None = None) -> JsonObject:
        response = await self.send(path, body)
        if response.status != 200:
            raise failure_of(response, self.profile.secret_values)
        if not isinstance(response.json, dict):
            raise ModelFailure("bad_response", f"{self.address}{path} answered, but not as this provider's API does.")
        return response.json

    async def read_optional(self, path: str, body: JsonObject | None = None) -> JsonObject:
        """Read a route that an old build or a proxy may lack."""
        response = await self.send(path, body)
        return response.json if response.status == 200 and isinstance(response.json, dict) else {}

    async def ask(
        self, path: str, body: JsonObject, concessions: Sequence[Concession], question: ModelRequest, rejected: set[str]
    ) -> Reply:
        offer = NegotiableRequest(body, concessions, self.profile.extra_body, question.schema)
        return await negotiate(partial(self.send, path), offer, rejected, self.profile.secret_values)


async def never_cuts(transport: Transport, profile: Profile) -> Target:
    """The `target` of a provider whose server refuses a prompt that is too long, or is kept from cutting it."""
    return Target()


def fields_set(**fields: object) -> JsonObject:
    """The fields that the user set. The others are not sent, since many models refuse them."""
    return {name: value for name, value in fields.items() if value is not None}
