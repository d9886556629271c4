"""A scripted model that also consolidates, and a story with memories for it to work on."""

import json
import re

from tests.support.models.model_server import says


def sources_in(call):
    """The text of each source in the prompt, by its id."""
    return dict(re.findall(r"<source>\nid: (\d+)\ntitle: .*\n\n((?s:.*?))\n</source>", call.prompt))


def canon_in(call):
    return call.prompt.partition("<previous_summary>")[2].partition("</previous_summary>")[0]


def writes(content, title="Anew", **how):
    return says(json.dumps({"title": title, "content": content, "keywords": ["tide"]}), **how)


def groups(*member_ids, unassigned=(), **how):
    """One summary for each list of ids."""
    summaries = [
        {"title": f"Part {n}", "summary": f"The tale of {ids}.", "keywords": ["voyage"], "member_ids": ids}
        for n, ids in enumerate(member_ids, 1)
    ]
    outliers = [{"id": id_, "reason": "It is a dream."} for id_ in unassigned]
    return says(json.dumps({"summaries": summaries, "unassigned_items": outliers}), **how)


def summarises(call):
    """A summary repeats its sources, so a test can tell which text it was made from."""
    if not (sources := sources_in(call)):
        return None
    text = f"({' '.join(sources.values())})"
    if "member_ids" not in call.prompt:
        return writes(text)
    summary = {"title": "The crossing", "summary": text, "keywords": ["voyage"], "member_ids": list(sources)}
    return says(json.dumps({"summaries": [summary], "unassigned_items": []}))


def with_memories(api, model, count, **profile):
    """Memory n has the uid n and tells messages 10n to 10n+9. The calls that made them are forgotten."""
    api.use(model, **profile)
    api.put_chat(count * 10)
    api.run("catchup", interval=10)
    model.calls.clear()
    model.script = summarises


def entry(api, uid, chat="tale"):
    return api.get(api.entry_path(uid, chat))["entry"]


def change(api, uid, **fields):
    return api.send("PATCH", api.entry_path(uid), {"entry": fields})


def lock(api, uid, locked=True):
    return api.send("PATCH", api.entry_path(uid), {"locked": locked})


def enabled(api, chat="tale"):
    return [found["uid"] for found in api.entries(chat) if not found["disable"]]


def in_review(api, kind, **params):
    return api.wait(api.submit(kind, review=True, **params), "needs_review")


def approve(api, job, **draft):
    return api.act(job, "review", {"decision": "approve", "draft": draft})


def conflict_at_approval(api, job, **draft):
    """The error's code. The job must still have its draft."""
    code = api.refused("POST", f"/jobs/{job['id']}/review", {"decision": "approve", "draft": draft})
    assert api.last_error["status"] == 409
    assert api.job(job)["state"] == "needs_review"
    assert api.job(job)["draft"] == job["draft"] | draft
    return code


def refusal(api, kind, chat="tale", **params):
    return api.refused("POST", "/jobs", {"kind": kind, "chat": chat, "params": params})
