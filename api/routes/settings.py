from api.gate import Workspace
from api.wire import new_router
from lorewright.jsontext import JsonObject, merge_patch
from lorewright.store import casting, chats, hiding
from lorewright.story.settings import Settings

router = new_router("settings")


@router.get("/settings")
def get_settings(workspace: Workspace) -> Settings:
    with workspace.read() as tx:
        return Settings.layered(tx.workspace.settings)


@router.patch("/settings")
def change_settings(workspace: Workspace, patch: JsonObject) -> Settings:
    """Defaults for every chat, as a JSON merge patch: null puts a setting back."""
    with workspace.write() as tx:
        with hiding.following_settings(tx, chats.every(tx)):
            tx.workspace.settings = merge_patch(tx.workspace.settings, patch)
        for chat in chats.every(tx) if "book_mode" in patch else ():
            casting.follow_lock(tx, chat)
        return Settings.layered(tx.workspace.settings)
