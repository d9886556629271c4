"""Catch-up splits a long range into chunks and starts one Memory job for each.

The jobs save in order, and call the model in parallel unless they read previous memories.

Every chunk is checked before the first call. One with nothing visible is listed in `gaps`. When one fails, the earlier
ones are saved, calls in flight are kept, and the later ones are blocked until Retry or Skip.
"""

from pydantic import Field

from lorewright import limits
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Kind, Preflight, Request
from worker.kinds.books import auto_trackers, memory
from worker.kinds.books.catchup_plan import CatchupPlan
from worker.kinds.books.scene_plan import LANE, SceneParams, pin_scene

TOKENS_IN_A_MEMORY = 300


class CatchupParams(SceneParams):
    interval: int = Field(ge=1, le=limits.CHAT_MESSAGES, strict=True)
    """The number of messages in each chunk."""
    accept_participants: bool = True


class Chunks(ChangeSet):
    """An empty change set. The chunks are cut while saving, when no sync can move the messages."""

    def apply(self, commit: Commit[CatchupParams]) -> JsonObject:
        plan, params = CatchupPlan(commit.request), commit.request.params
        each = memory.MemoryParams(
            **params.model_dump(
                include={"include_hidden", "replace_excerpts", "style", "participants"}, exclude_unset=True
            ),
            previous_memories=params.previous_memories or 0,
            allow_overlap=plan.overlap_allowed,
            skip_remembered=True,
            accept_participants=params.accept_participants and not commit.job.automatic,
        )
        for chunk in plan.chunks(params.interval):
            commit.spawn(memory.KIND, each, chunk, review=commit.job.review)
        if commit.job.automatic and not commit.children:  # all covered: the next sync must not ask again
            commit.request.chat.boundary = max(commit.request.span.end, commit.request.chat.boundary or 0)
        commit.await_children()
        return {"memories": 0, "excerpts": 0, "hidden_skipped": 0, "gaps": [], "warnings": []}


class CatchupKind(Kind[CatchupParams]):
    name = "catchup"
    label = "Catch-up"
    params = CatchupParams
    changes = Chunks
    review = "if_asked"
    calls_model = False
    needs_profile = False

    def wants_review(self, request: Request[CatchupParams]) -> bool:
        return request.settings.review_memories

    def pin(self, request: Request[CatchupParams]) -> Span:
        return pin_scene(request)

    def lane(self, request: Request[CatchupParams]) -> str:
        return LANE

    def preflight(self, request: Request[CatchupParams], report: Preflight) -> None:
        plan, count = CatchupPlan.of(request), request.params.previous_memories or 0
        previous = plan.previous(count)
        unwritten, chunks = (count - len(previous)) * TOKENS_IN_A_MEMORY, plan.chunks(request.params.interval)
        plan.check(report, chunks, previous, unwritten)

    def count_follow_ups(self, request: Request[CatchupParams], report: Preflight) -> None:
        plan = CatchupPlan.of(request)
        memories = [chunk for chunk in plan.chunks(request.params.interval) if plan.positions_to_read(chunk)]
        auto_trackers.count_after_memories(request, report, memories)

    def run(self, attempt: Attempt[CatchupParams]) -> Chunks:
        return Chunks()


KIND = CatchupKind()
