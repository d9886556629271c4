"""Logs name jobs and error codes, never story text or keys.

An exception's message can quote anything, so a traceback shows only types and lines of code. That holds for what
libraries log too, and for what nobody catches.
"""

import logging
import sys
import threading
import traceback
import warnings
from types import TracebackType
from typing import Literal

import structlog
from structlog.typing import EventDict, Processor

log = structlog.get_logger()


def configure(level: str, style: Literal["text", "json"] = "text") -> None:
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        _without_exception_messages,
    ]
    text = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    renderer: Processor = structlog.processors.JSONRenderer() if style == "json" else text
    formatter = structlog.stdlib.ProcessorFormatter(
        processor=renderer, foreign_pre_chain=[structlog.stdlib.add_logger_name, *stamps]
    )
    # Unlike `print`, a handler swallows its own failures, so a log on a full disk takes no thread with it.
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    handler.addFilter(_strip_quoted_text)
    logging.raiseExceptions = False
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    ours = logging.getLogger("lorewright")
    ours.setLevel(level.upper())
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: ours,
    )
    sys.excepthook = _uncaught
    threading.excepthook = lambda args: _uncaught(args.exc_type, args.exc_value, args.exc_traceback)
    warnings.showwarning = lambda message, category, filename, lineno, *_, **__: log.warning(
        category.__name__, at=f"{filename}:{lineno}"
    )


def _uncaught(kind: type[BaseException], error: BaseException | None, _: TracebackType | None) -> None:
    log.error("uncaught exception", exc_info=error)


def _strip_quoted_text(record: logging.LogRecord) -> bool:
    """Strip exception text and extra lines from a library's log record, since they may quote story text or keys."""
    if isinstance(record.msg, dict):
        return True
    if isinstance(record.args, tuple):
        record.args = tuple(_name(value) if isinstance(value, BaseException) else value for value in record.args)
    elif record.exc_info:
        record.args = None  # Celery passes the exception's text by name
    record.msg, record.args = record.getMessage().partition("\n")[0], None
    return True


def _without_exception_messages(_: object, __: str, event: EventDict) -> EventDict:
    raised = event.pop("exc_info", None)
    error = sys.exception() if raised is True else raised[1] if isinstance(raised, tuple) else raised
    if isinstance(error, BaseException):
        event["exception"] = "\nIt led to:\n".join(map(_trace, reversed(_chain(error))))
    return event


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _trace(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    members = map(_trace, error.exceptions) if isinstance(error, BaseExceptionGroup) else ()
    return "\n".join([f"Traceback (most recent call last):\n{frames}{_name(error)}", *members])


def _name(error: BaseException) -> str:
    """The exception's type, with the error code of the system or the database in place of its message."""
    codes = (getattr(error, name, None) for name in ("errno", "sqlstate", "sqlite_errorname"))
    return " ".join([type(error).__name__, *(f"[{code}]" for code in codes if code)])
