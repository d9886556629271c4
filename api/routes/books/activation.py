from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Query

from api.gate import CurrentWorkspace
from api.routes.context.search import view_of
from api.wire import PathName, new_router
from lorewright.books.activation import chat_state
from lorewright.books.activation.chat_state import ActivationQuery
from lorewright.books.activation.diagnosis import Diagnosis, diagnose
from lorewright.context.prompt import head as heads
from lorewright.context.view import SearchableChat
from lorewright.jsregex import Pattern, RegexFailure, Searcher
from lorewright.llm.tokens import estimate_tokens

router = new_router("entries")


class ActivationView(Diagnosis):
    book: str
    uid: int
    title: str


def _regex_test(searcher: Searcher, source: str, flags: str, texts: Sequence[str]) -> list[bool] | None:
    try:
        return searcher.matches(Pattern(source, flags), texts)
    except RegexFailure as failure:
        problem = failure.problem
        if problem.code == "regex_invalid":
            return None
        raise RegexFailure(problem.code, f"The keyword /{source}/{flags}: {problem.message}", problem.hint) from None


def _told_in_the_head(view: SearchableChat) -> set[str]:
    """The extension asks for no context while living memory is off and has no facts, so a head is then left over."""
    is_sent = view.settings.context.enabled and (view.settings.living.enabled or view.known.facts)
    head = heads.last_of(view.tx, view.chat) if is_sent else None
    return {item.text for item in head.items() if item.entry and item.entry.is_whole} if head else set()


@router.get("/chats/{chat}/activation")
def explain_activation(
    workspace: CurrentWorkspace, chat: PathName, question: Annotated[ActivationQuery, Query()]
) -> ActivationView:
    """Explain whether SillyTavern would put an entry in the prompt, and what prevents it.

    The answer lists `blockers`, and `notes` on what depends on chance or on what only SillyTavern knows. The rules are
    those of SillyTavern 1.19. Hidden messages are not scanned. Only ASCII letters, digits and `_` are part of a word. A
    `/pattern/flags` keyword ignores the case and whole-word settings. An overflow of the budget ends recursion, and
    where chance decides an inclusion group, this entry is taken to win. Macros other than `{{user}}` and `{{char}}`,
    Min Activations, regex scripts, text that extensions or the Author's Note add to the scan, and Lorebook Ordering are
    not modelled.

    A keyword's `last_seen` and `fire_rate` cover the last 1,000 messages. Its `problems` are `not_in_sources`,
    `fires_too_often` (after 80% of ten or more messages), `other_case`, `inside_a_word` and `regex_invalid`.

    The blockers are `book_not_bound`, `disabled`, `sources_gone`, `empty`, `outlet_missing`, `character_filter`,
    `trigger_filter`, `delay`, `dont_activate`, `probability`, `no_keywords`, `no_keyword_in_scan`,
    `secondary_keywords`, `delayed_until_recursion`, `recursion_excluded`, `over_budget`, `inclusion_group` and
    `told_in_head`. The notes `probability`, `inclusion_group`, `tag_filter`, `cooldown` and `outlet` may keep it out,
    and `sticky`, `vectorized` and `matches_card` may bring it in.
    """
    with workspace.read() as tx:
        view = view_of(workspace, tx, chat)

        def card_of(speaker: str) -> tuple[str, str] | None:
            return (store.name, store.key) if (store := view.stores.named(speaker)) else None

        settings = question.settings_over(view.settings.world_info, view.settings.narration.context_tokens)
        scan_input = chat_state.scan_input(tx, view.chat, question, settings, card_of)
        if question.at in (None, view.chat.message_count - 1):
            scan_input = replace(scan_input, told=_told_in_the_head(view))
    with closing(Searcher()) as searcher:
        diagnosis = diagnose(scan_input, partial(_regex_test, searcher), estimate_tokens)
    return ActivationView(book=scan_input.entry.book, uid=question.uid, title=scan_input.entry.title, **dict(diagnosis))
