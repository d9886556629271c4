"""What the role-play model is told after a whole story: play it post by post, then write out each probe's prompt.

python -m benchmarks.story STORY.jsonl PROBES.json OUT.md --base-url URL --model NAME [--remember] [--revision REF]

Any OpenAI-compatible model answers the jobs, with its key in MODEL_API_KEY. Automatic memories, hiding and living
memory are on, with their defaults, or only the switch `remember`. A probe is a further post by the player:
`{speaker, post, must, must_not}`. It is added to the finished story alone. The output holds the context's blocks, the
lorebook entries that SillyTavern would activate, and the positions of the visible messages, to be judged against `must`
and `must_not`.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks.stacks import running
from tests.support.api import segment
from tests.support.chats import records
from tests.support.waiting import wait_until

PATIENCE = 3600
SETTINGS = {"auto_memory": {"enabled": True}, "auto_hide": {"mode": "all"}, "living": {"enabled": True}}
PATIENT = {"context": {"recall": {"wait_ms": 10_000}}}


def play(api, messages):
    """Returns the messages as SillyTavern would have them in the end, with the remembered ones hidden."""
    lines = []
    for message in messages:
        api.put_chat([*lines, message])
        wait_until(lambda: not api.items("/jobs", state=["queued", "running"], limit=1), PATIENCE)
        lines = api.exported()[1:]
    return lines


def active_entries(api, speaker, told):
    """The extension leaves out the entries that the blocks have told whole."""
    for book in api.chat()["books"]:
        for entry in api.get(f"/books/{segment(book)}")["entries"].values():
            if {"book": book, "uid": entry["uid"]} in told:
                continue
            if api.get("/chats/tale/activation", book=book, uid=entry["uid"], speaker=speaker)["activates"]:
                yield f"#### Lorebook: {entry['comment']}\n\n{entry['content']}"


def report(api, lines, number, probe):
    """Returns the probe's section, and the tokens of its blocks."""
    player = next(line for line in lines if line["is_user"])
    api.put_chat([*lines, player | {"mes": probe["post"], "is_system": False, "send_date": f"probe {number}"}])
    visible_from = 1 + max((at for at, line in enumerate(lines) if line.get("is_system")), default=-1)
    context = api.post("/chats/tale/context", {"speaker": probe["speaker"], "visible_from": visible_from})
    parts = [
        f"## Probe {number}, answered by {probe['speaker']}",
        f"Post: {probe['post']}",
        f"Must hold: {probe['must']}\n\nMust not hold: {probe['must_not']}",
        f"Messages {visible_from} to {len(lines) - 1} are in the prompt too.",
        *(f"#### Block: {block['tier']}\n\n{block['text']}" for block in context["blocks"]),
        *active_entries(api, probe["speaker"], context.get("told_entries", [])),
    ]
    return "\n\n".join(parts), context["tokens"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("story", "probes", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--remember", action="store_true", help="Set only the switch `remember`.")
    parser.add_argument("--revision", help="Run this Git revision in place of the working tree.")
    given = parser.parse_args()
    messages = [record for record in records(given.story.read_bytes()) if "mes" in record]
    profile = {"provider": "openai", "base_url": given.base_url, "model": given.model, "timeout_seconds": 1800}

    with running("embedded", given.revision) as service:
        api = service.new_workspace()
        api.send("PUT", "/profiles/main", profile | {"api_key": os.environ.get("MODEL_API_KEY")})
        api.send("PATCH", "/settings", {"remember": True} if given.remember else SETTINGS)
        api.send("PUT", "/embeddings", {"provider": "local"})  # as installed; the test service has them off
        lines = play(api, messages)
        stopped = api.items("/jobs", state=["failed", "blocked", "needs_review"])
        usage = api.get("/usage")["total"]
        api.run("index")
        api.send("PATCH", "/settings", PATIENT)
        api.post("/queue/pause")
        probes = json.loads(given.probes.read_bytes())
        sections, tokens = zip(*(report(api, lines, n, probe) for n, probe in enumerate(probes, 1)), strict=True)

    given.out.write_text("\n\n".join(sections) + "\n", "utf-8")
    print(f"{usage['calls']} calls with {usage['prompt_tokens']:,} prompt tokens, and {len(stopped)} stopped jobs.")
    print(f"The blocks of a turn hold {sum(tokens) / len(tokens):,.0f} tokens on average. See {given.out}.")


if __name__ == "__main__":
    main()
