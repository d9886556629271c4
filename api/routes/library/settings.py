from api.gate import CurrentWorkspace
from api.wire import new_router
from lorewright.books import hiding
from lorewright.chats import chats
from lorewright.context.prompt.sources import note_settings_change
from lorewright.context.settings import Settings
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.library.chat_settings import workspace_settings
from lorewright.living.unread import kept_visible
from lorewright.workflows import cast_changes

router = new_router("settings")


@router.get("/settings")
def get_settings(workspace: CurrentWorkspace) -> Settings:
    with workspace.read() as tx:
        return workspace_settings(Settings, tx)


@router.patch("/settings")
def change_settings(workspace: CurrentWorkspace, patch: JsonObject) -> Settings:
    """Change the defaults for every chat with a JSON merge patch. Null resets a setting."""
    with workspace.write() as tx:
        with hiding.applying_rule_changes(tx, chats.every(tx), kept_visible):
            tx.workspace.settings = merge_patch(tx.workspace.settings, patch)
        note_settings_change(tx, patch)
        for chat in chats.every(tx) if "book_mode" in patch else ():
            cast_changes.apply_lock(tx, chat)
        return workspace_settings(Settings, tx)
