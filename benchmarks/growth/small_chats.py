"""How much memory the service holds after many small chats with one card, and after a turn in one very long chat.

python -m benchmarks.growth.small_chats [--against GIT_REF] [--chats N] [--messages N] [--long-posts N]

The chats have the same card and persona, so they form one story. Each is memorized, and gets a context request and a
search, with the local embedding model. With `--long-posts`, one chat of that many long posts gets a turn and a search
instead. Its vectors come from a scripted server and have 384 dimensions, because the local model would need an hour.
"""

import time
import zlib
from contextlib import closing

import numpy as np

from benchmarks.growth.posts import posts
from benchmarks.growth.resources import megabytes, new_parser, processor_seconds, versions
from benchmarks.stacks import running
from tests.support.api import MOVING
from tests.support.chats import message
from tests.support.models.inventor import Inventor
from tests.support.models.model_server import ModelServer
from tests.support.waiting import wait_until

MESSAGE_LENGTH, DIMENSIONS, PATIENCE = 356, 384, 1800


def wait_until_idle(api):
    while api.items("/jobs", state=MOVING, limit=1):
        time.sleep(0.25)


def play_and_search(api, chat):
    context = api.post(f"/chats/{chat}/context", {"visible_from": api.chat(chat)["message_count"] - 10})
    wait_until(
        lambda: (index := api.get(f"/chats/{chat}/index"))["embedded"] == index["total"] and index["ready"], PATIENCE
    )
    found = api.get(f"/chats/{chat}/search", q="Where did the two of them go?")
    assert found["index"]["state"] == "on", found["index"]
    return context


def small_chats(name, service, model, given):
    api, inventor = service.owner(), Inventor()
    model.script = inventor.answer
    api.use(model, context_tokens=16_000)
    for number in range(1, given.chats + 1):
        chat = f"chat-{number}"
        api.put_chat([message(n, mes=inventor.text(MESSAGE_LENGTH)) for n in range(given.messages)], chat)
        api.submit("extract", chat)
        wait_until_idle(api)
        api.configure(chat, living={"enabled": True})
        wait_until_idle(api)
        assert play_and_search(api, chat)["blocks"]
        assert not api.items("/jobs", state=["failed", "blocked"])
        if number in (1, given.chats) or number % 10 == 0:
            facts = api.get(f"/chats/{chat}/facts", limit=1)["total"]
            print(f"{name}, {number} chats, the last with {facts:,} facts: {used_by(service)}", flush=True)


def long_chat(name, service, model, given):
    def vector(text):
        return np.random.default_rng(zlib.crc32(text.encode())).integers(-9, 10, DIMENSIONS).tolist()

    model.pages["/api/embed"] = lambda call: {"embeddings": [vector(text) for text in call.body["input"]]}
    api = service.owner()
    api.http.timeout = PATIENCE
    api.send("PUT", "/embeddings", {"provider": "ollama", "base_url": model.url.removesuffix("/v1"), "model": "any"})
    api.put_chat([{key: post[key] for key in post if "swipe" not in key} for post in posts(given.long_posts)])
    service.close()  # so that the upload's memory is not counted
    service.processes.clear()
    service.up()
    play_and_search(api, "tale")
    print(f"{name}, {given.long_posts:,} long posts: {used_by(service)}", flush=True)


def used_by(service):
    memory = f"{megabytes(service):.0f} MB (peak {megabytes(service, peak=True):.0f})"
    return f"{memory}, {processor_seconds(service):.0f} s of processor time"


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--chats", type=int, default=100)
    parser.add_argument("--messages", type=int, default=40, help="in each small chat")
    parser.add_argument("--long-posts", type=int)
    given = parser.parse_args()
    for name, revision in versions(given).items():
        with running("embedded", revision, embeddings="local") as service, closing(ModelServer()) as model:
            (long_chat if given.long_posts else small_chats)(name, service, model, given)


if __name__ == "__main__":
    main()
