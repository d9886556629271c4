"""Testing whether a profile can write a memory, before a story depends on it."""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches

from lorewright import resources
from lorewright.books.entry_fields import MemoryDraft
from lorewright.books.memory_reply import MEMORY_SCHEMA, read_memory
from lorewright.checks import Check
from lorewright.documented import Documented
from lorewright.errors import LorewrightError, Problem
from lorewright.living.extraction.reply import ReplyFormat
from lorewright.living.tiers import EXTRACTED
from lorewright.llm.exchange import ModelRequest, Reply, TokensUsed
from lorewright.llm.failures import ModelFailure, Recovery
from lorewright.llm.profile import Profile
from lorewright.llm.providers import Provider, list_models
from lorewright.llm.providers.negotiation import BOUNDS, SCHEMA, for_one_schema
from lorewright.llm.reasoning import answer_in
from lorewright.llm.tokens import used_by
from lorewright.llm.transport import Transport
from lorewright.llm.truncation import PROBE_TOKENS
from lorewright.text.strings import well_formed

_LONGEST_REPLY_SHOWN = 2000
_ASKING_SECONDS = 20
_SMALLEST_COMFORTABLE_CONTEXT = 4096
EXTRACTION_SCHEMA = ReplyFormat([tier.part for tier in EXTRACTED if tier.part], messages=100, with_secrets=True).schema
"""The largest schema that jobs send. A server that takes a memory's schema may still refuse this one."""

_CHECKS = ("reachability", "key", "model", "context_size", "structured_output")
"""The checks, in the order in which a call passes them."""
_CHECK_BY_CODE = {
    **dict.fromkeys(("model_unreachable", "redirected", "bad_response", "sillytavern_forbidden"), "reachability"),
    "tab_closed": "reachability",
    **dict.fromkeys(("auth_failed", "no_credit"), "key"),
    **dict.fromkeys(("sillytavern_login", "sillytavern_basic_auth", "sillytavern_locked_out"), "key"),
    "context_overflow": "context_size",
    **dict.fromkeys(("reply_cut_off", "reply_empty", "reply_placeholder", "reply_malformed"), "structured_output"),
}
# A server that lists no models may still answer a call. After these errors, it cannot.
_FATAL_ERRORS = (
    "model_unreachable",
    "tab_closed",
    "sillytavern_login",
    "sillytavern_basic_auth",
    "sillytavern_locked_out",
)


class ProfileTest(Documented):
    ok: bool
    checks: list[Check]
    problem: Problem | None
    """The problem that the failed check found."""
    models: list[str]
    """The models that the server offers, if it lists them."""
    context_tokens: int | None
    """The context size that the server reports."""
    seconds: float
    memory: MemoryDraft | None
    reply: str | None
    """The start of the model's reply, if the reply was unusable."""

    @classmethod
    def refused(cls, check: str, problem: Problem) -> "ProfileTest":
        """The result of a test that failed before anything was sent."""
        nothing: dict[str, object] = {"models": [], "context_tokens": None, "seconds": 0, "memory": None, "reply": None}
        return cls.model_validate({"ok": False, "checks": [Check.of(check, problem)], "problem": problem, **nothing})


def try_profile(
    profile: Profile, provider: Provider, rejected: set[str], charge: Callable[[TokensUsed], None], *, call: bool = True
) -> ProfileTest:
    """Have one short memory written, with no retry. The fields that the server refuses are added to `rejected`."""
    found = _TestRun(profile, provider, rejected)
    with closing(Transport()) as transport:
        found.run_free_checks(transport)
        if call and not (found.problem and found.problem.code in _FATAL_ERRORS):
            found.call(transport)
    if found.used:
        charge(TokensUsed(*map(sum, zip(*found.used, strict=True))))
    return ProfileTest(
        ok=found.problem is None,
        checks=found.checks(),
        problem=found.problem,
        models=found.models,
        context_tokens=found.context_tokens,
        seconds=found.seconds,
        memory=found.memory,
        reply=well_formed(found.reply.text[:_LONGEST_REPLY_SHOWN]) or None if found.problem else None,
    )


@dataclass
class _TestRun:
    profile: Profile
    provider: Provider
    rejected: set[str]
    problem: Problem | None = None
    models: list[str] = field(default_factory=list)
    context_tokens: int | None = None
    called: bool = False
    used: list[TokensUsed] = field(default_factory=list)
    seconds: float = 0
    reply: Reply = field(default_factory=lambda: Reply(""))
    memory: MemoryDraft | None = None

    def run_free_checks(self, transport: Transport) -> None:
        """Run the checks that need no model call."""
        try:
            self.models = [model.id for model in list_models(transport, self.profile, self.provider)]
        except LorewrightError as error:
            self.problem = None if error.problem.code == "model_not_found" else error.problem
            if error.problem.code in _FATAL_ERRORS:
                return
        with suppress(LorewrightError):
            asking = self.provider.context_size(transport, self.profile)
            self.context_tokens = transport.start(asking, _ASKING_SECONDS).result()

    def call(self, transport: Transport) -> None:
        profile, started = self.profile, time.monotonic()
        room = profile.model_copy(update={"context_tokens": self._size}).reply_tokens
        question = ModelRequest(resources.prompt("parts/profile_test"), room, MEMORY_SCHEMA)
        self.called, self.problem = True, None
        try:
            self.reply = self._ask(transport, question)
            self.seconds = time.monotonic() - started
            self.memory = read_memory(self.reply)
            self._try_extraction_schema(transport)
        except LorewrightError as error:
            self.problem, self.seconds = error.problem, time.monotonic() - started
            if error.problem.code == "model_not_found" and self.models and profile.model not in self.models:
                self.problem.hint = self._choose_a_model()

    def _ask(self, transport: Transport, question: ModelRequest) -> Reply:
        """Ask as a job would, which goes on by itself when a failure has changed what is sent."""
        while True:
            known = len(self.rejected)
            asking = self.provider.ask(transport, self.profile, question, self.rejected)
            try:
                reply = transport.start(asking, self.profile.timeout_seconds).result()
            except ModelFailure as failure:
                self.used += [used_by(question.prompt, failure.paid_for)] if failure.paid_for else []
                if failure.next is not Recovery.REQUEUE or len(self.rejected) == known:
                    raise
            else:
                self.used.append(used_by(question.prompt, reply))
                return reply

    def _try_extraction_schema(self, transport: Transport) -> None:
        """Only whether the server takes the schema matters, so the reply is cut short and not read."""
        if self.profile.structured_output and SCHEMA not in self._refused:
            prompt = resources.prompt("parts/profile_test")
            try:
                self._ask(transport, ModelRequest(prompt, PROBE_TOKENS, EXTRACTION_SCHEMA))
            except ModelFailure as failure:
                # A refusal that remains without the schema is about the short reply. The others tell nothing about it.
                if failure.problem.code not in ("request_rejected", "reply_malformed", "rate_limited", "model_busy"):
                    raise

    def checks(self) -> list[Check]:
        judges = (self._reachability, self._key, self._model, self._context_size, self._structured_output)
        if self.problem is None:
            return [judge(name) for name, judge in zip(_CHECKS, judges, strict=True)]
        at = _CHECKS.index(_CHECK_BY_CODE.get(self.problem.code, "model"))
        return [
            *(judge(name) for name, judge in zip(_CHECKS[:at], judges, strict=False)),
            Check.of(_CHECKS[at], self.problem),
            *(Check.skipped(name, "An earlier check failed.") for name in _CHECKS[at + 1 :]),
        ]

    @property
    def _size(self) -> int | None:
        return min(filter(None, (self.profile.context_tokens, self.context_tokens)), default=None)

    def _reachability(self, name: str) -> Check:
        return Check.ok(name, f"{self.profile.base_url or 'A SillyTavern tab'} answers.")

    def _key(self, name: str) -> Check:
        if not self.called:
            return Check.skipped(name, "Only a call can tell.")  # some servers list their models for anyone
        return Check.ok(name, "It was accepted." if self.profile.secrets else "None is needed.")

    def _model(self, name: str) -> Check:
        model = self.profile.model or "SillyTavern's model"
        if self.called and (refused := sorted(name for name in self._refused if not name.startswith((SCHEMA, BOUNDS)))):
            message = f"{model} answers, but refuses {', '.join(refused)}."
            return Check.warning(name, "fields_rejected", message, "Nothing to do: its calls go without.")
        if self.called:
            return Check.ok(name, f"{model} answered in {self.seconds:.1f} s.")
        if not self.models:
            return Check.skipped(name, "The server lists no models, so only a call can tell.")
        if len(self.models) > 1 and model not in self.models:
            return Check.warning(name, "model_unlisted", f"The server does not list {model}.", self._choose_a_model())
        return Check.ok(name, f"The server offers {model if model in self.models else self.models[0]}.")

    def _context_size(self, name: str) -> Check:
        told, entered = self.context_tokens, self.profile.context_tokens
        if not self._size:
            hint = "Enter the profile's “Context size in tokens”, so that a scene too long for it is caught early."
            return Check.warning(name, "context_unknown", "The server does not tell its context size.", hint)
        if told and entered and entered > told:
            message = f"The profile says {entered:,} tokens, but the server has {told:,}, and that counts."
            return Check.warning(name, "context_smaller", message, "Give the model more, or correct the profile.")
        if self._size < _SMALLEST_COMFORTABLE_CONTEXT:
            message = f"{self._size:,} tokens hold only a few messages."
            return Check.warning(name, "context_small", message, "Give the model a context of 8,192 tokens or more.")
        return Check.ok(name, f"{self._size:,} tokens, as the {'server' if self._size == told else 'profile'} says.")

    def _structured_output(self, name: str) -> Check:
        if not self.called:
            return Check.skipped(name, "Only a call can tell.")
        if not self.profile.structured_output:
            return Check.ok(name, "It is turned off, and the model wrote a memory without it.")
        is_refused = not self._refused.isdisjoint({SCHEMA, for_one_schema(SCHEMA, MEMORY_SCHEMA)})
        if not is_refused and _is_bare_json(answer_in(self.reply.text)):
            return self._extraction_schema(name)
        message = f"The server {'refuses' if is_refused else 'ignores'} a schema. The memory was usable."
        hint = "If replies often turn out unusable, update the server or choose a larger model."
        return Check.warning(name, "schema_unused", message, hint)

    def _extraction_schema(self, name: str) -> Check:
        hint = "Nothing to do: its calls go without, and their replies are checked as ever."
        if for_one_schema(SCHEMA, EXTRACTION_SCHEMA) in self._refused:
            return Check.warning(name, "schema_reduced", "The server refuses the large schema of living memory.", hint)
        if not self._refused.isdisjoint({BOUNDS, for_one_schema(BOUNDS, EXTRACTION_SCHEMA)}):
            return Check.warning(
                name, "schema_reduced", "The server refuses the bounds in living memory's schema.", hint
            )
        return Check.ok(name, "The model wrote a memory in the form that was asked for.")

    @property
    def _refused(self) -> set[str]:
        """The names of the refused fields, without the model prefix that the SillyTavern provider adds."""
        return {name.rpartition(": ")[2] for name in self.rejected}

    def _choose_a_model(self) -> str:
        nearest = get_close_matches(self.profile.model, self.models, cutoff=0)
        return f"Choose a model that the server offers, such as {' or '.join(nearest)}."


def _is_bare_json(answer: str) -> bool:
    try:
        return isinstance(json.loads(answer), dict)
    except (ValueError, RecursionError):
        return False
