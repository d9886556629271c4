"""Flower, Celery's monitor. It shows the job kinds and ids of every workspace, and never any story text.

Everything needs the owner's token, on loopback too. The dashboard's link carries a ticket instead, which is exchanged
for a cookie. That opens only the pages, because a browser also sends it to every other port of the same host.
"""

import asyncio
import base64
import hmac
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

from lorewright import tickets
from lorewright.config import Config
from worker.engine import celery_app

_COOKIE_SECONDS = 12 * 3600


class _SignIn(RequestHandler):
    def initialize(self, cookie: str, ticket: str) -> None:
        self._cookie, self._ticket = cookie, ticket

    def get(self) -> None:
        self.set_cookie(self._cookie, self._ticket, httponly=True, samesite="Lax")
        self.redirect("/")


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
    token = ""
    cookie = ""

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        ticket = request.query_arguments.get("ticket", [b""])[0].decode("latin-1")
        if tickets.is_valid(self.token, "link", ticket):
            options = {"cookie": self.cookie, "ticket": tickets.issue(self.token, "cookie", _COOKIE_SECONDS)}
            return self.get_handler_delegate(request, _SignIn, options)
        if request.path == "/healthcheck" or (self._is_signed_in(request) and not _is_cross_site(request)):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, _Unauthorised)

    def _is_signed_in(self, request: HTTPServerRequest) -> bool:
        cookie = request.cookies.get(self.cookie)
        if cookie and not request.path.startswith("/api/") and tickets.is_valid(self.token, "cookie", cookie.value):
            return True
        return hmac.compare_digest(_token_in(request), self.token.encode())


@contextmanager
def running_flower(config: Config, listener: socket.socket) -> Iterator[threading.Thread]:
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"  # the guard above is its authentication
    started: Future[Flower] = Future()

    def serve() -> None:
        asyncio.set_event_loop(asyncio.SelectorEventLoop())
        try:
            app = celery_app.new_app(config.broker_url)
            flower = _GuardedFlower(capp=app, options=default_options, io_loop=IOLoop.current(), **flower_settings)
            flower.token = config.owner_token
            flower.cookie = f"lorewright-flower-{listener.getsockname()[1]}"  # one host may run several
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
