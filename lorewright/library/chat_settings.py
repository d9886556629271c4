"""A chat's effective settings: its own, over its profile's, over the workspace's."""

import json
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

from lorewright import jsontext
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.jsontext import JsonObject, merge_patch, object_at
from lorewright.library import profiles
from lorewright.library.settings import CommonSettings
from lorewright.llm.profile import Profile

S = TypeVar("S", bound=CommonSettings)


def settings_of(tx: Tx, chat: Chat, profile: Profile | None = None) -> CommonSettings:
    return settings_as(CommonSettings, tx, chat, profile)


def settings_as(model: type[S], tx: Tx, chat: Chat, profile: Profile | None = None) -> S:
    """The settings as `model`, which adds a feature's own sections to the common ones."""
    return _layered(model, tx, [tx.workspace.settings, profile.settings_layer() if profile else {}, chat.settings])


def settings_if_remembering(model: type[S], tx: Tx, chat: Chat) -> S:
    """The settings that the chat would have with `remember` on."""
    return _layered(model, tx, [tx.workspace.settings, chat.settings, {"remember": True}])


def workspace_settings(model: type[S], tx: Tx) -> S:
    """The settings of a chat that has none of its own."""
    return _layered(model, tx, [tx.workspace.settings])


def _layered(model: type[S], tx: Tx, layers: list[JsonObject]) -> S:
    context = _memory_context(tx, layers) if any(layer.get("remember") for layer in layers) else None
    return cast(S, _parsed(cast(Hashable, model), jsontext.dumps(layers), context))


def _memory_context(tx: Tx, layers: list[JsonObject]) -> int | None:
    """The smaller known context of the default profile and of living memory's own."""
    named = (object_at(layer, "living").get("profile") for layer in reversed(layers))
    names = {tx.workspace.default_profile, next((name for name in named if isinstance(name, str)), None)}
    models = filter(None, (profiles.measured(tx, name) for name in names))
    return min(filter(None, (model.profile.context_tokens for model in models)), default=None)


@lru_cache(maxsize=512)
def _parsed(model: Any, layers: str, memory_context: int | None) -> Any:
    """Parsed settings are cached, because every step of every job reads them and none changes them."""
    return model.layered(*json.loads(layers), memory_context=memory_context)


def patch_settings(tx: Tx, chat: Chat, patch: JsonObject, model: type[CommonSettings] = CommonSettings) -> None:
    """Apply a JSON merge patch to the chat's own settings. Raises `Invalid` if `model` rejects the result."""
    chat.settings = merge_patch(chat.settings, patch)
    settings_as(model, tx, chat)
