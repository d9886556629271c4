"""The worker's side of a call that a SillyTavern tab answers. The database carries it, so any API process can serve."""

import asyncio
import secrets
import time
from dataclasses import dataclass

from lorewright.db.database import Database
from lorewright.jsontext import JsonObject, digest
from lorewright.llm import silence
from lorewright.llm.profile import Profile
from lorewright.llm.providers import PROVIDERS, Provider
from lorewright.llm.providers.tab import TabAnswer, TabProvider, tab_closed
from lorewright.queue import tab_calls

_POLL_SECONDS = 0.1
_WAIT_FOR_A_TAB = 4
"""Seconds that a profile's test waits, since tabs ask for calls only once they have heard of such a profile."""


def provider_for(
    profile: Profile, database: Database, workspace_id: int, job_seq: int | None = None, step: str = ""
) -> Provider:
    """The profile's provider. With `job_seq` and `step`, a tab's answer also serves the job's later attempts."""
    if profile.provider == "tab":
        return TabProvider(_TabExchange(database, workspace_id, job_seq, step))
    return PROVIDERS[profile.provider]


@dataclass(frozen=True)
class _TabExchange:
    database: Database
    workspace_id: int
    job_seq: int | None
    step: str

    async def __call__(self, request: JsonObject) -> TabAnswer:
        owner = secrets.token_hex(8)
        key = digest(self.job_seq or owner, self.step, request)
        posting = asyncio.ensure_future(asyncio.to_thread(self._post, key, request, owner))
        try:
            await asyncio.shield(posting)
            tab_due_at = time.monotonic() + (0 if self.job_seq else _WAIT_FOR_A_TAB)
            while True:
                answer, is_claimed = await asyncio.to_thread(self._look, key, needs_tab=time.monotonic() >= tab_due_at)
                if answer is not None:
                    return TabAnswer.model_validate(answer)
                if not is_claimed:  # the tabs are busy with other calls, so the model has not been asked yet
                    silence.restart(writing=False)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            await asyncio.wait([posting])  # a cancel must not withdraw the call before it has been posted
            await asyncio.to_thread(self._withdraw, key, owner)

    def _post(self, key: str, request: JsonObject, owner: str) -> None:
        with self.database.write(self.workspace_id) as tx:
            tab_calls.post(tx, key, self.job_seq, request, owner)

    def _look(self, key: str, *, needs_tab: bool) -> tuple[JsonObject | None, bool]:
        """The call's answer, and whether a tab is working on it."""
        with self.database.read(self.workspace_id) as tx:
            call = tab_calls.find(tx, key)
            if call is None or (call.answer is None and needs_tab and not tab_calls.is_tab_open(tx)):
                raise tab_closed()
            return call.answer, call.claimed_until > tx.now

    def _withdraw(self, key: str, owner: str) -> None:
        with self.database.write(self.workspace_id) as tx:
            tab_calls.withdraw(tx, key, owner)
