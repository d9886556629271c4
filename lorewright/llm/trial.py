"""One short real call, to learn whether a profile can write a memory before a story depends on it."""

import time
from contextlib import closing

from pydantic import BaseModel

from lorewright import resources
from lorewright.errors import Problem
from lorewright.llm.exchange import Question, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import PROVIDERS
from lorewright.llm.replies import MEMORY_SCHEMA, read_memory
from lorewright.llm.transport import Transport
from lorewright.story.entries import MemoryDraft
from lorewright.story.text import well_formed

_LONGEST_REPLY_SHOWN = 2000


class Trial(BaseModel, use_attribute_docstrings=True):
    ok: bool
    seconds: float
    memory: MemoryDraft | None
    problem: Problem | None
    reply: str | None
    """How the model's reply began, if it was of no use."""


def try_profile(profile: Profile, rejected: set[str]) -> Trial:
    """Nothing is retried. `rejected` gains the request fields that the server refuses, as in a job."""
    question = Question(resources.prompt("parts/profile_test"), profile.reply_tokens, MEMORY_SCHEMA)
    reply, memory, problem = Reply(""), None, None
    started = time.monotonic()
    with closing(Transport()) as transport:
        asking = PROVIDERS[profile.provider].ask(transport, profile, question, rejected)
        try:
            reply = transport.start(asking, profile.timeout_seconds).result()
            memory = read_memory(reply)
        except ModelFailure as failure:
            problem = failure.problem
    return Trial(
        ok=problem is None,
        seconds=time.monotonic() - started,
        memory=memory,
        problem=problem,
        reply=well_formed(reply.text[:_LONGEST_REPLY_SHOWN]) if problem and reply.text else None,
    )
