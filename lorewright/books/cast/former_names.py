"""The names and avatar files that a chat's people had before they were renamed.

A job that read the chat before a rename still uses the old ones when it saves. Following them keeps its reply usable.
"""

from collections.abc import Mapping

from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import patch_settings, settings_of
from lorewright.text.strings import as_name


def note(tx: Tx, chat: Chat, names: tuple[str, str], avatars: tuple[str | None, str | None] = (None, None)) -> None:
    """Record one person's rename. Each pair holds the old value and the new one."""
    cast = settings_of(tx, chat).cast
    patch = {
        "former_names": _patch(cast.former_names, *map(as_name, names)),
        "former_avatars": _patch(cast.former_avatars, *avatars),
    }
    patch_settings(tx, chat, {"cast": patch})


def _patch(earlier: Mapping[str, str], old: str | None, new: str | None) -> dict[str, str | None]:
    if not (old and new) or old == new:
        return {}
    return {former: new for former, later in earlier.items() if later == old} | {old: new, new: None}
