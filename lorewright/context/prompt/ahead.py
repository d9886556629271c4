"""Getting ready for the next turn while the user reads and types.

After any change, thousands of facts take longer to put in order than a turn should wait. They are saved by workers,
which may be other processes, so a chat that is being played is watched.
"""

import threading
import time
from dataclasses import dataclass

from lorewright.chats import chats
from lorewright.context.indexer import in_background
from lorewright.context.prompt.audience import Audience
from lorewright.context.prompt.candidates import candidates_for
from lorewright.context.view import SearchableChat
from lorewright.living import fact_counter

_MANY_FACTS = 1000
_LOOK_EVERY = 0.25
_PLAYED_FOR = 15 * 60


@dataclass
class _Play:
    speaker: str | None
    until: float


_played: dict[str, _Play] = {}
_playing = threading.Lock()


def expect_another_turn(view: SearchableChat, speaker: str | None) -> None:
    if len(view.known.replayed) < _MANY_FACTS:
        return
    config, database, workspace_id, key = view.config, view.database, view.tx.workspace.id, view.chat.key

    def watch() -> None:
        seen = None
        try:
            while (play := _played[key]).until > time.monotonic():
                time.sleep(_LOOK_EVERY)
                with database.read(workspace_id) as tx:
                    now = fact_counter.find(tx)
                    if now and now.ticks != seen and (chat := chats.with_key(tx, key)):
                        seen = now.ticks
                        _prepare(SearchableChat(config, database, tx, chat), play.speaker)
        finally:
            with _playing:
                del _played[key]

    with _playing:
        watched, _played[key] = key in _played, _Play(speaker, time.monotonic() + _PLAYED_FOR)
    if not watched:
        in_background(watch)


def _prepare(view: SearchableChat, speaker: str | None) -> None:
    candidates_for(view.known, Audience.of(speaker, view.stores, view.settings), view.chat.user_name or "")
