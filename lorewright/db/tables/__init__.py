"""The schema. Every row belongs to a workspace, directly or through the row that owns it."""

from lorewright.db.tables.base import Base, Json, Ranged
from lorewright.db.tables.connections import Connection, Spending
from lorewright.db.tables.context import LastContext, StoredEmbeddingChoice, Vector
from lorewright.db.tables.jobs import Call, Event, Job, Stage, State
from lorewright.db.tables.living import FactClock, FactRevision
from lorewright.db.tables.story import Action, Book, Chat, Entry, EntrySource, MessageSource, Revision, StoredMessage
from lorewright.db.tables.tallies import Tally
from lorewright.db.tables.workspaces import Document, StoredProfile, Token, Workspace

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
