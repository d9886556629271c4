from api.gate import CurrentWorkspace
from api.wire import new_router
from lorewright.books import hiding
from lorewright.chats import chats
from lorewright.context.settings import Settings
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.library.chat_settings import workspace_settings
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
        with hiding.applying_rule_changes(tx, chats.every(tx)):
            tx.workspace.settings = merge_patch(tx.workspace.settings, patch)
        for chat in chats.every(tx) if "book_mode" in patch else ():
            cast_changes.apply_lock(tx, chat)
        return workspace_settings(Settings, tx)
