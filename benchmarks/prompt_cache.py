"""How many characters of the role-play prompt a provider reads again in each turn, beside release 0.1.0.

python -m benchmarks.prompt_cache [--against GIT_REF]

A solo chat of 100 turns is played with living memory, a memory every 20 messages, and hiding. Messages have 356
characters, and the context holds 16,000 tokens. The scripted model always finds something new, and each of the
player's posts holds a keyword of about a third of the memories.

Only the service runs. The prompt is put together here as SillyTavern and that version's extension do it: lorebook
entries, the card, the blocks above the history, and the visible messages with what is inserted among them. A provider
reads everything after the beginning that a prompt shares with the one before. The two new messages are not counted.
"""

import argparse
from contextlib import closing
from itertools import pairwise
from os.path import commonprefix

from benchmarks.stacks import WORKING_TREE, running
from tests.support.chats import message
from tests.support.models.inventor import KEYWORDS, Inventor
from tests.support.models.model_server import ModelServer

TURNS, MESSAGE_LENGTH, CONTEXT_TOKENS, LAST_MESSAGES = 100, 356, 16_000, 4
CARD = "Maren is a ferrywoman. " * 80
SETTINGS = {
    "living": {"enabled": True},
    "narration": {"context_tokens": CONTEXT_TOKENS},
    "auto_memory": {"enabled": True, "interval": 20},
    "auto_hide": {"mode": "all"},
}


def prompt_of(api, messages):
    """The prompt, and the length of its part above the last messages."""
    visible = [(at, line["mes"]) for at, line in enumerate(messages) if not line.get("is_system")]
    context = api.post("/chats/tale/context", {"visible_from": visible[0][0]})
    scanned = " ".join(text for _, text in visible[-2:])
    told = {entry["uid"] for entry in context.get("told_entries", ())}
    entries = [
        entry["content"]
        for entry in sorted(api.entries(), key=lambda entry: entry["order"])
        if entry["uid"] not in told and not entry["disable"] and any(key in scanned for key in entry["key"])
    ]

    def blocks(position, depth=None):
        return [b["text"] for b in context["blocks"] if b["position"] == position and depth in (None, b["depth"])]

    moves_entries = "told_entries" in context
    parts = [*blocks("before_prompt"), *([] if moves_entries else entries), CARD, *blocks("after_prompt")]
    above = 0
    for depth, (_, text) in zip(range(len(visible), 0, -1), visible, strict=True):
        if depth == LAST_MESSAGES:
            above = len("\n".join(parts))
        parts += [*blocks("in_chat", depth), *(entries if moves_entries and depth == 1 else []), text]
    return "\n".join([*parts, *blocks("in_chat", 0)]), above


def play(service):
    with closing(ModelServer()) as model:
        api, inventor, prompts = service.new_workspace(), Inventor(), []
        model.script, writer = inventor.answer, Inventor(seed=8)
        api.use(model, context_tokens=CONTEXT_TOKENS)
        messages = [message(0, mes=writer.text(MESSAGE_LENGTH))]
        api.put_chat(messages)
        api.configure(**SETTINGS)
        for turn in range(TURNS):
            keyword = KEYWORDS[turn % len(KEYWORDS)]
            post = f"{writer.text(MESSAGE_LENGTH - len(keyword) - 2)} {keyword}."
            api.put_chat(messages := [*messages, message(len(messages), mes=post)])
            prompts.append(prompt_of(api, messages))
            api.put_chat([*messages, message(len(messages), mes=writer.text(MESSAGE_LENGTH))])
            api.wait_until_idle()
            messages = api.exported()[1:]  # with the hiding applied
        assert not api.items("/jobs", state=["failed", "blocked", "needs_review"])
        return prompts


def reused_of(last, now):
    return len(commonprefix([last, now]))  # noqa: RUF071


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--against", default="ff9d4a2", help="The Git revision to compare with. It is 0.1.0 by default."
    )
    print(f"{'per turn':<16}{'read again':>12}{'whole prompt':>14}{'changed above the last four messages':>38}")
    for revision in (parser.parse_args().against, None):
        with running("embedded", revision) as service:
            prompts = play(service)
        shared = [(reused_of(last, now), above, len(now)) for (last, above), (now, _) in pairwise(prompts)]
        again = sum(length - reused - 2 * (MESSAGE_LENGTH + 1) for reused, _, length in shared) / len(shared)
        whole = sum(length for *_, length in shared) / len(shared)
        changed = f"{sum(reused < above for reused, above, _ in shared)} of {len(shared)}"
        print(f"{revision or WORKING_TREE:<16}{again:>12,.0f}{whole:>14,.0f}{changed:>38}", flush=True)


if __name__ == "__main__":
    main()
