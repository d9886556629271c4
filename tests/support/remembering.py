"""A scripted model for all the jobs that `remember` starts, and the steps that its tests share."""

import json

from tests.support.chats import story
from tests.support.extraction import finds, parts_of
from tests.support.models.model_server import says
from tests.support.narration import tagged


def kind_of(call):
    parts = parts_of(call)
    return "memory" if "keywords" in parts else "extract" if parts else "prose"


def calls_of(model, kind):
    return [call for call in model.calls if kind_of(call) == kind and not call.is_probe]


def storyteller(findings=None, memory_length=0):
    """A memory names its lines and any flood among them. A summary or a recap names how much it was given."""

    def script(call):
        if kind_of(call) == "extract":
            return finds(findings or {})(call)
        if kind_of(call) == "prose":
            return says(f"Maren and Ivo went through {call.prompt.count('What happened')} scenes on the ferry.")
        lines, flood = call.lines or ["?"], " A flood came." * ("flood" in tagged(call, "scene"))
        content = f"What happened in {lines[0]} to {lines[-1]}.{flood}"
        content += "".join(f" Ivo paid toll {n} to Maren." for n in range(memory_length // 26))
        return says(json.dumps({"title": f"Lines {lines[0]}", "content": content, "keywords": ["ferry"]}))

    return script


def switch_on(api, model, messages=2, *, script=None, **settings):
    model.script = script or storyteller()
    api.use(model)
    api.put_chat(messages)
    api.configure(remember=True, **settings)


def play(api, until, step=10, messages=None):
    """Add messages a few at a time, hiding what Lorewright asks to hide, as SillyTavern does."""
    messages = messages or story(until)
    while len(lines := api.exported()[1:]) < until:
        api.put_chat(lines + messages[len(lines) : min(until, len(lines) + step)])
        api.wait_until_idle()
        api.put_chat(api.exported()[1:])  # the next sync starts a summary that had to wait for a memory
        api.wait_until_idle()


def hidden(api):
    return [position for position, line in enumerate(api.exported()[1:]) if line["is_system"]]
