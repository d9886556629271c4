"""A workspace's settings, as the files that Memory Books and SillyTavern import."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from lorewright.db.database import Tx
from lorewright.errors import Problem
from lorewright.formats import (
    memory_books_context,
    memory_books_profiles,
    memory_books_prompts,
    memory_books_side_prompts,
    regex_script_file,
)
from lorewright.formats.items import Item, ItemType
from lorewright.library.settings import CommonSettings
from lorewright.workflows.item_collections import COLLECTIONS

ExportType = Literal[
    "side-prompts", "context-settings", "summary-prompts", "consolidation-prompts", "profiles", "regex-scripts"
]


@dataclass(frozen=True)
class Export:
    file_name: str
    items: list[Item]
    document: Any

    @property
    def warnings(self) -> list[Problem]:
        return [warning for item in self.items for warning in item.warnings]


def export(tx: Tx, what: ExportType) -> Export:
    match what:
        case "side-prompts":
            items = _items(tx, ItemType.SIDE_PROMPT) + _items(tx, ItemType.SIDE_PROMPT_SET)
            return Export("stmb-side-prompts.json", items, memory_books_side_prompts.write(items))
        case "context-settings":
            items = _items(tx, ItemType.CONTEXT_SETTING)
            return Export("stmb-context-settings.json", items, memory_books_context.write(items))
        case "summary-prompts":
            items = _items(tx, ItemType.MEMORY_PROMPT)
            return Export("stmb-summary-prompts.json", items, memory_books_prompts.SUMMARY.write(items))
        case "consolidation-prompts":
            items = _items(tx, ItemType.CONSOLIDATION_PROMPT)
            chosen = CommonSettings.layered(tx.workspace.settings).consolidation.prompt
            default = chosen if any(item.key == chosen for item in items) else "default"
            return Export("stmb-arc-prompts.json", items, memory_books_prompts.CONSOLIDATION.write(items, default))
        case "profiles":
            items = _items(tx, ItemType.PROFILE)
            return Export(f"stmemorybooks-profiles-{date.today()}.json", items, memory_books_profiles.write(items))
        case "regex-scripts":
            items = _items(tx, ItemType.REGEX_SCRIPT)
            return Export("regex-scripts.json", items, regex_script_file.write(items))


def _items(tx: Tx, item_type: ItemType) -> list[Item]:
    """Dump the items of one type. A dump omits a profile's secrets, so no file writer ever sees one."""
    return [Item(item_type, key, item.model_dump()) for key, item in COLLECTIONS[item_type].all(tx).items()]
