"""Where each type of item is kept, so that import and export can treat them all alike."""

from typing import Any, Protocol

from lorewright.books.context_settings import CONTEXT_SETTINGS
from lorewright.books.trackers import side_prompt_library
from lorewright.db.database import Tx
from lorewright.formats.items import ItemType
from lorewright.library import profiles, prompt_library
from lorewright.library.regex_scripts import REGEX_SCRIPTS
from lorewright.living.folds.presets import FOLD_PRESETS
from lorewright.llm.profile import Profile


class ItemCollection(Protocol):
    @property
    def model(self) -> Any: ...
    def all(self, tx: Tx) -> dict[str, Any]: ...
    def put(self, tx: Tx, key: str, item: Any) -> None: ...


class _Profiles:
    model = Profile

    def all(self, tx: Tx) -> dict[str, Profile]:
        return {name: profiles.get(tx, name) for name in profiles.names(tx)}

    def put(self, tx: Tx, key: str, item: Profile) -> None:
        profiles.put(tx, key, item)


COLLECTIONS: dict[ItemType, ItemCollection] = {
    ItemType.CONTEXT_SETTING: CONTEXT_SETTINGS,
    ItemType.MEMORY_PROMPT: prompt_library.MEMORY,
    ItemType.CONSOLIDATION_PROMPT: prompt_library.CONSOLIDATION,
    ItemType.PROFILE: _Profiles(),
    ItemType.SIDE_PROMPT: side_prompt_library.SIDE_PROMPTS,
    ItemType.SIDE_PROMPT_SET: side_prompt_library.SETS,
    ItemType.REGEX_SCRIPT: REGEX_SCRIPTS,
    ItemType.FOLD_PRESET: FOLD_PRESETS,
}
