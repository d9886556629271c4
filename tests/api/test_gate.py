"""What the middleware sends when a request fails."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError
from starlette.background import BackgroundTask
from starlette.responses import Response

from api.gate import AuthMiddleware


@pytest.mark.parametrize("error", [OperationalError("COMMIT", None, Exception()), asyncio.CancelledError()])
def test_work_that_fails_after_the_answer_sends_no_second_one(error):
    async def fail():
        raise error

    async def send(message):
        sent.append((message["type"], message.get("status")))

    sent, engine = [], SimpleNamespace(config=SimpleNamespace(owner_token="key"))
    scope = {"type": "http", "path": "/v1", "raw_path": b"/v1", "headers": [(b"authorization", b"Bearer key")]}
    middleware = AuthMiddleware(Response("Done.", background=BackgroundTask(fail)), engine)
    with ThreadPoolExecutor(1) as thread:  # Playwright may be running an event loop in this one
        thread.submit(asyncio.run, middleware(scope, None, send)).result()
    assert sent == [("http.response.start", 200), ("http.response.body", None)]
