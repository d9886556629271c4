"""How long a turn's context takes with 25,000 messages, 10,000 facts and the local embedding model.

python -m benchmarks.context [TURNS]

It is measured as in play: a message is appended just before every request, and a fact a second before every third.
Embedding so much would take ten minutes, so the old texts are given random vectors, which cost the same to search.
Every new message, fact and query goes through the real model.
"""

import random
import sys
import time
from itertools import accumulate

import numpy as np

from benchmarks.stacks import running
from lorewright.chats import chats
from lorewright.config import Config
from lorewright.context.embeddings import vectors
from lorewright.context.index import Index
from lorewright.context.view import SearchableChat
from lorewright.db import workspaces
from lorewright.living.content import Content
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.session import SESSION
from lorewright.living.writer import FactWriter
from lorewright.resources import ROOT
from lorewright.text.terms import words
from tests.support.chats import message
from tests.support.waiting import wait_until

MESSAGES, FACTS, TURNS, BUDGET = 25_000, 10_000, 150, 2000
WORDS = list(dict.fromkeys(words((ROOT / "examples/the-salt-ferry.jsonl").read_text("utf-8"))))
WORDS = [word for word in WORDS if word.isalpha()]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))

dice = random.Random(1)


def prose(length):
    return " ".join(dice.choices(WORDS, cum_weights=ZIPF, k=length // 3))[:length].rpartition(" ")[0] + "."


def fact(tier):
    kind, importance = dice.choice(list(tier.types)), dice.randint(1, 3)
    return Content(text=prose(90), type=kind, importance=importance, triggers=dice.sample(WORDS, 3))


def fill(service):
    service.owner().put_chat([message(n, mes=prose(356)) for n in range(MESSAGES)])
    with service.database() as database:
        with database.write(workspaces.DEFAULT_ID) as tx:
            writer = FactWriter(tx, chats.get(tx, "tale"), "benchmark")
            for n in range(FACTS):
                tier, owner = (LONG_TERM, "Maren") if n % 2 else (SESSION, "")
                writer.tell(tier, fact(tier), {n // 50 * 125: None}, owner=owner)
        with database.write(workspaces.DEFAULT_ID) as tx:
            view, index = SearchableChat(Config(embeddings="local"), database, tx, chats.get(tx, "tale")), Index()
            index.follow(view)
            texts = index.texts(index.slots())
            noise = (np.random.default_rng(1).normal(size=(len(texts), 384)) / 384**0.5).astype("<f2")
            made = {view.vectors.embedder.hash_of(text): row.tobytes() for text, row in zip(texts, noise, strict=True)}
            vectors.add(tx, view.chat.id, made)


def timed(action, *args):
    started = time.perf_counter()
    result = action(*args)
    return 1000 * (time.perf_counter() - started), result


def play(api, pause, learns):
    """One turn: its time in milliseconds, and its tokens."""
    if learns:
        api.post("/chats/tale/facts", {"tier": "long_term"} | fact(LONG_TERM).as_patch())
    chat = api.chat()
    time.sleep(pause)
    changes = [{"op": "append", "messages": [message(chat["message_count"], mes=prose(356))]}]
    api.post("/chats/tale/sync", {"base_revision": chat["revision"], "changes": changes})
    question = {"budget": BUDGET, "visible_from": chat["message_count"] - 40}
    took, answer = timed(api.post, "/chats/tale/context", question)
    assert answer["index"]["state"] == "on", answer["index"]
    return took, {block["tier"]: block["tokens"] for block in answer["blocks"]}


def main(turns=TURNS):
    with running("embedded", embeddings="local") as service:
        fill(service)
        api = service.owner()
        first, _ = timed(api.post, "/chats/tale/context", {})
        wait_until(lambda: api.get("/chats/tale/search", q="ferry")["index"]["embedded"] >= MESSAGES)
        played = [play(api, 0.2 if n % 3 else 1, learns=n % 3 == 0) for n in range(int(turns))]
        times = {
            "a turn": [took for took, _ in played],
            "a turn at once after a new fact": [play(api, 0, learns=True)[0] for _ in range(10)],
            "the first turn after a start": [first],
            "baseline: GET /v1/settings": [timed(api.get, "/settings")[0] for _ in range(50)],
        }
    for row, taken in times.items():
        print(f"{row:32} median {np.median(taken):6.1f} ms   p95 {np.percentile(taken, 95):6.1f} ms   n={len(taken)}")
    print(f"largest context: {max(sum(tokens.values()) for _, tokens in played)} tokens of {BUDGET}")
    print(f"turns that recalled something: {sum('recalled' in tokens for _, tokens in played)} of {len(played)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
