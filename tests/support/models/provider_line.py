"""One provider joined to a scripted server, without the service in between."""

import json

import pytest

from lorewright.books.memory_reply import MEMORY_SCHEMA, read_memory
from lorewright.llm.exchange import ModelRequest
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import PROVIDERS

KEY = "sk-planted-0123456789"
MEMORY = json.dumps({"title": "The crossing", "content": "They crossed at 夜明け.", "keywords": ["ferry"]})


class Line:
    def __init__(self, transport, model, dialect, fields):
        self.transport, self.model, self.dialect = transport, model, dialect
        self.fields = dialect.profile_at(model) | {"model": "scripted", "api_key": KEY} | fields
        self.provider = PROVIDERS[dialect.name]
        self.rejected = set()
        self.answers(dialect.says(MEMORY))

    @property
    def profile(self):
        return Profile(**self.fields)

    @property
    def body(self):
        return self.model.calls[-1].body

    def answers(self, *answers):
        """These in order, and the last one from then on."""
        remaining = iter(answers)
        self.model.script = lambda call: next(remaining, answers[-1])

    def start(self, prompt="Remember this, in JSON.", *, schema=MEMORY_SCHEMA, cap=500, timeout=60):
        asking = self.provider.ask(self.transport, self.profile, ModelRequest(prompt, cap, schema), self.rejected)
        return self.transport.start(asking, timeout)

    def ask(self, *args, **how):
        return self.start(*args, **how).result()

    def failure(self, *answers, **how):
        """What a job would meet, from the provider or from reading its reply."""
        if answers:
            self.answers(*answers)
        with pytest.raises(ModelFailure) as raised:
            read_memory(self.ask(**how))
        return raised.value

    def learn(self, what):
        return self.transport.start(getattr(self.provider, what)(self.transport, self.profile), 60).result()
