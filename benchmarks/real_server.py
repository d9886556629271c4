"""Try a provider against a real server: success, overflow, cut-off and cancel.

python -m benchmarks.real_server http://127.0.0.1:8080/v1 --provider openai --model any
"""

import time
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import typer

from cli.output import print_table
from lorewright import resources
from lorewright.books.memory_reply import read_memory
from lorewright.llm.exchange import ModelRequest, Reply
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile, ProviderName
from lorewright.llm.providers import PROVIDERS
from lorewright.llm.replies import STRING, object_schema
from lorewright.llm.transport import Transport

Outcome = tuple[bool, str]

# Bounded, so that even a tiny model comes to an end.
_SHORT_MEMORY = object_schema(
    title=STRING | {"minLength": 5, "maxLength": 30},
    content=STRING | {"minLength": 20, "maxLength": 120},
    keywords={"type": "array", "items": STRING | {"maxLength": 12}, "maxItems": 3},
)
_ENDLESS = object_schema(words={"type": "array", "items": STRING, "minItems": 500})


@dataclass
class _Trials:
    transport: Transport
    profile: Profile
    endless: ModelRequest
    endless_seconds: float = 0

    def start(self, question: ModelRequest) -> Future[Reply]:
        asking = PROVIDERS[self.profile.provider].ask(self.transport, self.profile, question, set())
        return self.transport.start(asking, self.profile.timeout_seconds)

    def success(self) -> Outcome:
        reply = self.start(ModelRequest(resources.prompt("parts/profile_test"), 200, _SHORT_MEMORY)).result()
        title = read_memory(reply).title
        return bool(reply.prompt_tokens), f"{title!r}, {reply.prompt_tokens} + {reply.completion_tokens} tokens"

    def overflow(self) -> Outcome:
        asking = PROVIDERS[self.profile.provider].context_size(self.transport, self.profile)
        told = self.transport.start(asking, self.profile.timeout_seconds).result()
        if not (size := self.profile.context_tokens or told):
            return False, "The server does not tell its context size. Give --context-tokens."
        try:
            self.start(ModelRequest("rain " * (size + 100), 5)).result()
        except ModelFailure as failure:
            seen = failure.problem.code, failure.context_tokens
            return seen == ("context_overflow", size), "{} at {} tokens".format(*seen)
        return False, "A prompt longer than the context was answered."

    def cut_off(self) -> Outcome:
        started = time.monotonic()
        reply = self.start(self.endless).result()
        self.endless_seconds = time.monotonic() - started
        return reply.finish == "cut_off", f"{reply.finish} after {reply.completion_tokens} tokens"

    def cancel(self) -> Outcome:
        """A server that takes one call at a time answers the next one soon only if it really stopped."""
        canceled = self.start(self.endless)
        wait([canceled], self.endless_seconds / 5)
        was_running, started = canceled.cancel(), time.monotonic()
        self.start(ModelRequest("Say yes.", 1)).result()
        waited, left = time.monotonic() - started, self.endless_seconds * 4 / 5
        return was_running and waited < left / 2, f"the next call took {waited:.1f} s; {left:.1f} s had been left"


def main(
    base_url: str,
    provider: ProviderName = "openai",
    model: str = "any",
    context_tokens: int | None = None,
    cap: Annotated[int, typer.Option(help="Where the long reply is cut. Lower it for a slow server.")] = 200,
    api_key: Annotated[str | None, typer.Option(envvar="LOREWRIGHT_API_KEY")] = None,
) -> None:
    fields = {"provider": provider, "base_url": base_url, "model": model, "context_tokens": context_tokens}
    outcomes: dict[str, Outcome] = {}
    with closing(Transport()) as transport:
        profile = Profile.model_validate(fields | {"api_key": api_key, "temperature": 0})
        trials = _Trials(transport, profile, ModelRequest("List 500 words, as JSON.", cap, _ENDLESS))
        for trial in (trials.success, trials.overflow, trials.cut_off, trials.cancel):
            try:
                outcomes[trial.__name__] = trial()
            except ModelFailure as failure:
                outcomes[trial.__name__] = False, f"{failure.problem.code}: {failure.problem.message}"
    rows = [(name, "passed" if passed else "FAILED", seen) for name, (passed, seen) in outcomes.items()]
    print_table(("Case", "Result", "Seen"), rows)
    raise typer.Exit(0 if all(passed for passed, _ in outcomes.values()) else 1)


if __name__ == "__main__":
    typer.run(main)
