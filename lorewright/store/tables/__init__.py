"""The schema. Every row belongs to a workspace, directly or through the row that owns it."""

from lorewright.store.tables.base import Base, Json, Ranged
from lorewright.store.tables.connections import Connection, Spending
from lorewright.store.tables.jobs import Call, Event, Job, Stage, State
from lorewright.store.tables.living import FactClock, FactRevision
from lorewright.store.tables.recall import LastContext, StoredEmbeddingChoice, Vector
from lorewright.store.tables.story import Action, Book, Chat, Entry, EntrySource, MessageSource, Revision, StoredMessage
from lorewright.store.tables.tallies import Tally
from lorewright.store.tables.workspaces import Document, StoredProfile, Token, Workspace

__all__ = [
    "Action",
    "Base",
    "Book",
    "Call",
    "Chat",
    "Connection",
    "Document",
    "Entry",
    "EntrySource",
    "Event",
    "FactClock",
    "FactRevision",
    "Job",
    "Json",
    "LastContext",
    "MessageSource",
    "Ranged",
    "Revision",
    "Spending",
    "Stage",
    "State",
    "StoredEmbeddingChoice",
    "StoredMessage",
    "StoredProfile",
    "Tally",
    "Token",
    "Vector",
    "Workspace",
]
