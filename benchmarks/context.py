"""How long a turn's context takes with 25,000 messages, 10,000 facts and the local embedding model.

python -m benchmarks.context [--turns N] [--against GIT_REF] [--rounds N]

It is measured as in play: a post of 600 characters in eight sentences is appended just before every request, and a fact
a second before every third. Ten more turns follow a new fact at once.
Embedding so much would take ten minutes, so the old texts are given random vectors, which cost the same to search.
Every new message, fact and query goes through the real model.
"""

import argparse
import random
import subprocess
import sys
import time
from functools import partial
from itertools import accumulate

import numpy as np

from benchmarks.stacks import WORKING_TREE, Result, add_comparison_options, compare, p95, running_versions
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

MESSAGES, FACTS, TURNS, BUDGET = 25_000, 10_000, 60, 2000
PATIENCE = 600
POST_LENGTH, SENTENCES_IN_A_POST = 600, 8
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
            texts = list(index.texts(index.slots()))
            noise = (np.random.default_rng(1).normal(size=(len(texts), 384)) / 384**0.5).astype("<f2")
            made = {view.vectors.embedder.hash_of(text): row.tobytes() for text, row in zip(texts, noise, strict=True)}
            vectors.add(tx, view.chat.id, made)


def fill_with_its_own_code(service):
    """Another revision has another schema, so its own copy of this benchmark fills its database."""
    script = (
        "import sys; from benchmarks.context import fill; from tests.support.hosting.service import Installation;"
        "service = Installation(sys.argv[1]); service.url = sys.argv[2]; fill(service)"
    )
    command = [sys.executable, "-c", script, service.folder, service.url]
    subprocess.run(command, cwd=service.source, env=service.environment, check=True)


def post():
    return " ".join(prose(POST_LENGTH // SENTENCES_IN_A_POST + 2).capitalize() for _ in range(SENTENCES_IN_A_POST))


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
    reply = message(chat["message_count"], name="Maren", is_user=False, mes=prose(356))
    changes = [{"op": "append", "messages": [reply, message(chat["message_count"] + 1, mes=post())]}]
    api.post("/chats/tale/sync", {"base_revision": chat["revision"], "changes": changes})
    question = {"budget": BUDGET, "visible_from": chat["message_count"] - 40}
    took, answer = timed(api.post, "/chats/tale/context", question)
    assert answer["index"]["state"] == "on", answer["index"]
    return took, {block["tier"]: block["tokens"] for block in answer["blocks"]}


def measure(turns, service):
    api = service.owner()
    played = [play(api, 0.2 if n % 3 else 1, learns=n % 3 == 0) for n in range(turns)]
    after_a_fact = [play(api, 0, learns=True) for _ in range(10)]
    usual, sudden = ([took for took, _ in each] for each in (played, after_a_fact))
    blocks = [tokens for _, tokens in (*played, *after_a_fact)]
    return Result(
        f"a turn {np.median(usual):.0f} ms (p95 {p95(usual):.0f}), "
        f"at once after a new fact {np.median(sudden):.0f} ms (p95 {p95(sudden):.0f}), "
        f"at most {max(sum(each.values()) for each in blocks)} of {BUDGET} tokens, "
        f"recall in {sum('recalled' in each for each in blocks)} of {len(blocks)} turns",
        {"p95 ms of a turn": p95(usual), "p95 ms at once after a new fact": p95(sudden)},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=TURNS)
    add_comparison_options(parser)
    given = parser.parse_args()
    with running_versions("embedded", given.against, embeddings="local") as services:
        for name, service in services.items():
            (fill if name == WORKING_TREE else fill_with_its_own_code)(service)
            api = service.owner()
            api.http.timeout = PATIENCE
            took, tokens = play(api, 0, learns=False)
            recall = "with" if "recalled" in tokens else "without"
            print(f"{name}: the first turn after a start took {took:.0f} ms, {recall} recall", flush=True)
            wait_until(
                lambda api=api: api.get("/chats/tale/search", q="ferry")["index"]["embedded"] >= MESSAGES, PATIENCE
            )
        compare("context", partial(measure, given.turns), services, given.rounds)


if __name__ == "__main__":
    main()
