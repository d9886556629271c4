"""The commands' HTTP client. If no service is running, a command starts a temporary one."""

import io
import json
import math
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any
from urllib.parse import quote

import httpx

from cli import process
from lorewright import jsontext, limits, logs, network
from lorewright.config import Config
from lorewright.errors import LorewrightError
from lorewright.jsontext import JsonObject

_POLL_SECONDS = 0.1
_STARTUP_SECONDS = 30
_PART_BYTES = 8 * limits.MB
_MOVING = ("queued", "running")


class ServiceGone(LorewrightError):
    pass


def path(*segments: str | int) -> str:
    # A dot is encoded too, or a name like ".." would be taken for a step in the path.
    return "/v1/" + "/".join(quote(str(segment), safe="", errors="replace").replace(".", "%2E") for segment in segments)


class Client:
    def __init__(self, url: str, token: str, *, is_temporary: bool = False) -> None:
        self.is_temporary = is_temporary
        headers = {b"authorization": f"Bearer {token}".encode()}
        timeout, trusted = httpx.Timeout(600, connect=5), network.trusted_certificates()
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, verify=trusted, trust_env=False)

    def send(self, method: str, url: str, body: JsonObject | bytes | None = None, **query: Any) -> Any:
        return self._answer_in(self._request(method, url, body, query))

    def send_file(self, method: str, url: str, file: IO[bytes], **query: Any) -> Any:
        """Send a file to a route that takes uploads. A large one goes in parts."""
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if size <= _PART_BYTES:
            return self.send(method, url, file.read(), **query)
        upload, parts = secrets.token_hex(8), math.ceil(size / _PART_BYTES)
        for number in range(parts):
            self.send("PUT", path("uploads", upload, number), file.read(_PART_BYTES))
        return self.send(method, url, upload=upload, parts=parts, **query)

    def submit(self, request: JsonObject, key: str) -> Any:
        return self._answer_in(self._request("POST", path("jobs"), request, {}, {"idempotency-key": key}))

    def download(self, url: str) -> bytes:
        response = self._request("GET", url, None, {})
        if not response.is_success:
            self._answer_in(response)
        return response.content

    def _request(
        self,
        method: str,
        url: str,
        body: JsonObject | bytes | None,
        query: JsonObject,
        headers: dict[str, str] | None = None,
    ) -> httpx.Response:
        content = jsontext.encode(body) if isinstance(body, dict) else body
        try:
            return self._http.request(
                method, url, content=content, headers=headers, params={k: v for k, v in query.items() if v is not None}
            )
        except httpx.TransportError as error:
            message = f"Cannot reach Lorewright at {self._http.base_url}: {error}."
            raise ServiceGone("service_unreachable", message, "Start it, or check LOREWRIGHT_URL.") from None

    def _answer_in(self, response: httpx.Response) -> Any:
        try:
            answer = response.json() if response.content else None
            if response.is_success:
                return answer
            raise LorewrightError(**jsontext.object_at(answer, "error"))
        except (ValueError, TypeError):
            message = f"{self._http.base_url} answered {response.status_code}, and not as Lorewright does."
            raise LorewrightError("not_lorewright", message, "Check LOREWRIGHT_URL.") from None

    def list_all(self, url: str, **query: Any) -> Iterator[JsonObject]:
        page = {"next": None}
        while True:
            page = self.send("GET", url, **query, limit=500, cursor=page["next"])
            yield from page["items"] or ()
            if page["next"] is None:
                return

    def follow(self, job_id: str) -> Iterator[JsonObject]:
        """Yield the job each time that it changes, until it is neither queued nor running."""
        last = None
        while last is None or last["state"] in _MOVING:
            if (job := self.send("GET", path("jobs", job_id))) != last:
                yield (last := job)
            time.sleep(_POLL_SECONDS if job["state"] in _MOVING else 0)

    def close(self) -> None:
        self._http.close()


@contextmanager
def connect(*, run_jobs: bool) -> Iterator[Client]:
    """Connect to the service. Without `run_jobs`, a temporary service runs no jobs, so it calls no model."""
    config = Config.from_environment()
    with ExitStack() as stack:
        url = config.url or running_service(config)
        is_temporary = url is None
        if url is None:
            process.begin_start_up()
            url, is_temporary = _start_service(stack, config, run_jobs)
            process.end_start_up()
        yield stack.enter_context(closing(Client(url, config.owner_token, is_temporary=is_temporary)))


def running_service(config: Config) -> str | None:
    """Find the running service. Its instance id is checked, since the address file may be out of date."""
    try:
        announced = json.loads(config.service_file.read_text())
        health = httpx.get(f"{announced['url']}/healthz", timeout=5, trust_env=False).json()
        return str(announced["url"]) if health["instance"] == announced["instance"] else None
    except (OSError, ValueError, LookupError, TypeError, httpx.HTTPError):
        return None


def _start_service(stack: ExitStack, config: Config, run_jobs: bool) -> tuple[str, bool]:
    from cli import hosting
    from worker.engine.node import running_worker

    logs.configure("error")
    give_up_at = time.monotonic() + _STARTUP_SECONDS
    while run_jobs:
        try:
            stack.enter_context(hosting.instance_lock(config))
            break
        except hosting.AlreadyRunning:  # another command is just starting or stopping its own
            if url := running_service(config):
                return url, False
            if time.monotonic() > give_up_at:
                raise
            time.sleep(_POLL_SECONDS)
    engine = stack.enter_context(hosting.open_engine(config))
    if run_jobs:
        stack.enter_context(running_worker(engine, events=False))
    listener = stack.enter_context(hosting.listen("127.0.0.1", 0, ""))
    stack.enter_context(hosting.running_api(engine, listener, announce=run_jobs))
    return hosting.address_of(listener), True
