"""Every way a model call fails: its code, what the engine does next, and what the user can do.

Hints name a profile's fields as its form labels them, because most users never see the API.
"""

from enum import Enum, auto

from lorewright.errors import LorewrightError
from lorewright.llm.exchange import Reply


class Recovery(Enum):
    GIVE_UP = auto()
    BACK_OFF = auto()
    """Try again later. It costs an attempt."""
    SNOOZE = auto()
    """A rate limit or a busy server: pause the whole connection. It costs no attempt."""
    WAIT_FOR_SERVER = auto()
    """An outage: no call on this connection can work until its server is back."""
    WAIT_FOR_CREDIT = auto()
    """The credit or the quota is used up: no call on this connection can work until the user acts."""
    SHORTEN = auto()
    """The prompt does not fit the context: only a shorter one can work."""
    ASK_AGAIN = auto()
    """The reply was paid for but is of no use: ask again at once, a few times."""
    REQUEUE = auto()
    """The next call will differ, or a hold makes the job wait first. It costs no attempt."""


_SLOW_DOWN = "Lower the profile's “Calls at once”, or retry later."
_CORRECT_IT = "Retry, try another model, or read the reply and correct it yourself."

FAILURES: dict[str, tuple[Recovery, str]] = {
    "model_unreachable": (
        Recovery.WAIT_FOR_SERVER,
        "Start the model's server or correct the profile's “Address”, then retry.",
    ),
    "connection_lost": (Recovery.BACK_OFF, "Check that the model's server is still running, then retry."),
    "model_timeout": (
        Recovery.BACK_OFF,
        "Raise the profile's “Seconds to wait for a reply”, or lower “Calls at once”.",
    ),
    "provider_error": (Recovery.BACK_OFF, "The provider is having trouble. Retry in a while."),
    "bad_response": (
        Recovery.BACK_OFF,
        "Check the profile's “Connection” and “Address”. For a server that works like OpenAI, it ends in /v1.",
    ),
    "rate_limited": (Recovery.SNOOZE, _SLOW_DOWN),
    "model_busy": (Recovery.SNOOZE, _SLOW_DOWN),
    "tab_closed": (Recovery.REQUEUE, "Open SillyTavern in a browser, with the extension paired."),
    "auth_failed": (Recovery.GIVE_UP, "Enter a valid “API key” in the profile, then retry."),
    "sillytavern_login": (
        Recovery.GIVE_UP,
        "Correct the profile's “SillyTavern account” and its password, then retry.",
    ),
    "sillytavern_basic_auth": (Recovery.GIVE_UP, "Correct the profile's “Basic authentication user” and its password."),
    "sillytavern_locked_out": (Recovery.GIVE_UP, "Correct the profile's passwords, wait a minute, then retry."),
    "sillytavern_forbidden": (
        Recovery.GIVE_UP,
        "On the same computer, use 127.0.0.1 as “SillyTavern's address”. Otherwise add Lorewright's address to the "
        "whitelist in SillyTavern's config.yaml.",
    ),
    "no_credit": (Recovery.WAIT_FOR_CREDIT, "Add credit to the provider's account, then retry."),
    "model_not_found": (
        Recovery.GIVE_UP,
        "Check the profile's “Model” and “Address”. For a server that works like OpenAI, it ends in /v1.",
    ),
    "redirected": (Recovery.GIVE_UP, "Redirects are not followed, to protect the key. Enter the final “Address”."),
    "context_overflow": (Recovery.SHORTEN, "Use a shorter range or interval, or give the model a larger context."),
    "prompt_truncated": (
        Recovery.SHORTEN,
        "Give the model a larger context, or use a shorter range. If the server only counts wrongly, turn off the "
        "profile's “Check that the server read the whole scene”.",
    ),
    "content_blocked": (Recovery.GIVE_UP, "The provider's filter stopped this scene. Use another model for it."),
    "request_rejected": (Recovery.GIVE_UP, "Check the profile's model and options against the provider's words."),
    "reply_too_large": (Recovery.GIVE_UP, "Lower the profile's “Longest reply in tokens”."),
    "reply_cut_off": (Recovery.ASK_AGAIN, "Raise the profile's “Longest reply in tokens”, or choose a shorter style."),
    "reply_empty": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_in_reasoning": (Recovery.REQUEUE, "Nothing to do: the model is asked again without a schema."),
    "reply_refused": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_placeholder": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_malformed": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_unrelated": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_role_play": (Recovery.ASK_AGAIN, _CORRECT_IT),
    "reply_copied": (Recovery.ASK_AGAIN, _CORRECT_IT),
}


class ModelFailure(LorewrightError):
    context_is_shared = False
    """True if the server's concurrent calls share one context, so other calls may have caused the overflow."""
    may_have_queued = False
    """True if the call timed out before the model began to write, as it does in the queue of a busy server."""
    limit_too_high = False
    """True if the server refused the limit on the reply's size."""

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
