"""Every error is answered as `{"error": {"code", "message", "hint"}}`, with `fields` if some are at fault."""

import errno
import traceback
from collections.abc import Mapping
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from api.wire import JsonResponse
from lorewright import validation
from lorewright.db.drivers import is_outage
from lorewright.errors import Conflict, Invalid, LorewrightError, NotFound, Problem, TooLarge

log = structlog.get_logger()


class PreconditionFailed(LorewrightError):
    pass


_STATUSES = {Invalid: 422, NotFound: 404, Conflict: 409, TooLarge: 413, PreconditionFailed: 412}


def error_response(status: int, problem: Problem, headers: Mapping[str, str] | None = None) -> JsonResponse:
    return JsonResponse({"error": problem.model_dump()}, status, headers)


def _location(detail: validation.Detail, body: object) -> list[object]:
    """The path in the request, without the `body` or `query` and the job's kind that FastAPI puts before it."""
    path = [] if detail["type"] == "json_invalid" else list(detail["loc"][1:])
    return path[1:] if isinstance(body, dict) and len(path) > 1 and path[0] == body.get("kind") else path


def response_to(error: Exception) -> JsonResponse:
    if isinstance(error.__cause__, LorewrightError):
        error = error.__cause__  # FastAPI wraps whatever goes wrong while it reads a body
    match error:
        case LorewrightError():
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
            return error_response(status, error.problem)
        case RequestValidationError():
            fields = validation.fields_in([each | {"loc": _location(each, error.body)} for each in error.errors()])
            return error_response(422, Problem(code="bad_request", message=validation.sentence(fields), fields=fields))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return error_response(error.status_code, Problem(code=code, message=error.detail), error.headers)
        case MemoryError():
            traceback.clear_frames(
                error.__traceback__
            )  # otherwise the request body stays in memory until garbage collection
            message, hint = "This request needs more memory than the service has.", "Split the file, or add memory."
            return error_response(413, Problem(code="out_of_memory", message=message, hint=hint))
        case OSError(errno=errno.ENOSPC):
            message, hint = "The disk for temporary files is full.", "Free some space, then try again."
            return error_response(503, Problem(code="disk_full", message=message, hint=hint))
        case _ if isinstance(error, OperationalError) or is_outage(error):
            log.warning("database unavailable", cause=type(error).__name__)
            message, hint = "The database is unavailable, busy or full.", "Check it and its disk, then try again."
            return error_response(503, Problem(code="database_unavailable", message=message, hint=hint))
        case _:
            log.error("request crashed", exc_info=error)
            problem = Problem(code="internal_error", message="Lorewright failed.", hint="Its log has the details.")
            return error_response(500, problem)


def install(app: FastAPI) -> None:
    def handle(_: Request, error: Exception) -> JsonResponse:
        return response_to(error)

    for kind in (LorewrightError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
