"""The scripted model as SillyTavern meets it: it streams when asked to, and it can play a role."""

import json
from dataclasses import replace

from tests.support.models.model_server import Answer, ModelServer, remembers, says

ROLE_PLAY = "The ferry drifts on."


def events(*payloads, **how):
    """An answer of server-sent events."""
    lines = (payload if isinstance(payload, str) else json.dumps(payload) for payload in payloads)
    body = "".join(f"data: {line}\n\n" for line in lines).encode()
    return Answer(body, headers={"content-type": "text/event-stream"}, **how)


class StreamingModel(ModelServer):
    """Scripted like its parent. Left to itself, it remembers a scene and answers anything else in character."""

    @property
    def script(self):
        return self._answer

    @script.setter
    def script(self, script):
        self._script = script

    def reset(self):
        self.script = lambda call: None
        self.probe_script = lambda call: None
        self.calls, self.probes, self.pages, self.context_tokens = [], [], {}, None

    def _answer(self, call):
        answer = self._script(call) or (remembers(call) if "<scene>" in json.dumps(call.body) else says(ROLE_PLAY))
        if not (call.body.get("stream") and isinstance(answer.body, dict) and "choices" in answer.body):
            return answer
        (choice,) = answer.body["choices"]
        text = choice["message"]["content"]
        halves = text[: len(text) // 2], text[len(text) // 2 :]
        stream = events(
            *({"choices": [{"index": 0, "delta": {"content": half}}]} for half in halves),
            {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
            {"choices": [], "usage": answer.body["usage"]},
            "[DONE]",
        )
        return replace(answer, body=stream.body, headers=stream.headers)
