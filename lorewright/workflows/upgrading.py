"""Bringing stored chats up to this version's rules, after the schema has been migrated."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import delete, insert, select, update

from lorewright.chats import sync
from lorewright.db.database import Database, Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.library.chat_settings import settings_as, settings_of
from lorewright.living import loading, stories
from lorewright.living.settings import LivingSettings
from lorewright.living.stores import GROUP
from lorewright.living.stories import Players
from lorewright.workflows.story_changes import players_of


def refresh_chats(database: Database) -> None:
    """Each chat has its own transaction, so an interrupted run goes on at the next start."""
    with database.reading() as session:
        outdated = session.execute(select(Chat.workspace_id, Chat.id).where(Chat.panel_labels.is_(None))).all()
    for workspace_id, chat_id in outdated:
        with database.write(workspace_id) as tx:
            if (chat := tx.session.get(Chat, chat_id)) and chat.panel_labels is None:
                sync.refresh(tx, chat)
    with database.reading() as session:
        unlinked = session.scalars(select(Chat.workspace_id).where(Chat.players.is_(None)).distinct()).all()
    for workspace_id in unlinked:
        with database.write(workspace_id) as tx:
            _link_into_stories(
                tx,
                tx.all(
                    select(Chat).filter_by(workspace_id=workspace_id).where(Chat.players.is_(None)).order_by(Chat.id)
                ),
            )


def _link_into_stories(tx: Tx, old_chats: list[Chat]) -> None:
    """All chats of a card used to share their facts. Each keeps those of the earlier chats of its own persona."""
    players = {chat.id: players_of(tx, chat) for chat in old_chats}
    stores = {chat: loading.stores_of(tx, chat, settings_of(tx, chat)) for chat in old_chats}
    keys = {chat.id: each.keys for chat, each in stores.items()}
    _hand_groups_facts_to_chats(tx, {chat.id: each.shared for chat, each in stores.items() if each.is_group})
    families = defaultdict(list)
    for chat in old_chats:
        families[chat.family or chat.key].append(chat)
    # Of a family of branches, other chats saw only the one that last added to memory.
    seen = {max(family, key=lambda chat: (chat.remembered_at, -chat.id)): family[0] for family in families.values()}
    lines: dict[int, set[int]] = {}
    for chat in old_chats:
        own, root = players[chat.id], families[chat.family or chat.key][0]
        if own.persona is None:  # it was left at its greeting, and belongs to the story before it
            personas = [each.persona for id_, each in players.items() if id_ < chat.id and own.has_cast_of(each)]
            players[chat.id] = own.model_copy(update={"persona": personas[-1] if personas else None})
        ours = players[chat.id]
        earlier = [
            other
            for other, began_with in seen.items()
            if began_with.id < chat.id
            and began_with is not root
            and keys[other.id] & keys[chat.id]
            and _same_persona(ours, players[other.id])
        ]
        if chat.continues_id is None and chat is not root:
            chat.continues_id = root.continues_id
        elif chat.continues_id is None and settings_as(LivingSettings, tx, chat).living.from_other_chats:
            same_cast = (other for other in earlier if other.id < chat.id and ours.has_cast_of(players[other.id]))
            latest = max(
                (other for other in same_cast if not _leads_to(tx, other, chat)),
                key=lambda other: other.id,
                default=None,
            )
            chat.continues_id = latest.id if latest else None
        before = lines.get(chat.continues_id or 0, set())
        chat.also_continues = [other.key for other in earlier if other.id not in before]
        lines[chat.id] = {chat.id, *before, *(other.id for other in earlier)}
        chat.players, chat.continues_chosen = own.model_dump(), own.persona is not None


def _same_persona(ours: Players, theirs: Players) -> bool:
    return (ours.persona or "").casefold() == (theirs.persona or "").casefold()


def _leads_to(tx: Tx, chat: Chat, first: Chat) -> bool:
    return first.id in stories.earlier_ids(tx, chat)


def _hand_groups_facts_to_chats(tx: Tx, groups: Mapping[int, str]) -> None:
    """What was typed for a group used to go by its name, which another group may have too."""
    table, connection = FactRevision.__table__, tx.session.connection()
    typed = (FactRevision.workspace_id == tx.workspace.id) & FactRevision.chat_id.is_(None)
    for chat_id, key in groups.items():
        connection.execute(update(FactRevision).filter_by(chat_id=chat_id, owner=GROUP).values(owner=key))
        for row in (
            connection.execute(select(table).where(typed, FactRevision.owner == key).order_by(FactRevision.id))
            .mappings()
            .all()
        ):
            copy = {name: value for name, value in row.items() if name != "id"}
            connection.execute(insert(FactRevision), copy | {"chat_id": chat_id, "moment": -1, "rank": 0})
    connection.execute(delete(FactRevision).where(typed, FactRevision.owner.in_(set(groups.values()))))
