"""The result of one of the doctor's checks."""

from typing import Literal, Self

from lorewright.documented import Documented
from lorewright.errors import Problem

CheckStatus = Literal["ok", "warning", "failed", "skipped"]


class Check(Documented):
    name: str
    status: CheckStatus
    message: str
    code: str | None = None
    hint: str = ""
    """The fix, for a warning or a failure."""

    @classmethod
    def ok(cls, name: str, message: str) -> Self:
        return cls(name=name, status="ok", message=message)

    @classmethod
    def skipped(cls, name: str, why: str) -> Self:
        return cls(name=name, status="skipped", message=why)

    @classmethod
    def warning(cls, name: str, code: str, message: str, hint: str) -> Self:
        return cls(name=name, status="warning", code=code, message=message, hint=hint)

    @classmethod
    def failed(cls, name: str, code: str, message: str, hint: str) -> Self:
        return cls(name=name, status="failed", code=code, message=message, hint=hint)

    @classmethod
    def of(cls, name: str, problem: Problem, status: CheckStatus = "failed") -> Self:
        return cls(name=name, status=status, **problem.model_dump())
