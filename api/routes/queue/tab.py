"""The routes by which an open SillyTavern tab makes the calls of `tab` profiles.

They can wait before they answer. A browser slows a hidden tab's timers, but not a loop of such requests.
"""

import asyncio
from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from api.gate import Access, CurrentWorkspace
from api.wire import new_router
from lorewright.jsontext import JsonObject
from lorewright.llm.providers.tab import TabAnswer
from lorewright.queue import tab_calls

router = new_router("jobs")

_LOOKS_IN_A_WAIT = 8
_SECONDS_BETWEEN_LOOKS = 0.25  # a whole wait is shorter than a stopping server's patience

Wait = Annotated[bool, Query(description="Answer only when something changes, or after two seconds.")]


class Claim(BaseModel, extra="forbid"):
    claim: str = Field(pattern=r"^[0-9a-f]{1,64}$")


class ClaimAnswer(Claim):
    answer: TabAnswer


class TabWork(BaseModel):
    needed: bool = Field(True, description="False if no profile uses a tab.")
    claim: str | None = None
    request: JsonObject | None = None


class ClaimStatus(BaseModel):
    wanted: bool = Field(description="False if the call was canceled, answered or given to another tab.")


@router.post("/tab/claim")
async def claim_tab_call(workspace: CurrentWorkspace, request: Request, wait: Wait = False) -> TabWork:
    """Say that a tab is open, and take the next call if there is one. No other tab gets it while the claim lasts.

    With `wait`, it answers when something changes, or after two seconds.
    """
    if not await run_in_threadpool(_is_needed, workspace):
        return TabWork(needed=False)
    for _ in range(_LOOKS_IN_A_WAIT):
        work = await run_in_threadpool(_claim, workspace)
        if work.claim or not wait or await _leaves_during_a_pause(request):
            break
    return work


@router.post("/tab/renew")
async def renew_tab_claim(
    workspace: CurrentWorkspace, request: Request, held: Claim, wait: Wait = False
) -> ClaimStatus:
    """Keep a claim while the model writes. It lapses after 30 s, or soon after a waiting request is broken off."""
    for _ in range(_LOOKS_IN_A_WAIT):
        wanted = await run_in_threadpool(_renew, workspace, held.claim)
        if not (wanted and wait):
            break
        if await _leaves_during_a_pause(request):
            await run_in_threadpool(_note_disconnect, workspace, held.claim)
            break
    return ClaimStatus(wanted=wanted)


@router.post("/tab/answer")
def answer_tab_call(workspace: CurrentWorkspace, given: ClaimAnswer) -> ClaimStatus:
    """Hand in the answer. Only the first one under the call's newest claim is taken."""
    with workspace.write() as tx:
        if call := tab_calls.held_by(tx, given.claim):
            call.answer = given.answer.model_dump()
            tab_calls.renew(tx)
        return ClaimStatus(wanted=call is not None)


async def _leaves_during_a_pause(request: Request) -> bool:
    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    return await request.is_disconnected()


def _is_needed(workspace: Access) -> bool:
    with workspace.read() as tx:
        return tab_calls.is_needed(tx)


def _claim(workspace: Access) -> TabWork:
    with workspace.read() as tx:
        if not (tab_calls.needs_renewal(tx) or tab_calls.next_unclaimed(tx)):
            return TabWork()
    with workspace.write() as tx:
        tx.only_presence = True
        call = tab_calls.claim(tx)
        return TabWork(claim=call.claim, request=call.request) if call else TabWork()


def _renew(workspace: Access, claim: str) -> bool:
    with workspace.read() as tx:
        call = tab_calls.held_by(tx, claim)
        if call is None or not tab_calls.needs_renewal(tx, call=call):
            return call is not None
    with workspace.write() as tx:
        tx.only_presence = True
        call = tab_calls.held_by(tx, claim)
        tab_calls.renew(tx, call)
        return call is not None


def _note_disconnect(workspace: Access, claim: str) -> None:
    with workspace.write() as tx:
        tab_calls.note_disconnect(tx, claim)
