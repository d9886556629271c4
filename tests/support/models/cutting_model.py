"""A model server with a small context, which drops a part of a long prompt and reports success."""

import re
from dataclasses import replace

from tests.support.models.model_server import remembers, says

CHARACTERS_A_TOKEN = 3
"""Denser than Lorewright's estimate, as German or Russian is, so that a cut prompt's count looks plausible."""

KEPT_TOKENS = {
    "older Ollama": lambda context, limit: context,
    "newer Ollama": lambda context, limit: context // 2 + 2,
    "KoboldCpp": lambda context, limit: context - limit,
}


def cut_at(model, context, like="older Ollama", *, reports_usage=True):
    """The model answers from what is left of each prompt, so its memories name the lines that it really read."""

    def script(call):
        limit, tokens = call.body["max_tokens"], len(call.prompt) // CHARACTERS_A_TOKEN
        if tokens > context - limit * (like == "KoboldCpp"):
            tokens = KEPT_TOKENS[like](context, limit)
        read = call.prompt[-(tokens + 1) * CHARACTERS_A_TOKEN :]
        seen = replace(call, body={"messages": [{"content": read}]})
        usage = {"prompt_tokens": tokens, "completion_tokens": 20}
        asks_for_usage = not call.body.get("stream") or "include_usage" in str(call.body)
        how = {"usage": usage if reports_usage and asks_for_usage else {"prompt_tokens": 0}}
        if "the word CHECK" in read:
            return says(" ".join(re.findall(r"CHECK (\d+)", read)), **how)
        return remembers(seen, **how)

    model.script = model.probe_script = script
