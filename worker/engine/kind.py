"""What a job kind declares. A kind is one module under `worker/kinds` that ends in `KIND = ...`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from lorewright import resources
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.documented import Documented
from lorewright.errors import Conflict, Invalid, LorewrightError, Problem
from lorewright.jsontext import JsonObject
from lorewright.lazy import cached_property
from lorewright.library import profiles
from lorewright.library.chat_settings import settings_of
from lorewright.library.settings import CommonSettings
from lorewright.llm.profile import Profile
from lorewright.queue import jobs, usage
from lorewright.queue.reuse import Reuse
from lorewright.ranges import Position, Span
from lorewright.text.strings import fill

if TYPE_CHECKING:
    from worker.engine.attempt import Attempt
    from worker.engine.commit import Commit


class Params(Documented, extra="forbid"):
    pass


class RangeParams(Params):
    start: Position | None = None
    """The first message. By default the job goes on from what has been read or queued."""
    end: Position | None = None
    """The last message. The default is the end of the chat."""


P = TypeVar("P", bound=Params)


@dataclass
class Request(Generic[P]):
    """A job's inputs as they are at this moment, inside one transaction."""

    tx: Tx
    chat: Chat
    params: P
    profile_name: str | None
    pinned: Span | None = None
    job: Job | None = None
    """`None` until the job is stored."""
    profile_named: bool = False

    @property
    def span(self) -> Span:
        assert self.pinned is not None, "this kind pins no range"
        return self.pinned

    @cached_property
    def profile(self) -> Profile | None:
        return profiles.find(self.tx, self.profile_name)

    @cached_property
    def model(self) -> profiles.MeasuredProfile | None:
        """The profile that will make the calls, with its measured context size and token scale."""
        job = self.job
        return profiles.measured(self.tx, (job and job.fallback) or self.profile_name, job.token_scale if job else None)

    def prompt_room(self, room: int | None = None) -> int | None:
        """The longest prompt, by `estimate_tokens`, that fits the context beside a reply, if that is known."""
        return self.model.prompt_room(room) if self.model else None

    def fits(self, prompt_tokens: int, room: int | None = None) -> bool:
        return (longest := self.prompt_room(room)) is None or prompt_tokens <= longest

    @cached_property
    def settings(self) -> CommonSettings:
        return settings_of(self.tx, self.chat, self.profile)

    @property
    def language_rule(self) -> str:
        """The line of every prompt that says which language to write in."""
        language = self.settings.language
        return fill(resources.prompt("parts/language" if language else "parts/same_language"), {"language": language})


class Estimate(BaseModel):
    calls: int = 0
    prompt_tokens: int = 0
    cost: float | None = Field(None, description="Of the prompts alone, if the profile has prices.")

    def add(self, part: Estimate) -> None:
        self.calls += part.calls
        self.prompt_tokens += part.prompt_tokens
        if part.cost is not None:
            self.cost = (self.cost or 0) + part.cost


class Preflight(BaseModel):
    problems: list[Problem] = []
    """Each of these problems blocks the job until a setting is changed."""
    warnings: list[Problem] = []
    estimate: Estimate = Estimate()
    hidden_skipped: int = 0

    def block(self, code: str, message: str, hint: str) -> None:
        self.problems.append(Problem(code=code, message=message, hint=hint))

    @contextmanager
    def blocking(self, fixable: type[LorewrightError] = LorewrightError) -> Iterator[None]:
        """Report a `fixable` error raised inside as a problem that blocks the job, instead of refusing the request."""
        try:
            yield
        except fixable as error:
            self.problems.append(error.problem)

    def warn(self, code: str, message: str, hint: str = "") -> None:
        self.warnings.append(Problem(code=code, message=message, hint=hint))

    def count_call(self, request: Request[Any], prompt_tokens: int, subject: str, room: int | None = None) -> None:
        """Add one model call to the estimate, and check that it fits. `room` is as for `Attempt.ask`."""
        model = request.model
        calibrated = round(prompt_tokens * model.token_scale) if model else prompt_tokens
        self.estimate.calls += 1
        self.estimate.prompt_tokens += calibrated
        self.estimate.cost = usage.cost_of(model.profile.prices, self.estimate.prompt_tokens) if model else None
        if model and not request.fits(prompt_tokens, room):  # checked first: splitting may fix both problems
            self.block(
                "context_overflow",
                f"The prompt for {subject} is about {calibrated:,} tokens. With {room or model.profile.reply_tokens:,} "
                f"for the reply, that is more than the model's {model.profile.context_tokens:,}.",
                "Send less at once, lower the profile's “Longest reply in tokens”, or give the model a larger context.",
            )
        if prompt_tokens > (threshold := request.settings.token_threshold):
            self.block(
                "token_threshold",
                f"The prompt for {subject} is about {prompt_tokens:,} tokens, over the threshold of {threshold:,}.",
                "Send less at once, or raise “Most tokens in one call” under Memory style.",
            )


class Outdated(Conflict):
    """What a change set depends on has changed. The job runs again, unless its draft was approved or edited."""

    def __init__(
        self, code: str, message: str, hint: str = "Nothing was overwritten. Regenerate the draft, or reject it."
    ) -> None:
        super().__init__(code, message, hint)


class ChangeSet(BaseModel, ABC):
    """What a run wants saved. It is plain data, so it can wait for its turn or a review without holding a thread.

    A subclass with a `draft` field can be reviewed, and the user may replace that field.
    """

    edited: bool = False
    """Whether the user has edited the draft. Only the user may discard an edited draft."""
    doubt: Problem | None = None
    """Why the model's text may be wrong. The draft then waits for a review, even if none was asked for."""

    def require_current(self, tx: Tx, job: Job) -> None:
        """Raise `Outdated` if what the run read, or what it will overwrite, has changed since."""

    @abstractmethod
    def apply(self, commit: Commit[Any]) -> JsonObject:
        """Write, and return the job's result. A `LorewrightError` undoes every write.

        The job then goes back to review if the user has a say in it, runs again if it is `Outdated`, or is blocked.
        """

    def keeping_all_but(self, part: int) -> JsonObject:
        """The value of `job.kept` for the next run, when a review asks to regenerate one part of the draft."""
        raise Invalid("no_such_part", "This draft is one piece.", "Regenerate it whole.")


class Kind(ABC, Generic[P]):
    name: ClassVar[str]
    label: ClassVar[str]
    """What the screens call a job of this kind."""
    routine: ClassVar[bool] = False
    """Whether an automatic job of this kind succeeds without a notice, because it runs every few replies."""
    may_spoil: ClassVar[bool] = False
    """Whether its prompts and replies may hold characters' secrets. The screens then ask before showing them."""
    undoable: ClassVar[bool] = True
    """Whether it saves entries or facts that Undo can take back. The screens offer Undo only then."""
    params: type[P]
    changes: ClassVar[type[ChangeSet]]
    review: ClassVar[Literal["never", "if_asked", "always"]] = "never"
    calls_model: ClassVar[bool] = True
    """Whether `run` needs a slot on a connection."""
    asks_once: ClassVar[bool] = False
    """Whether a run calls `ask` or `ask_all` only once. A single call then frees its slot as soon as it is answered."""
    needs_profile: ClassVar[bool] = True

    def asks_a_model(self, request: Request[P]) -> bool:
        """Whether this request needs a model. One that brings its own text needs neither a profile nor a slot."""
        return True

    def preferred_profile(self, request: Request[P]) -> str | None:
        """The profile to use when the request names none, instead of the default."""
        return None

    def wants_review(self, request: Request[P]) -> bool:
        """Whether the settings ask for a review, when the request does not say."""
        return False

    def subject(self, tx: Tx, job: Job) -> str | None:
        """The name of what a job works on, as the user knows it, for the job's title."""
        return None

    def pin(self, request: Request[P]) -> Span | None:
        """Choose the job's range, once, at submission. From then on the range moves with its messages."""
        return None

    def lane(self, request: Request[P]) -> str | None:
        """The job's lane, or `None`. Jobs of one chat that share a lane save in story order."""
        return None

    def runs_ahead(self, request: Request[P]) -> bool:
        """Whether the job may call the model before its earlier siblings have saved.

        Such a job is also prepared ahead of its slot, so `run` must only read until its first call.
        """
        return False

    def version_of_sources(self, tx: Tx, job: Job) -> object:
        """For a job that runs ahead, a value that changes with what it reads. It is compared just before paying."""
        return object()  # equal to no other, so a kind that does not say has its prompt built again

    def split(self, request: Request[P]) -> list[Span]:
        """Smaller ranges, in order, for a child job whose prompt is too long. Each becomes a job of the same kind."""
        return []

    def reuse(self, request: Request[P]) -> Reuse:
        """Which of other jobs' replies to the same prompt this job accepts."""
        return Reuse.ANY

    def count_follow_ups(self, request: Request[P], report: Preflight) -> None:
        """Add the jobs that this one starts when it is saved to the estimate."""

    @abstractmethod
    def preflight(self, request: Request[P], report: Preflight) -> None:
        """Check the request without writing.

        Raise `Invalid` or `NotFound` if it can never work, and report the rest.
        """

    @abstractmethod
    def run(self, attempt: Attempt[P]) -> ChangeSet:
        """Do the job's work.

        Every attempt starts from the top, and `attempt.ask` reuses the replies already paid for.
        """

    def request_for(self, tx: Tx, job: Job) -> Request[P]:
        params = self.params.model_validate(job.params)
        return Request(tx, jobs.chat_of(tx, job), params, job.profile, job.span, job, job.profile_named)
