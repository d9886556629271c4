"""The schema. Every row belongs to a workspace, directly or through the row that owns it."""

from lorewright.db.tables.base import Base, Json, Ranged
from lorewright.db.tables.connections import Connection, Spending
from lorewright.db.tables.context import LastContext, PromptHead, StoredEmbeddingChoice, Vector
from lorewright.db.tables.jobs import Call, Event, Job, JobState, Stage, TabCall
from lorewright.db.tables.living import FactRevision, Sourced, StoredReading, TextVersion
from lorewright.db.tables.story import (
    Action,
    Book,
    Chat,
    Entry,
    EntryRevision,
    EntrySource,
    MessageSource,
    MessageText,
    StoredMessage,
)
from lorewright.db.tables.tallies import Tally
from lorewright.db.tables.workspaces import Document, StoredProfile, Token, UploadPart, Workspace

KEY_COLUMNS = (StoredProfile.secrets, StoredEmbeddingChoice.api_key)
"""Every column that holds a provider's key."""

__all__ = [
    "KEY_COLUMNS",
    "Action",
    "Base",
    "Book",
    "Call",
    "Chat",
    "Connection",
    "Document",
    "Entry",
    "EntryRevision",
    "EntrySource",
    "Event",
    "FactRevision",
    "Job",
    "JobState",
    "Json",
    "LastContext",
    "MessageSource",
    "MessageText",
    "PromptHead",
    "Ranged",
    "Sourced",
    "Spending",
    "Stage",
    "StoredEmbeddingChoice",
    "StoredMessage",
    "StoredProfile",
    "StoredReading",
    "TabCall",
    "Tally",
    "TextVersion",
    "Token",
    "UploadPart",
    "Vector",
    "Workspace",
]
