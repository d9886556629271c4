"""Steps that the tests of Side Prompts and of automation share."""

from tests.support.models.model_server import says

SUFFIX = " (STMB SidePrompt)"


def is_tracker(call):
    return "replaces one reference entry" in call.prompt


def tracks(call, **how):
    """A script under which the model answers a Side Prompt with the range that it was shown."""
    return says(f"Seen {call.lines[0]:03} to {call.lines[-1]:03}.", **how) if is_tracker(call) else None


def ranges_read(model):
    return [(call.lines[0], call.lines[-1]) for call in model.calls if is_tracker(call)]


def define(api, key="cargo", **fields):
    return api.send("PUT", f"/side-prompts/{key}", {"name": key.capitalize(), "prompt": f"List the {key}."} | fields)


def define_set(api, key, *rows):
    return api.send("PUT", f"/side-prompt-sets/{key}", {"name": key.capitalize(), "rows": list(rows)})


def trackers(api, chat="tale"):
    return {e["comment"].removesuffix(SUFFIX): e for e in api.entries(chat) if e["comment"].endswith(SUFFIX)}


def codes(problems):
    return [problem["code"] for problem in problems]
