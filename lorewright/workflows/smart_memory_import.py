"""Importing Smart Memory's stored data. Each record has a stable id, so importing it again adds nothing."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, func, select

from lorewright.chats import chats, latest
from lorewright.chats.messages import Message
from lorewright.chats.scene_breaks import sent_at
from lorewright.chats.sources import MessageHashes, Support
from lorewright.context.settings import Settings
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.errors import Invalid, Problem
from lorewright.formats import smart_memory
from lorewright.formats.smart_memory import SmartMemoryState, StoredItem
from lorewright.formats.smart_memory_settings import ImportedSetting
from lorewright.jsontext import JsonObject, digest, merge_patch, object_at
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_of
from lorewright.living import fact_counter, loading, stories
from lorewright.living.facts import CLEARED, IMPORTER, Revision, Verb, VersionBasis
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.entities import ENTITIES
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.repair import REPAIR
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.writer import FactWriter


@dataclass
class ImportFilter:
    """Selects the records that are new or changed. A record edited here since an earlier import is left alone."""

    histories: dict[str, list[Revision]]
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, tx: Tx, condition: ColumnElement[bool]) -> "ImportFilter":
        histories = defaultdict(list)
        for revision in loading.revisions(tx, (FactRevision.workspace_id == tx.workspace.id) & condition):
            histories[revision.fact].append(revision)
        return cls(histories)

    def to_import(self, owned: Iterable[tuple[StoredItem, str]]) -> Iterable[tuple[StoredItem, str, str, JsonObject]]:
        """Yield each record to import, with its owner, id and content. If two records share an id, the later wins."""
        for id_, (record, owner) in {_id_of(record, owner): (record, owner) for record, owner in owned}.items():
            content = record.content
            links = {
                link: [_id_for_key(record.tier, owner, key) for key in getattr(content, link)]
                for link in ("replaces", "contradicts")
            }
            patch = content.model_copy(update=links).model_dump(mode="json", exclude_unset=True)
            mark = digest(patch, record.withdrawn)
            history = self.histories.get(id_, [])
            newest = max(history, key=lambda revision: revision.order, default=None)
            if newest and newest.job_id == IMPORTER and CLEARED in newest.patch:
                history = []
            if any(object_at(revision.patch, "extra").get("imported") == mark for revision in history):
                continue
            if any(revision.job_id != IMPORTER for revision in history):
                self.counts["kept"] += 1
            else:
                self.counts["updated" if history else "added"] += 1
                yield record, owner, id_, patch | {"extra": {"imported": mark}}


def _id_of(record: StoredItem, owner: str) -> str:
    if record.tier.one_per_name:
        return record.tier.id_for(owner, record.content)
    return _id_for_key(record.tier, owner, record.key)


def _id_for_key(tier: Tier, owner: str, key: str) -> str:
    """Derive a fact id from a record's key. A pinned thread, stored with both chat and character, gets one id."""
    return digest(IMPORTER, tier.name, owner if tier is LONG_TERM else "", key)


def import_store(tx: Tx, key: str, state: SmartMemoryState) -> Counter[str]:
    """Import a character's records. They belong to no chat, so they apply in all of that character's chats."""
    import_filter = ImportFilter.of(tx, FactRevision.owner == key)
    to_import = list(import_filter.to_import((record, key) for record in state.records))
    changed = fact_counter.tick(tx) if to_import else 0
    for record, _, id_, patch in to_import:
        for verb, content_patch in [(Verb.TELL, patch), (Verb.DELETE, {})][: 1 + record.withdrawn]:
            row = FactRevision(
                fact=id_, tier=record.tier.name, owner=key, job_id=IMPORTER, verb=verb, patch=content_patch, read={}
            )
            row.workspace_id, row.support, row.last_source_id = tx.workspace.id, Support.WHOLE, -1
            row.rank, row.changed, row.created_at = changed, changed, record.written_at or tx.now
            tx.session.add(row)
    return import_filter.counts


def import_for_new_chat(tx: Tx, chat: Chat) -> None:
    """Import a new chat's records, unless its header is a copy of its parent's.

    A branch has already inherited its share, and the copy also holds records from after the fork.
    """
    parent = tx.session.get(Chat, chat.parent_id) if chat.parent_id else None
    stored = smart_memory.stored_in(chat.header)
    if stored and not (parent and stored == smart_memory.stored_in(parent.header)):
        import_chat(tx, chat)


def count_imported(tx: Tx, chat: Chat) -> int:
    taken = select(func.count(FactRevision.fact.distinct())).filter_by(chat_id=chat.id, job_id=IMPORTER)
    return tx.one(taken) or 0


def import_chat(tx: Tx, chat: Chat) -> tuple[SmartMemoryState, Counter[str]]:
    if not (stored := smart_memory.stored_in(chat.header)):
        raise Invalid("nothing_to_import", f"The chat {chat.name!r} holds no state of Smart Memory's.")
    chat_import = _ChatImport(tx, chat, smart_memory.read_chat_state(chat.name, stored))
    return chat_import.state, chat_import.run()


@dataclass
class _ChatImport:
    tx: Tx
    chat: Chat
    state: SmartMemoryState

    def run(self) -> Counter[str]:
        tx, chat = self.tx, self.chat
        stores, writer = loading.stores_of(tx, chat, settings_of(tx, chat)), FactWriter(tx, chat, IMPORTER)
        seen = loading.seen_by(chat.id, stories.earlier_ids(tx, chat), stores.keys)
        import_filter = ImportFilter.of(tx, seen & ((FactRevision.chat_id == chat.id) | (FactRevision.owner != "")))
        here = [each for history in import_filter.histories.values() for each in history if each.chat_id == chat.id]
        is_new = not (here or stories.has_been_read(tx, chat))
        records = [record for record in self.state.records if self._fits(record)]
        owned = [(each, stores.shared if each.pinned or each.tier is ENTITIES else "") for each in records]
        placed = [(self._read(to_import[0]), *to_import) for to_import in import_filter.to_import(owned)]
        for read, record, owner, id_, patch in sorted(placed, key=lambda each: max(each[0], default=0)):
            if record.tier is SUMMARY and read:
                read = self._write_summary(writer, id_, patch, read)
            else:
                writer.write(Verb.TELL, record.tier, owner, id_, patch, read)
            if record.withdrawn:
                writer.write(Verb.DELETE, record.tier, owner, id_, {}, read)
        if is_new and self._messages:
            writer.note_reading({self._messages[-1].id: None}, ())  # automatic extraction goes on from here
            self._resume_read_only()
        return import_filter.counts

    @cached_property
    def _messages(self) -> list[Message]:
        return chats.messages(self.tx, self.chat)

    @cached_property
    def _sent(self) -> list[float]:
        """The messages' send times, made non-decreasing in case a clock was set back."""
        return list(accumulate(((at.timestamp() if (at := sent_at(m)) else 0) for m in self._messages), max))

    def _fits(self, record: StoredItem) -> bool:
        if record.tier is SUMMARY and any(span.end >= len(self._messages) for span in record.sources):
            self.state.warn("item_skipped", "the summary is skipped. It tells of messages beyond the chat's end.")
            return False
        return True

    def _read(self, record: StoredItem) -> MessageHashes:
        """Return a record's sources. If it has none, the newest message at the time marks its place for branches."""
        if record.tier is REPAIR and (reply := latest.last_reply(self.tx, self.chat)):
            return {reply.id: reply.hash}
        named = {m.id: m.hash for span in record.sources for m in self._messages[span.start : span.end + 1]}
        if named or not self._messages:
            return named
        before = bisect_right(self._sent, record.written_at) if record.written_at else 0
        return {self._messages[before - 1].id: None}

    def _write_summary(self, writer: FactWriter, id_: str, patch: JsonObject, read: MessageHashes) -> MessageHashes:
        """Write the summary twice, so that an edit marks it stale without removing it. Returns the second's place."""
        link, through, place = patch["extra"]["imported"], list(read)[-1], {max(read): None}
        writer.write(Verb.TELL, SUMMARY, "", id_, patch, read, VersionBasis(f"{link}-read", None, through))
        writer.write(Verb.TELL, SUMMARY, "", id_, patch, place, VersionBasis(link, f"{link}-read", through))
        return place

    def _resume_read_only(self) -> None:
        if self.state.read_only and self.chat.read_only_from is None:
            start = self.state.read_only_from
            played = [] if start is None else self._messages[start:]
            self.chat.read_only_from = min((message.id for message in played), default=self.chat.next_message_id)


def import_settings(tx: Tx, choices: Iterable[ImportedSetting]) -> tuple[int, list[Problem]]:
    """Import settings, keeping any that is already set here. Returns the count and warnings for invalid ones."""
    taken, warnings = 0, []
    for choice in choices:
        *parents, name = choice.ours.split(".")
        patch: Any = reduce(lambda inner, key: {key: inner}, reversed(parents), {name: choice.value})
        if name not in object_at(tx.workspace.settings, *parents):
            try:
                Settings.layered(tx.workspace.settings, patch)
            except Invalid as error:
                message = f"Smart Memory's setting {choice.theirs} is skipped. {error.problem.message}"
                warnings.append(Problem(code="item_skipped", message=message))
            else:
                tx.workspace.settings = merge_patch(tx.workspace.settings, patch)
                taken += 1
    return taken, warnings
