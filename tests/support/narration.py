"""Steps that the tests of the summary, the canon, the recap and the continuity check share."""

import re

from lorewright.living.tiers import EXTRACTED
from tests.support.models.model_server import says


def tagged(call, tag):
    found = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", call.prompt, re.DOTALL)
    return found[1] if found else ""


def sums_up(call, **how):
    """Adds the range that it was sent to the summary that it was given, as in "Told 0-9 10-19"."""
    lines = call.lines or ["scenes"]
    usage = {"prompt_tokens": len(call.prompt) // 3, "completion_tokens": 20}
    return says(f"{tagged(call, 'summary_so_far') or 'Told'} {lines[0]}-{lines[-1]}", usage=usage, **how)


def chronicles(call, **how):
    sources = f"{tagged(call, 'closed_threads')}\n{tagged(call, 'facts')}".replace("- ", "").split("\n")
    return says(" ".join(filter(None, [tagged(call, "history_so_far"), *sources])), **how)


def change(api, fact, chat="tale", **patch):
    return api.send("PATCH", f"/chats/{chat}/facts/{fact}", patch)


def summary(api, chat="tale"):
    return api.get(f"/chats/{chat}/narration")["summary"]


def canon(api, character="Maren", chat="tale"):
    return next(each for each in api.get(f"/chats/{chat}/narration")["canon"] if each["character"] == character)


def automate(api, *tiers, **narration):
    """Living memory with only these tiers on, so that no extraction runs."""
    switches = {name: name in tiers for name in (*(tier.name for tier in EXTRACTED), "summary", "canon")}
    api.configure(living={"enabled": True, "tiers": switches}, narration=narration)


def sync(api, messages, **options):
    api.put_chat(messages, **options)
    api.wait_until_idle()
