"""A chat's effective settings: its own, over its profile's, over the workspace's."""

import json
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

from lorewright import jsontext
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.library.settings import CommonSettings
from lorewright.llm.profile import Profile

S = TypeVar("S", bound=CommonSettings)


def settings_of(tx: Tx, chat: Chat, profile: Profile | None = None) -> CommonSettings:
    return settings_as(CommonSettings, tx, chat, profile)


def settings_as(model: type[S], tx: Tx, chat: Chat, profile: Profile | None = None) -> S:
    """The settings as `model`, which adds a feature's own sections to the common ones."""
    layers = [tx.workspace.settings, profile.settings_layer() if profile else {}, chat.settings]
    return cast(S, _parsed(cast(Hashable, model), jsontext.dumps(layers)))


@lru_cache(maxsize=512)
def _parsed(model: Any, layers: str) -> Any:
    """Parsed settings are cached, because every step of every job reads them and none changes them."""
    return model.layered(*json.loads(layers))


def patch_settings(tx: Tx, chat: Chat, patch: JsonObject, model: type[CommonSettings] = CommonSettings) -> None:
    """Apply a JSON merge patch to the chat's own settings. Raises `Invalid` if `model` rejects the result."""
    chat.settings = merge_patch(chat.settings, patch)
    settings_as(model, tx, chat)
