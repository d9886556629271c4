"""The one place where automatic jobs start. It keeps each trigger within the setting `unasked_calls`.

Each piece of automation offers options, from all that is due down to the newest messages alone. While the total is
over the limit, the most expensive piece takes its next option. What an option skips is recorded and is no longer due,
so later syncs cannot work through it a few calls at a time.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Job
from lorewright.errors import Invalid
from lorewright.library.chat_settings import settings_of
from lorewright.ranges import Span
from worker.engine import intake
from worker.engine.kind import Params, Preflight, Request
from worker.engine.registry import KINDS
from worker.kinds import allowance

NOTHING_TO_DO = ("nothing_new", "chat_empty")
"""The codes with which a kind refuses a range that has nothing to read, such as a stretch of hidden messages."""


@dataclass(frozen=True)
class Work:
    """A job that could be submitted."""

    kind: str
    params: Params
    review: bool = False
    follow_ups: bool = True
    title: str = ""
    """What the user calls the work, if that is not the kind's label."""

    def checked(self, tx: Tx, chat: Chat, profile: str | None = None) -> "CheckedWork | None":
        """Return the work with its estimate, or `None` if there is nothing to do."""
        try:
            request = intake.prepare(tx, KINDS[self.kind], chat, self.params, profile)
            return CheckedWork(self, request, intake.dry_run(KINDS[self.kind], request, follow_ups=self.follow_ups))
        except Invalid as error:
            if error.problem.code not in NOTHING_TO_DO:
                raise
            return None


@dataclass(frozen=True)
class CheckedWork:
    work: Work
    request: Request[Any]
    report: Preflight

    def submit(self, *, automatic: bool) -> Job:
        work = self.work
        fields = {"automatic": automatic, "follow_ups": work.follow_ups}
        return intake.accept(KINDS[work.kind], self.request, self.report, review=work.review, **fields)


@dataclass(frozen=True)
class Option:
    work: Sequence[Work]
    skips: Mapping[str, Span] = field(default_factory=dict)
    """By lane, the messages that this option leaves for the user to approve."""
    leads_to: Sequence[Work] = ()
    """All the work, if `work` is only the first step of a chain. The whole chain must fit the limit."""


Due = Iterator[Option]
"""The options for one piece of automation, fullest first. It is empty if nothing is due."""


def check_all(tx: Tx, chat: Chat, work: Iterable[Work]) -> list[CheckedWork]:
    return [checked for each in work if (checked := each.checked(tx, chat))]


def newest_part(parts: Sequence[Span]) -> int | None:
    """Where one call's worth of the newest messages starts, given each call's range. `None` if there is one call."""
    if len(parts) < 2:
        return None
    return min(parts[-1].start, parts[-1].end + 1 - min(map(len, parts[:-1])))


def start(tx: Tx, chat: Chat, dues: Iterable[Due], *, later: Iterable[Due] = (), may_wait: bool = False) -> None:
    """Start as much of the due work as the allowance covers. What does not fit stays due.

    Room is left for the work in `later`. With `may_wait`, work that fits the limit but not what is left of it waits for
    the next trigger, and skips nothing. That is for messages that arrived while a job was running.
    """
    if not (choices := _choices(tx, chat, dues)):
        return
    limit, spent = settings_of(tx, chat).unasked_calls, allowance.of(chat).spent
    exceeded = _reduce(choices + _choices(tx, chat, later), limit if may_wait else max(0, limit - spent))
    for choice in choices:
        if choice.calls and spent + choice.calls > limit:
            exceeded = True
            continue
        for checked in choice.checked:
            checked.submit(automatic=True)
        spent += _calls(choice.checked)
        for lane, span in choice.option.skips.items():
            if span:
                allowance.skip(tx, chat, lane, span)
    allowance.update(tx, chat, spent=spent, **({"exceeded_at": chat.revision} if exceeded else {}))


class _Choice:
    """The option that one piece of automation has at present."""

    def __init__(self, tx: Tx, chat: Chat, option: Option, smaller: Due) -> None:
        self._tx, self._chat, self._smaller = tx, chat, smaller
        self.is_smallest = False
        self._take(option)

    def reduce(self) -> None:
        if option := next(self._smaller, None):
            self._take(option)
        else:
            self.is_smallest = True

    def _take(self, option: Option) -> None:
        self.option, self.checked = option, check_all(self._tx, self._chat, option.work)
        self.calls = _calls(check_all(self._tx, self._chat, option.leads_to) or self.checked)


def _choices(tx: Tx, chat: Chat, dues: Iterable[Due]) -> list[_Choice]:
    return [_Choice(tx, chat, option, due) for due in dues if (option := next(due, None))]


def _reduce(choices: Sequence[_Choice], limit: int) -> bool:
    """Reduce the choices until they fit the limit or cannot shrink. Returns whether they were over it."""
    was_over = False
    # Work that can never fit will not start, so it must not make the rest shrink.
    while sum(each.calls for each in choices if not (each.is_smallest and each.calls > limit)) > limit:
        was_over = True
        if not (reducible := [each for each in choices if not each.is_smallest]):
            break
        max(reducible, key=lambda each: each.calls).reduce()
    return was_over


def _calls(checked: Iterable[CheckedWork]) -> int:
    return sum(each.report.estimate.calls for each in checked)
