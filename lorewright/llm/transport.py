"""HTTP to model servers, on one event loop, because only an async request can be cut off from another thread."""

import asyncio
import math
import re
import threading
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, TypeVar

import httpx

from lorewright import jsontext, limits, network
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.llm import silence
from lorewright.llm.failures import ModelFailure

T = TypeVar("T")

_CONNECT_SECONDS = 15
_LEAVING_SECONDS = 3
_QUOTED_BYTES = re.compile(r"""(bytearray\()?\bb['"].*""", re.DOTALL)  # a broken header may hold a key
# Story text cannot pass for these, because JSON escapes its line breaks and quotes.
_EVENT = re.compile(r"^data:", re.MULTILINE)
_LAST_EVENT = re.compile(
    rb'^(data: ?\[DONE\]|data: ?\{\s*"type":\s*"message_stop"|\{.{0,999}"done":\s*true.{0,999}\}\r?\n)', re.MULTILINE
)
"""The last event of a stream from OpenAI, Anthropic or Ollama."""
_LAST_EVENT_BYTES = 2048
_WRITING = re.compile(rb'"(content|text|reasoning|reasoning_content|thinking|partial_json)":\s*"[^"]')
"""A piece of a reply or of its thinking, in any provider's format. Keep-alives do not match."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: httpx.Headers
    text: str
    reason: str = ""

    @cached_property
    def json(self) -> Any:
        """The parsed body, or `None` if it is not JSON."""
        try:
            return jsontext.loads(self.text)
        except ValueError:
            return None

    @property
    def retry_after(self) -> float | None:
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                if math.isfinite(seconds := float(self.headers[header]) * unit):
                    return max(0, seconds)
        with suppress(KeyError, ValueError):
            return max(0, parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time())
        return None


class Transport:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._client = httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            transport=network.ProxyRouter(httpx.Limits(max_connections=None, keepalive_expiry=2)),
            # One client serves every workspace, so it must keep no cookies.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        threading.Thread(target=self._loop.run_forever, name="model-calls", daemon=True).start()

    def start(self, work: Coroutine[Any, Any, T], timeout: float) -> Future[T]:
        """Run `work`, which fails after `timeout` seconds of silence. Cancelling the future closes its connection."""

        async def bounded() -> T:
            if task := asyncio.current_task():  # nobody reads a failure that comes just after a cancel
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
            async with silence.limited_to(timeout):
                return await work

        return asyncio.run_coroutine_threadsafe(bounded(), self._loop)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: JsonObject | None = None,
        limit: int = limits.REPLY_BYTES,
        stall_seconds: float | None = None,
    ) -> Response:
        """Send one request. A reply that has begun counts as ended once nothing comes for `stall_seconds`."""
        content = None if body is None else jsontext.encode(body)
        headers = {"content-type": "application/json", **headers}
        try:
            async with self._client.stream(method, url, headers=headers, content=content) as response:
                return await _receive(response, limit, silence.Countdown(stall_seconds))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise _unreachable(url, error) from None
        except httpx.RequestError as error:
            raise ModelFailure("connection_lost", f"The connection to {url} broke: {_cause(error)}.") from None

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _hang_up(self) -> None:
        """Close the client. A canceled call may still be sending its abort request."""
        if leaving := [task for task in asyncio.all_tasks() if task.cancelling()]:
            await asyncio.wait(leaving, timeout=_LEAVING_SECONDS)
        await self._client.aclose()


async def _receive(response: httpx.Response, limit: int, stall: silence.Countdown) -> Response:
    """Read the body. A connection error after the reply's end is ignored, since the reply is paid for."""
    received, has_begun = bytearray(), False

    def so_far() -> Response:
        text = received.decode("utf-8-sig", "replace")
        return Response(response.status_code, response.headers, text, response.reason_phrase)

    try:
        async with stall.enforced():
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > limit:
                    raise too_large(limit)
                if _LAST_EVENT.search(received, max(0, len(received) - len(chunk) - _LAST_EVENT_BYTES)):
                    break
                if _WRITING.search(chunk):
                    has_begun = True
                    silence.restart(writing=True)
                if has_begun:
                    stall.restart()
    except TimeoutError:
        pass  # the reader tells a whole reply from a broken one
    except httpx.RequestError:
        arrived = so_far()  # whoever reads a stream can tell whether it is complete
        if arrived.status != 200 or (arrived.json is None and not _EVENT.search(arrived.text)):
            raise
    return so_far()


def too_large(limit: int) -> ModelFailure:
    return ModelFailure("reply_too_large", f"The reply is over the limit of {limit // limits.MB} MB.")


def _unreachable(url: str, error: httpx.TransportError) -> ModelFailure:
    cause, route, hint = _cause(error), "", ""
    if isinstance(error, network.ProxyFailure):
        route, hint = f" through the proxy {error}", "Start or correct the proxy, or add the model's host to NO_PROXY."
    if "certificate" in cause.lower():
        hint = "Add the authority that signed the server's certificate to the system's, or name it in SSL_CERT_FILE."
    return ModelFailure("model_unreachable", f"Cannot reach {url}{route}: {cause}.", hint=hint)


def _cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    return _QUOTED_BYTES.sub("", str(error)).rstrip(".: ") or type(error).__name__
