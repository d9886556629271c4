"""A client of the real API, with the steps that many tests share."""

import json
from urllib.parse import quote

import httpx

from tests.support.chats import chat_file, records, story
from tests.support.waiting import wait_until

MOVING = ("queued", "running")


def segment(name):
    return quote(str(name), safe="")


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.http = httpx.Client(
            base_url=f"{url}/v1",
            headers={"authorization": f"Bearer {token}"},
            timeout=60,
            verify=False,
            trust_env=False,
        )

    def request(self, method, path, body=None, headers=None, **query):
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return self.http.request(method, path, content=content, headers=headers, params=query or None)

    def send(self, method, path, body=None, headers=None, **query):
        response = self.request(method, path, body, headers, **query)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def refused(self, method, path, body=None, headers=None, **query):
        """The error's code. Its status and message are left in `last_error`."""
        response = self.request(method, path, body, headers, **query)
        assert 400 <= response.status_code < 500, f"{method} {path}: {response.status_code} {response.text}"
        self.last_error = response.json()["error"] | {"status": response.status_code}
        return self.last_error["code"]

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def post(self, path, body=None, **query):
        return self.send("POST", path, body, **query)

    def items(self, path, **query):
        return self.get(path, **{"limit": 500} | query)["items"]

    def use(self, model, name="main", **fields):
        profile = {"provider": "openai", "base_url": model.url, "model": "scripted"} | fields
        return self.send("PUT", f"/profiles/{segment(name)}", profile)

    def put_chat(self, messages, chat="tale", *, force=False, **metadata):
        """`messages` is a count, a list or a whole file."""
        raw = (
            messages
            if isinstance(messages, bytes)
            else chat_file(story(messages) if isinstance(messages, int) else messages, **metadata)
        )
        return self.send("PUT", f"/chats/{segment(chat)}", raw, **({"force": True} if force else {}))

    def chat(self, chat="tale"):
        return self.get(f"/chats/{segment(chat)}")

    def configure(self, chat="tale", **settings):
        return self.send("PATCH", f"/chats/{segment(chat)}", {"settings": settings})

    def exported(self, chat="tale"):
        return records(self.request("GET", f"/chats/{segment(chat)}/export").content)

    def gaps(self, chat="tale"):
        return [(gap["start"], gap["end"]) for gap in self.chat(chat)["gaps"]]

    def stale(self, chat="tale"):
        return [entry["uid"] for entry in self.chat(chat)["stale"]]

    def book_path(self, chat="tale"):
        return f"/books/{segment(self.chat(chat)['book'])}"

    def entry_path(self, uid, chat="tale"):
        return f"{self.book_path(chat)}/entries/{uid}"

    def entries(self, chat="tale"):
        return list(self.get(self.book_path(chat))["entries"].values()) if self.chat(chat)["book"] else []

    def ranges(self, chat="tale"):
        """Of the scene memories in use, in the order that SillyTavern would insert them."""
        memories = [entry for entry in self.entries(chat) if "STMB_start" in entry and not entry["disable"]]
        return [(entry["STMB_start"], entry["STMB_end"]) for entry in sorted(memories, key=lambda e: e["order"])]

    def submit(self, kind, chat="tale", *, review=False, profile=None, **params):
        return self.post("/jobs", {"kind": kind, "chat": chat, "params": params, "review": review, "profile": profile})

    def preflight(self, kind, chat="tale", **params):
        return self.post("/preflight", {"kind": kind, "chat": chat, "params": params})

    def job(self, job):
        return self.get(f"/jobs/{job['id']}")

    def children(self, job):
        return self.items("/jobs", parent=job["id"])[::-1]

    def act(self, job, action, body=None, **query):
        return self.post(f"/jobs/{job['id']}/{action}", body, **query)

    def wait(self, job, state="completed"):
        """The job once it has stopped moving, which must be in `state`."""
        job = wait_until(lambda: (now := self.job(job))["state"] not in MOVING and now, what=lambda: self.job(job))
        assert job["state"] == state, job
        return job

    def run(self, kind, chat="tale", **params):
        return self.wait(self.submit(kind, chat, **params))

    def wait_until_idle(self):
        wait_until(lambda: not self.items("/jobs", state=MOVING), what=lambda: self.items("/jobs", state=MOVING))
