"""Bringing stored chats up to this version's rules for story text, after the schema has been migrated."""

from sqlalchemy import select

from lorewright.chats import sync
from lorewright.db.database import Database
from lorewright.db.tables import Chat


def refresh_chats(database: Database) -> None:
    """Each chat has its own transaction, so an interrupted run goes on at the next start."""
    with database.reading() as session:
        outdated = session.execute(select(Chat.workspace_id, Chat.id).where(Chat.panel_labels.is_(None))).all()
    for workspace_id, chat_id in outdated:
        with database.write(workspace_id) as tx:
            if (chat := tx.session.get(Chat, chat_id)) and chat.panel_labels is None:
                sync.refresh(tx, chat)
