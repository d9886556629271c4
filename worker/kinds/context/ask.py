"""Ask the story: a question in, and a short answer out, with the messages that it rests on.

One call of at most 5,000 tokens holds the best messages with their neighbours, the matching, latest and ended facts,
the state cards and up to three entries. If the search finds nothing, no call is made. Hidden messages are read unless
`context.recall.include_hidden` is false. The result has `answer`, the positions of its `messages`, and those of
`earlier` chats. Only messages that the model was shown are cited.
"""

from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from lorewright.context.ask.evidence import Evidence, EvidenceFinder
from lorewright.context.ask.reply import SCHEMA, read_answer
from lorewright.context.view import SearchableChat
from lorewright.jsontext import JsonObject
from lorewright.llm.tokens import estimate_tokens
from lorewright.text.sections import assemble, section
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Params, Preflight, Request
from worker.kinds.living.base import LivingJobContext, LivingKind, instructions

_LONGEST_PROMPT, _LEAST_EVIDENCE, _TAGS = 5000, 300, 50
_NOT_TOLD = "The story does not tell."


class AskParams(Params):
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    """The question, which is searched for in this chat and in every chat that it continues."""
    spoilers: bool = False
    """Also use the secrets that the player does not know, and their messages."""


class EarlierMessages(BaseModel):
    chat: str
    messages: list[int]


class Answered(ChangeSet):
    answer: str = _NOT_TOLD
    messages: list[int] = []
    earlier: list[EarlierMessages] = []

    def apply(self, commit: Commit[Any]) -> JsonObject:
        return self.model_dump(include={"answer", "messages", "earlier"})


def _prompt(request: Request[AskParams], evidence: Evidence) -> str:
    lists = {"lorebook": evidence.entries, "no_longer_true": evidence.ended, "present_facts": evidence.facts}
    return assemble(
        instructions("ask"),
        section("messages", "\n".join(quote.line for quote in evidence.quotes)),
        *(section(tag, "\n".join(f"- {text}" for text in texts)) for tag, texts in lists.items()),
        section("question", request.params.question),
        request.language_rule,
    )


def _sizes(request: Request[AskParams]) -> tuple[int, int]:
    """Return the tokens of the prompt without evidence, and the most that the evidence may add."""
    bare = estimate_tokens(_prompt(request, Evidence())) + _TAGS
    return bare, max(_LEAST_EVIDENCE, LivingJobContext(request).room_for(_LONGEST_PROMPT) - bare)


class AskKind(LivingKind[AskParams]):
    name = "ask"
    label = "Question"
    may_spoil = True
    undoable = False
    params = AskParams
    changes = Answered
    asks_once = True

    def lane(self, request: Request[AskParams]) -> str | None:
        return None

    def preflight(self, request: Request[AskParams], report: Preflight) -> None:
        """Count the longest prompt, because a search may wait for embeddings."""
        report.count_call(request, sum(_sizes(request)), "the question")

    def run(self, attempt: Attempt[AskParams]) -> Answered:
        with attempt.read() as request:
            view = SearchableChat(attempt.engine.config, attempt.engine.database, request.tx, request.chat)
            finder = EvidenceFinder(view, question := request.params.question, request.params.spoilers)
            if not (evidence := finder.within(_sizes(request)[1])):
                return Answered()
            prompt, language, leaks = _prompt(request, evidence), view.known.language, finder.guard.leaks
            earlier = [chat.name for chat in finder.story[:-1]]
        answer = attempt.ask("ask", prompt, read_answer, SCHEMA)
        if not (text := leaks.redact(answer.text)):  # a model can guess a secret, or confirm the player's guess
            return Answered()
        cited = answer.sources(evidence.quotes, question, language)
        here, *before = ([q.position for q in cited if q.chapter == chapter] for chapter in range(len(earlier) + 1))
        elsewhere = [EarlierMessages(chat=name, messages=at) for name, at in zip(earlier, before, strict=True) if at]
        return Answered(answer=text, messages=here, earlier=elsewhere)


KIND = AskKind()
