"""Flower, Celery's monitor. It shows the job kinds and ids of every workspace, and never any story text.

On loopback, anyone can view its pages. Its API and controls always need the owner's token, as do its pages elsewhere.
"""

import asyncio
import base64
import hmac
import ipaddress
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from flower.app import Flower
from flower.options import default_options
from flower.urls import settings as flower_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.web import RequestHandler

from lorewright.config import Config
from worker.engine import celery_app


class _Unauthorised(RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.set_header("WWW-Authenticate", 'Basic realm="Lorewright: any user name, the token as the password"')
        self.finish("Sign in with any user name, and Lorewright's token as the password.")

    def check_xsrf_cookie(self) -> None:
        """This handler changes nothing, so it needs no protection against forged requests."""


def _token_in(request: HTTPServerRequest) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode()


def _is_cross_site(request: HTTPServerRequest) -> bool:
    """Whether another site made the request. A browser that has signed in would send the password for that site too."""
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


class _GuardedFlower(Flower):  # type: ignore[misc]
    token = b""
    local = False

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        only_looks = request.method == "GET" and not request.path.startswith("/api/")
        is_open = request.path == "/healthcheck" or (self.local and only_looks)
        if is_open or (hmac.compare_digest(_token_in(request), self.token) and not _is_cross_site(request)):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, _Unauthorised)


@contextmanager
def running_flower(config: Config, listener: socket.socket) -> Iterator[threading.Thread]:
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"  # the guard above is its authentication
    started: Future[Flower] = Future()

    def serve() -> None:
        asyncio.set_event_loop(asyncio.SelectorEventLoop())
        try:
            app = celery_app.new_app(config.broker_url)
            flower = _GuardedFlower(capp=app, options=default_options, io_loop=IOLoop.current(), **flower_settings)
            flower.token = config.owner_token.encode()
            flower.local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
            listener.setblocking(False)
            HTTPServer(flower).add_sockets([listener])
        except Exception as error:
            started.set_exception(error)
        else:
            flower.io_loop.add_callback(started.set_result, flower)
            flower.start()

    thread = threading.Thread(target=serve, name="flower", daemon=True)
    thread.start()
    flower = started.result()
    try:
        yield thread
    finally:
        flower.io_loop.add_callback(flower.stop)
        thread.join(timeout=2)
