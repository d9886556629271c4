"""Keeping a chat's shared entries free of its secrets."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import update

from lorewright.books import entries
from lorewright.books.entries import EntryWriter
from lorewright.books.entry_fields import EntryKind, content_hash, content_of
from lorewright.books.privacy.known_secrets import KnownSecrets, secrets_of
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, Secret
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.books.trackers import redaction
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Chat, Entry, EntrySource
from lorewright.library.chat_settings import settings_as
from lorewright.living import loading
from lorewright.living.audience import Audience
from lorewright.living.secrets import as_secrets, secret_facts
from lorewright.living.settings import LivingSettings
from lorewright.text.cutting import sentences

_RETELLINGS = (EntryKind.MEMORY, EntryKind.SUMMARY, EntryKind.CLIP)


def known_secrets(tx: Tx, chat: Chat) -> KnownSecrets:
    """Return every secret that an entry for several speakers must leave out. All jobs and workflows ask here."""
    return secrets_of(tx, chat, _living_secrets(tx, chat))


def _living_secrets(tx: Tx, chat: Chat, among: Collection[str] | None = None) -> list[Secret]:
    tx.session.flush()
    settings = settings_as(LivingSettings, tx, chat)
    known = loading.memory_of(tx, chat, settings)
    if not (facts := secret_facts(known, among)):
        return []
    stores = loading.stores_of(tx, chat, settings)
    members = (Audience.of(member.key, stores, settings, known, chat.user_name or "") for member in stores.members)
    narrators = [each for each in members if each.narrates]
    return [
        replace(
            secret, known_to=secret.known_to | {each.name or "" for each in narrators if not each.is_kept_from(fact)}
        )
        for fact, secret in zip(facts, as_secrets(known, facts), strict=True)
    ]


def redact_trackers(tx: Tx, chat: Chat, *, new_facts: Collection[str] | None = None) -> None:
    """Call this when a secret is found, or when a tracker goes back to an earlier text."""
    if trackers := redaction.trackers_of(tx, chat):
        redaction.redact(tx, trackers, secrets_of(tx, chat, _living_secrets(tx, chat, new_facts)))


def redact_retellings(
    tx: Tx, chat: Chat, only: Sequence[Entry] | None = None, *, new_facts: Collection[str] | None = None
) -> None:
    """Take the sentences that restate a secret of living memory out of model-written memories, summaries and clips.

    Only a close restatement counts, because these texts stand in for hidden messages. What was made from one of them
    does not turn stale, since it is redacted in the same way. With `new_facts`, only the secrets with those ids are
    looked for, since the others have been taken out already.
    """
    retellings = [each for each in (entries.made_from(tx, chat) if only is None else only) if each.kind in _RETELLINGS]
    if not (retellings and (secrets := _living_secrets(tx, chat, new_facts))):
        return
    known = KnownSecrets(secrets, speakers_of(tx, chat))
    for entry in retellings:
        if entry.locked or entry.book.read_only or entry.deleted:
            continue
        finder, old = known.kept_from_readers(entry.book.name, entry.data), content_of(entry.data)
        if finder.restated_in(old) and not _has_the_users_words(tx, entry):
            new = "".join(part for part in sentences(old) if not finder.restated_in(part)).strip()
            data = entry.data | {"content": new or NOTHING_PUBLIC}
            if new != old:
                read_it = update(EntrySource).filter_by(source_id=entry.id, hash=entry.hash)
                tx.session.execute(read_it.values(hash=content_hash(data)))
                EntryWriter(tx).change(entry, data, action=Action.REDACTED)


def _has_the_users_words(tx: Tx, entry: Entry) -> bool:
    written = (Action.CREATED, Action.EDITED, Action.RESTORED)
    return any(each.job_id is None and each.action in written for each in entries.revisions(tx, entry))
