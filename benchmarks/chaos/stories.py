"""The load: users who have their stories remembered while they edit and rename them, and cancel, retry and approve."""

import random
import threading
import time
import uuid

import httpx

from benchmarks.chaos.audit import Audit, check_boundary
from benchmarks.chaos.model import line_text
from benchmarks.chaos.statements import syllables
from tests.support.api import Api
from tests.support.chats import message

INTERVAL = 4
_STUCK_AFTER = 180
_MOST_RETRIES = 40
_STOPPED = ("failed", "canceled", "blocked")
_UNFINISHED = ("queued", "running", "needs_review", *_STOPPED)
_AFTERWARDS = (
    ("regeneration_batch", {}),
    ("consolidation", {"tier": 1}),
    ("extract", {"tiers": ["session"]}),
)


class Client(Api):
    """It asks again while the service is away, as the extension does."""

    _last = threading.local()

    @property
    def times_sent(self):
        """How often this thread sent its last request. The service may have acted on it each time."""
        return self._last.times_sent

    def request(self, *args, **kwargs):
        give_up_at, self._last.times_sent = time.monotonic() + _STUCK_AFTER, 0
        while time.monotonic() < give_up_at:
            self._last.times_sent += 1
            try:
                response = super().request(*args, **kwargs)
            except httpx.TransportError:
                pass
            else:
                assert response.status_code != 500, f"{args[:2]} answered 500"
                if response.status_code != 503:
                    return response
            time.sleep(0.2)
        raise AssertionError(f"{args[:2]} was not answered for {_STUCK_AFTER} s")

    def send_once(self, method, path, body):
        """Send a request that is refused if it is repeated. Returns `None` if its answer was lost."""
        response = self.request(method, path, body)
        assert response.is_success or self.times_sent > 1, f"{method} {path}: {response.text}"
        return response.json() if response.is_success else None

    def has_completed(self, job_id):
        return self.request("GET", f"/jobs/{job_id}").json().get("state") == "completed"


class Story:
    """A solo chat that is remembered in one of three ways."""

    audit = Audit

    def __init__(self, seed, number, api, model):
        self.number, self.chat, self.api, self.model = number, f"story {number}", api, model
        self._random = random.Random(f"{seed} {number}")
        self.lines = []
        """The number and the take of each message, in order."""
        self.accepted = set()
        self.jobs = self.edits = self.renames = self.cancels = self.retries = 0
        self.in_order = True
        """Whether its memories must be saved in order, so that it never has a gap."""
        self._written = 0

    def play(self):
        way = self._random.choice([self._catch_up, self._catch_up, self._scene_by_scene, self._automatically])
        way()
        self._see_through(meddling=self._random.randint(1, 5))
        assert len(self.lines) - 1 - self.api.chat(self.chat)["highest_processed"] < INTERVAL, "it is left unfinished"
        kind, params = self._random.choice(_AFTERWARDS)
        self._submit(kind, **params)
        self._see_through(meddling=0)
        self.jobs = len(self.api.items("/jobs", chat=self.chat))

    def _catch_up(self):
        """The first stories are short, so that a short run is."""
        self._write(self._random.randint(5, min(60, 5 + self.number**2 // 4)) * INTERVAL)
        self._submit("catchup", interval=INTERVAL, previous_memories=self._random.choice([0, 0, 1]))

    def _scene_by_scene(self):
        self.in_order = False
        self._write(6 * INTERVAL)
        for start in range(0, len(self.lines), INTERVAL):
            self._submit("memory", review=self._random.random() < 0.3, start=start, end=start + INTERVAL - 1)

    def _automatically(self):
        self._write(1)
        rule = {"enabled": True, "interval": INTERVAL, "buffer": 0}
        self.api.configure(self.chat, auto_memory=rule, unasked_calls=100)  # however slow the jobs, none is skipped
        for _ in range(6):
            self._write(self._random.randint(3, 12))
            time.sleep(0.1)

    def _write(self, count):
        self.lines += [(self._written + n, 0) for n in range(count)]
        self._written += count
        self._sync()

    def _sync(self):
        self.api.put_chat([self._message(*line) for line in self.lines], self.chat)

    def _message(self, number, take):
        """Each story has a character of its own. Otherwise it would continue the workspace's last one."""
        character = {} if number % 2 else {"name": f"Maren{syllables(self.number)}"}
        return message(number, mes=line_text(self.number, number, take), **character)

    def _submit(self, kind, review=False, **params):
        request = {"kind": kind, "chat": self.chat, "params": params, "review": review}
        self.accepted.add(self.api.send("POST", "/jobs", request, {"Idempotency-Key": uuid.uuid4().hex})["id"])

    def _see_through(self, meddling):
        """Until every job has completed."""
        changed_at, before = time.monotonic(), None
        while True:
            asked_at = time.monotonic()
            if not (unfinished := self.api.items("/jobs", chat=self.chat, state=_UNFINISHED)):
                return
            self.jobs = max(self.jobs, len(unfinished))
            pause = min(3, 0.2 + 12 * (time.monotonic() - asked_at))  # on a slow machine, polling must not be the load
            if (now := [(job["id"], job["state"]) for job in unfinished]) != before:
                changed_at, before = time.monotonic(), now
            assert time.monotonic() - changed_at < _STUCK_AFTER, f"a job never ended: {unfinished[-1]}"
            if meddling:
                meddling -= 1
                self._meddle(unfinished)
            else:
                self._attend_to(unfinished)
                time.sleep(pause)

    def _meddle(self, unfinished):
        self._random.choice([self._edit, self._delete, self._cancel] * 2 + [self._rename_chat])(unfinished)
        check_boundary(self)

    def _rename_chat(self, _=None):
        self.renames += 1
        name = f"story {self.number}.{self.renames}"
        self.api.send_once("PATCH", f"/chats/{self.chat}", {"id": name})
        self.chat = name

    def _edit(self, _):
        position = self._random.randrange(len(self.lines))
        number, take = self.lines[position]
        self.lines[position] = (number, take + 1)
        self.edits += 1
        self._sync()

    def _delete(self, _):
        del self.lines[self._random.randrange(len(self.lines))]
        self.edits += 1
        self._sync()

    def _cancel(self, unfinished):
        running = [job for job in unfinished if job["state"] == "running"]
        self.api.act((running or unfinished)[int(self._random.random() * len(running or unfinished))], "cancel")
        self.cancels += 1

    def _attend_to(self, unfinished):
        for job in unfinished:
            if job["state"] == "needs_review":
                path = f"/jobs/{job['id']}/review"
                if not self.api.request("POST", path, {"decision": "approve"}).is_success:
                    self.api.request("POST", path, {"decision": "regenerate"})
        if stopped := [job for job in unfinished if job["state"] in _STOPPED]:
            self.api.act(stopped[-1], "retry")
            self.retries += 1
            assert self.retries < _MOST_RETRIES, f"a job keeps stopping: {stopped[-1]}"
