"""Middleware that checks the token and the body size before routing. Without a token, the body is never read."""

import hmac
from asyncio import CancelledError, wait_for
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.errors import error_response, response_to
from lorewright import limits
from lorewright.db import workspaces
from lorewright.db.database import Tx
from lorewright.errors import FieldProblem, Problem, TooLarge
from worker.engine.engine import Engine

_LONGEST_PAUSE = 5
"""Seconds to wait for more of a body that was refused."""
_UNAUTHORISED = Problem(
    code="unauthorized",
    message="The token is missing, wrong or revoked.",
    hint="Use the pairing link that Lorewright prints when it starts.",
    fields=[FieldProblem(path="Authorization", message="must be a header that holds `Bearer` and the token")],
)
_STOPPING = Problem(
    code="shutting_down",
    message="Lorewright stopped before it had answered.",
    hint="Try again when it is back. A job may have been accepted, so look under Jobs first.",
)


@dataclass(frozen=True)
class Access:
    """The one workspace that the request's token opens."""

    engine: Engine
    workspace_id: int

    def read(self) -> AbstractContextManager[Tx]:
        return self.engine.read(self.workspace_id)

    def write(self) -> AbstractContextManager[Tx]:
        return self.engine.write(self.workspace_id)


async def _access(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Access:
    access: Access = request.scope["lorewright.access"]
    return access


CurrentWorkspace = Annotated[Access, Depends(_access)]


class AuthMiddleware:
    def __init__(self, app: ASGIApp, engine: Engine) -> None:
        self._app, self._engine = app, engine
        self._owner_token = engine.config.owner_token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/v1", "/metrics")):
            return await self._app(scope, receive, send)
        send = _FirstAnswer(send).send
        try:
            workspace_id = await self._workspace(Headers(scope=scope))
            if workspace_id is None:
                return await error_response(401, _UNAUTHORISED, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
            scope["lorewright.access"] = Access(self._engine, workspace_id)
            scope["path"] = scope["raw_path"].decode("utf-8", "replace")
            # The token already rules out forged requests, so a forgotten content type need not be an error.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
            body = _LimitedBody(scope, receive, send)
            send = body.send
            body.check_stated_size()
            return await self._app(scope, body.receive, send)
        except ClientDisconnect:
            return None
        except CancelledError:  # a stopping server has given up waiting for this request
            return await error_response(503, _STOPPING)(scope, receive, send)
        except Exception as error:  # answered here, inside CORS, so that a browser can read it
            return await response_to(error)(scope, receive, send)

    async def _workspace(self, headers: Headers) -> int | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if hmac.compare_digest(token.strip().encode("latin-1"), self._owner_token):
            return workspaces.DEFAULT_ID
        return await run_in_threadpool(workspaces.opened_by, self._engine.database, token.strip())


@dataclass
class _FirstAnswer:
    """Drops a second answer. Work that a route does after answering can still fail, and is then only logged."""

    _send: Send
    _answers: int = 0

    async def send(self, message: Message) -> None:
        self._answers += message["type"] == "http.response.start"
        if self._answers < 2:
            await self._send(message)


@dataclass
class _LimitedBody:
    """Refuses a body that is too large.

    The refusal goes out at once. The rest of the body is then read and dropped, because many clients read no answer
    until they have sent it all, and would report a broken pipe.
    """

    _scope: Scope
    _receive: Receive
    _send: Send
    _received: int = 0
    _has_more: bool = True
    _is_refused: bool = False

    def check_stated_size(self) -> None:
        self._check(int(Headers(scope=self._scope).get("content-length", 0)))

    async def receive(self) -> Message:
        message = await self._next()
        self._check(self._received)
        return message

    async def send(self, message: Message) -> None:
        if self._is_refused and message["type"] == "http.response.body":
            await self._send({**message, "more_body": True})
            with suppress(TimeoutError):
                while self._has_more and self._received < limits.FILE_BYTES:
                    await wait_for(self._next(), _LONGEST_PAUSE)
            message = {"type": "http.response.body"}
        await self._send(message)

    async def _next(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self._has_more = message.get("more_body", False)
        return message

    def _check(self, size: int) -> None:
        if size > limits.REQUEST_BYTES:
            self._is_refused = True
            hint = "The extension, the dashboard and the commands send a larger chat in parts."
            raise TooLarge("request_too_large", "The request is over the limit of 200 MB.", hint)
