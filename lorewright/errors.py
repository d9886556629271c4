"""Errors that are meant for the user: each has a stable code, names its cause and says what to do."""

from pydantic import BaseModel, ValidationError


class Problem(BaseModel):
    code: str
    message: str
    hint: str = ""


class LorewrightError(Exception):
    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.problem = Problem(code=code, message=message, hint=hint)


class Invalid(LorewrightError):
    """The request can never work as it stands."""


class NotFound(LorewrightError):
    """The request names something that this workspace does not have."""


class Conflict(LorewrightError):
    """The request is valid, but it conflicts with the current state."""


class NeedsApproval(Conflict):
    """A job may make this change only once the user has approved its draft."""


class TooLarge(LorewrightError):
    """The request exceeds one of `lorewright.limits`."""


class Failed(LorewrightError):
    """A job's work went wrong in a way that another attempt would only repeat."""


def describe(error: ValidationError) -> str:
    """Name each bad field without repeating its value, which may be a key or story text."""
    return "; ".join(
        f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}".removeprefix(": ") for detail in error.errors()[:5]
    )
