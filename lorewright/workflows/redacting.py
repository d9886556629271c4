"""Keeping a chat's shared entries free of its secrets."""

from lorewright.books.privacy.known_secrets import KnownSecrets, secrets_of
from lorewright.books.trackers import redaction
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.secrets import as_secrets, secret_facts
from lorewright.living.settings import LivingSettings


def known_secrets(tx: Tx, chat: Chat) -> KnownSecrets:
    """Return every secret that an entry for several speakers must leave out. All jobs and workflows ask here."""
    tx.session.flush()
    known = loading.memory_of(tx, chat, settings_as(LivingSettings, tx, chat))
    return secrets_of(tx, chat, as_secrets(known, secret_facts(known)))


def redact_trackers(tx: Tx, chat: Chat) -> None:
    """Call this when a secret is found, or when a tracker goes back to an earlier text."""
    if trackers := redaction.trackers_of(tx, chat):
        redaction.redact(tx, trackers, known_secrets(tx, chat))
