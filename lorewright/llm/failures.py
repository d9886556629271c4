"""Every way a model call fails: its code, what the engine does next, and what the user can do.

Hints name a profile's fields as its form labels them, because most users never see the API.
"""

from enum import Enum, auto

from lorewright.errors import LorewrightError
from lorewright.llm.exchange import Reply


class Next(Enum):
    GIVE_UP = auto()
    BACK_OFF = auto()
    """Try again later. It costs an attempt."""
    SNOOZE = auto()
    """A rate limit or a busy server: rest the whole connection. It costs no attempt."""
    SIT_OUT = auto()
    """An outage: no call on this connection can work until its server is back."""
    TOP_UP = auto()
    """The credit or the quota is used up: no call on this connection can work until the user acts."""
    SHORTEN = auto()
    """The prompt does not fit the context: only a shorter one can work."""
    ASK_AGAIN = auto()
    """The reply was paid for but is of no use: ask again at once, a few times."""


_SLOW_DOWN = "Lower the profile's “Calls at once”, or retry later."
_CORRECT_IT = "Retry, try another model, or read the reply and correct it yourself."

FAILURES: dict[str, tuple[Next, str]] = {
    "model_unreachable": (Next.SIT_OUT, "Start the model's server or correct the profile's “Address”, then retry."),
    "connection_lost": (Next.BACK_OFF, "Check that the model's server is still running, then retry."),
    "model_timeout": (Next.BACK_OFF, "Raise the profile's “Seconds to wait for a reply”, or lower “Calls at once”."),
    "provider_error": (Next.BACK_OFF, "The provider is having trouble. Retry in a while."),
    "bad_response": (
        Next.BACK_OFF,
        "Check the profile's “Connection” and “Address”. For a server that works like OpenAI, it ends in /v1.",
    ),
    "rate_limited": (Next.SNOOZE, _SLOW_DOWN),
    "model_busy": (Next.SNOOZE, _SLOW_DOWN),
    "auth_failed": (Next.GIVE_UP, "Enter a valid “API key” in the profile, then retry."),
    "sillytavern_login": (Next.GIVE_UP, "Correct the profile's “SillyTavern account” and its password, then retry."),
    "sillytavern_basic_auth": (Next.GIVE_UP, "Correct the profile's “Basic authentication user” and its password."),
    "sillytavern_locked_out": (Next.GIVE_UP, "Correct the profile's passwords, wait a minute, then retry."),
    "sillytavern_forbidden": (
        Next.GIVE_UP,
        "On the same computer, use 127.0.0.1 as “SillyTavern's address”. Otherwise add Lorewright's address to the "
        "whitelist in SillyTavern's config.yaml.",
    ),
    "no_credit": (Next.TOP_UP, "Add credit to the provider's account, then retry."),
    "model_not_found": (
        Next.GIVE_UP,
        "Check the profile's “Model” and “Address”. For a server that works like OpenAI, it ends in /v1.",
    ),
    "redirected": (Next.GIVE_UP, "Redirects are not followed, to protect the key. Enter the final “Address”."),
    "context_overflow": (Next.SHORTEN, "Use a shorter range or interval, or give the model a larger context."),
    "prompt_truncated": (
        Next.SHORTEN,
        "Give the model a larger context, or use a shorter range. If the server only counts wrongly, turn off the "
        "profile's “Check that the server read the whole scene”.",
    ),
    "content_blocked": (Next.GIVE_UP, "The provider's filter stopped this scene. Use another model for it."),
    "request_rejected": (Next.GIVE_UP, "Check the profile's model and options against the provider's words."),
    "reply_too_large": (Next.GIVE_UP, "Lower the profile's “Longest reply in tokens”."),
    "reply_cut_off": (Next.ASK_AGAIN, "Raise the profile's “Longest reply in tokens”, or choose a shorter style."),
    "reply_empty": (Next.ASK_AGAIN, _CORRECT_IT),
    "reply_refused": (Next.ASK_AGAIN, _CORRECT_IT),
    "reply_placeholder": (Next.ASK_AGAIN, _CORRECT_IT),
    "reply_malformed": (Next.ASK_AGAIN, _CORRECT_IT),
}


class ModelFailure(LorewrightError):
    context_is_shared = False
    """The context that overflowed serves all of the server's calls at once, so it may be the others that filled it."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        hint: str = "",
        retry_after: float | None = None,
        context_tokens: int | None = None,
        paid_for: Reply | None = None,
    ) -> None:
        """`context_tokens` is the size of the model's context, where an overflow reveals it.

        `paid_for` is what the model had written by then. It is only counted, never read.
        """
        self.next, usual_hint = FAILURES[code]
        self.retry_after = retry_after
        self.context_tokens = context_tokens
        self.paid_for = paid_for
        super().__init__(code, message, hint or usual_hint)
