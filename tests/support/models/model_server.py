"""The one scripted part of the tests: a language model, as an HTTP server on loopback."""

import json
import re
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lorewright.llm.tokens import estimate_tokens
from lorewright.llm.truncation import PROBE_TOKENS
from tests.support.waiting import wait_until

_USUAL_USAGE = {"prompt_tokens": 1000, "completion_tokens": 20}


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.time)
    answered: bool = False
    disconnected_at: float | None = None

    @property
    def prompt(self):
        if "contents" in self.body:
            return self.body["contents"][0]["parts"][0]["text"]
        if "prompt" in self.body:
            return self.body["prompt"]
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def is_probe(self):
        """Whether it only tests how much the server reads, or whether it takes a schema."""
        limits = self.body | self.body.get("options", {}) | self.body.get("generationConfig", {})
        names = "max_tokens", "max_completion_tokens", "num_predict", "maxOutputTokens"
        return any(limits.get(name) == PROBE_TOKENS for name in names)

    @property
    def lines(self):
        """The numbers of the `tests.support.chats` messages in the scene."""
        return [int(n) for n in re.findall(r"Line (\d+)\.", self.prompt.rpartition("<scene>")[2])]

    @property
    def first(self):
        return self.lines[0]


@dataclass
class Answer:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    after: threading.Event | float = 0
    """Held back until this event is set, or for this many seconds."""
    drop: bool = False
    opening: bytes = b""
    """Sent with the headers before the wait, as a stream's start."""
    pace: float = 0
    """Seconds before each line of the body."""


def says(text, finish="stop", usage=None, **how):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Answer({"choices": [choice], "usage": usage or _USUAL_USAGE}, **how)


def fails(status, message="It went wrong.", headers=None, after=0, **details):
    return Answer({"error": {"message": message, **details}}, status, headers or {}, after)


def remembers(call, **how):
    lines = call.lines or ["?"]
    name = f"{lines[0]} to {lines[-1]}"
    return says(
        json.dumps({"title": f"Lines {name}", "content": f"What happened in {name}.", "keywords": ["ferry"]}), **how
    )


def _counted(answer, call):
    """Unless a test states the usage, a long prompt is counted as a server would that read all of it."""
    if not isinstance(answer.body, dict) or answer.body.get("usage") is not _USUAL_USAGE:
        return answer
    usage = _USUAL_USAGE | {"prompt_tokens": max(_USUAL_USAGE["prompt_tokens"], estimate_tokens(call.prompt))}
    return replace(answer, body=answer.body | {"usage": usage})


class ModelServer(ThreadingHTTPServer):
    """`script` turns each call into an answer. Where it returns nothing, the model writes a plain memory."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda call: None
        self.calls = []
        self.probe_script = lambda call: None
        self.probes = []
        """Probes have a script and a list of their own, so that a test's answers go to the calls that it is about."""
        self.context_tokens = None
        self.pages = {}
        """Routes that are no model call, by path: each a body, an `Answer`, or a function from `Call` to either."""
        self.visits = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.closed = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answers(self, *answers):
        """These, in order, and then plain memories."""
        remaining = iter(answers)
        self.script = lambda call: next(remaining, None)

    def hold(self, which=lambda call: True):
        """Keep calls waiting until the returned event is set."""
        release = threading.Event()
        self.script = lambda call: remembers(call, after=release) if which(call) else None
        return release

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.calls) >= count, what=lambda: f"{len(self.calls)} of {count} calls")

    def close(self):
        self.closed = True
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        listing = {"data": [{"id": "scripted", "context_length": self.server.context_tokens}]}
        self._show(self._call({}), listing)

    def do_POST(self):
        server = self.server
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:  # the caller was killed or canceled while sending
            return
        call = self._call(json.loads(body))
        if call.path in server.pages:
            self._show(call)
            return
        with server.lock:
            script, received = (server.probe_script, server.probes) if call.is_probe else (server.script, server.calls)
            answer = script(call) or remembers(call)
            answer = _counted(answer, call)
            received.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        if answer.opening:
            self._send(replace(answer, body=answer.opening), length=len(answer.opening) + len(answer.body))
        still_there = self._wait(answer.after)
        with server.lock:
            server.in_flight -= 1
        if not still_there:
            call.disconnected_at = time.time()
        elif not answer.drop:
            call.answered = answer.status == 200
            if answer.opening:
                self.wfile.write(answer.body)
            else:
                self._send(answer)

    def _call(self, body):
        return Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)

    def _show(self, call, usual=None):
        self.server.visits.append(call)
        page = self.server.pages.get(call.path.partition("?")[0], usual)
        page = page(call) if callable(page) else page
        self._send(page if isinstance(page, Answer) else Answer(page))

    def _wait(self, after):
        until = None if isinstance(after, threading.Event) else time.monotonic() + after
        while not (after.is_set() if until is None else time.monotonic() >= until):
            pause = 0.01 if until is None else max(0, until - time.monotonic())
            if self.server.closed or (select.select([self.connection], [], [], pause)[0] and self._hung_up()):
                return False
        return True

    def _hung_up(self):
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return True

    def _send(self, answer, length=None):
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in {
                "content-type": "application/json",
                "content-length": length or len(content),
                **answer.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            for line in content.splitlines(keepends=True) if answer.pace else [content]:
                if self._wait(answer.pace):
                    self.wfile.write(line)

    def log_message(self, *args):
        pass
