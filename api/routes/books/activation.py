from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright import jsregex
from lorewright.books.activation import chat_state
from lorewright.books.activation.chat_state import ActivationQuery
from lorewright.books.activation.diagnosis import Diagnosis, diagnose
from lorewright.chats import chats
from lorewright.jsregex import Pattern, RegexFailure
from lorewright.llm.tokens import estimate_tokens

router = new_router("entries")


class ActivationView(Diagnosis):
    book: str
    uid: int
    title: str


def _regex_test(source: str, flags: str, texts: Sequence[str]) -> list[bool] | None:
    try:
        return jsregex.matches(Pattern(source, flags), texts)
    except RegexFailure as failure:
        problem = failure.problem
        if problem.code == "regex_invalid":
            return None
        raise RegexFailure(problem.code, f"The keyword /{source}/{flags}: {problem.message}", problem.hint) from None


@router.get("/chats/{chat}/activation")
def explain_activation(
    workspace: CurrentWorkspace, chat: PathName, question: Annotated[ActivationQuery, Query()]
) -> ActivationView:
    """Explain whether SillyTavern would put an entry in the prompt, and what prevents it."""
    with workspace.read() as tx:
        scan_input = chat_state.scan_input(tx, chats.get(tx, chat), question)
    diagnosis = diagnose(scan_input, _regex_test, estimate_tokens)
    return ActivationView(book=scan_input.entry.book, uid=question.uid, title=scan_input.entry.title, **dict(diagnosis))
