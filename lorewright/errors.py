"""Errors that are meant for the user: each has a stable code, names its cause and says what to do.

A message and a hint are shown on screens, so they name no route, field, type or flag. `fields` does that for programs.
"""

from collections.abc import Sequence

from pydantic import BaseModel, Field


class FieldProblem(BaseModel):
    path: str = Field(description="The field or parameter, such as `params.start`. Empty for the request as a whole.")
    message: str = Field(description="What is said of it, as the rest of a sentence: `cannot be empty`.")


class Problem(BaseModel):
    code: str
    message: str
    hint: str = ""
    fields: list[FieldProblem] = Field(
        [], description="The fields concerned, if any.", exclude_if=lambda each: not each
    )


class LorewrightError(Exception):
    def __init__(self, code: str, message: str, hint: str = "", fields: Sequence[FieldProblem] = ()) -> None:
        super().__init__(message)
        self.problem = Problem(code=code, message=message, hint=hint, fields=list(fields))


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
