"""Erasing the traces that erased facts left in the chats that knew them.

Facts travel along the chats of a story. There they are quoted in contexts and prompts, repeated by replies,
embedded, confirmed, merged and written into a canon. Text that a remaining fact also holds is left alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import delete, select

from lorewright.batches import batches
from lorewright.cache import CHAT_CACHE
from lorewright.chats import chats
from lorewright.config import Config
from lorewright.context import embeddings
from lorewright.context.embeddings import vectors
from lorewright.db.database import Tx
from lorewright.db.tables import Call, Chat, Event, FactRevision, Job, JobState, Stage, StoredReading
from lorewright.jsontext import merge_patch, object_at
from lorewright.library.chat_settings import settings_of
from lorewright.living import fact_counter, loading, stories
from lorewright.living.content import Content
from lorewright.living.editing import forgetting
from lorewright.living.facts import IMPORTER, Revision, Verb, VersionBasis
from lorewright.living.tiers.canon import CANON
from lorewright.queue import leases, lifecycle, lookahead
from lorewright.text.cutting import passages
from lorewright.text.phrases import Phrases
from lorewright.text.terms import terms

_ERASED = "[erased]"
_KINDS_THAT_READ_NO_FACTS = (
    *("memory", "catchup", "side_prompt", "side_prompt_set", "consolidation", "regeneration", "regeneration_batch"),
    *("compaction", "topical_clip", "inline_summary", "model_test", "index", "memory_repair", "remember"),
)
"""Their history is left whole. Every other kind's is cleaned, so that a new kind cannot be forgotten."""
_JOBS_AT_ONCE = 100
_SHORTEST_STATEMENT = 20
"""A shorter phrase, such as a name or a mood, may be in a reply for reasons of its own."""


def erase_traces(tx: Tx, config: Config, erased: Sequence[Revision], knew_them: Set[int]) -> None:
    """Call this after deleting the revisions `erased`. `knew_them` names chats that may not follow from those."""
    if erased:
        tx.session.flush()
        _Erasure(tx, list(erased), knew_them).run(config)


@dataclass
class _Erasure:
    tx: Tx
    erased: list[Revision]
    knew_them: Set[int]
    affected: dict[int, Chat] = field(default_factory=dict)
    remaining: dict[int, Revision] = field(default_factory=dict)
    leaked: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By job id, the words that its replies can only have taken from erased facts."""
    _vocabularies: dict[int, set[str]] = field(default_factory=dict)

    def run(self, config: Config) -> None:
        self._find_affected()
        self._erase_dependants()
        # A reply may have turned erased words into a new fact, which has then left traces of its own.
        while True:
            self._clean_jobs()
            if not self._erase(revision for revision in self.remaining.values() if self._repeats_a_leak(revision)):
                break
            self._erase_dependants()
        self._erase_vectors(config)
        for chat in self.affected.values():
            forgetting.erase_last_context(self.tx, chat)
            CHAT_CACHE.drop(chat.key)
        fact_counter.tick(self.tx, erasing=True)

    def _find_affected(self) -> None:
        tx, owners = self.tx, {revision.owner for revision in self.erased} - {""}
        for_cards = {revision.owner for revision in self.erased if revision.chat_id is None}
        involved = {*self.knew_them, *(revision.chat_id for revision in self.erased if revision.chat_id)}
        lines = stories.Lines(tx)
        involved |= lines.after(involved)
        for chat in chats.every(tx):
            if chat.id in involved or (
                for_cards and for_cards & loading.stores_of(tx, chat, settings_of(tx, chat)).keys
            ):
                self.affected[chat.id] = chat
        seen = {*self.affected, *(earlier for id_ in self.affected for earlier in lines.before(id_))}
        of_cards = FactRevision.chat_id.is_(None) & FactRevision.owner.in_(owners)
        near = (FactRevision.workspace_id == tx.workspace.id) & (of_cards | FactRevision.chat_id.in_(seen))
        self.remaining = {revision.id: revision for revision in loading.revisions(tx, near)}

    def _erase_dependants(self) -> None:
        """Erase what was built on facts that no longer exist: confirmations, merges, canons and corrections."""
        while self._erase(self._dependants()):
            pass

    def _dependants(self) -> Iterator[Revision]:
        tells = [revision for revision in self.remaining.values() if revision.verb is Verb.TELL]
        stored = [revision for revision in self.erased if revision.owner and revision.verb is Verb.TELL]
        lost = {revision.fact for revision in stored} - {revision.fact for revision in tells}
        lost_versions = {_link(r) for r in stored} - {_link(r) for r in tells} - {None}
        words: defaultdict[str, set[str]] = defaultdict(set)
        for revision in stored:
            if revision.fact in lost:
                words[revision.fact] |= _words(*_texts(revision))
        confirmed = {r.fact for r in self.remaining.values() if r.verb is Verb.CONFIRM}
        canons = sorted((r for r in (*stored, *tells) if r.tier is CANON), key=lambda r: r.order)
        for revision in self.remaining.values():
            version, chat_id = revision.version or VersionBasis(""), revision.chat_id
            if revision.verb is Verb.CONFIRM:  # it repeats the fact's wording, and stays if its own chat says as much
                depends = revision.fact in lost and chat_id is not None
                depends = depends and bool(words[revision.fact] & _words(*_texts(revision)) - self._vocabulary(chat_id))
            elif revision.verb is Verb.TELL:
                parts = {*revision.patch.get("merges", ()), *version.sources}
                is_derived = not lost.isdisjoint(parts) or version.base in lost_versions
                depends = is_derived and revision.job_id not in (None, IMPORTER)
            elif revision.tier is CANON:
                amended = [r for r in canons if r.fact == revision.fact and r.order < revision.order]
                depends = bool(amended) and _link(amended[-1]) in lost_versions and not _is_kept(revision, tells)
            else:
                depends = revision.fact in lost and revision.fact not in confirmed
            if depends:
                yield revision

    def _repeats_a_leak(self, revision: Revision) -> bool:
        leaked = self.leaked.get(revision.job_id or "")
        return bool(leaked and leaked & _words(*_texts(revision)))

    def _erase(self, revisions: Iterable[Revision]) -> bool:
        """Erase more revisions. The messages that their jobs read count as unread for those tiers."""
        doomed, tx = list(revisions), self.tx
        unread = defaultdict(set)
        for revision in doomed:
            del self.remaining[revision.id]
            unread[revision.job_id].add(revision.tier.name)
        for ids in batches(revision.id for revision in doomed):
            tx.session.execute(delete(FactRevision).where(FactRevision.id.in_(ids)))
        readings = select(StoredReading).filter_by(workspace_id=tx.workspace.id)
        for job_ids in batches(unread.keys() - {None}):
            for row in tx.all(readings.where(StoredReading.job_id.in_(job_ids))):
                forgetting.mark_unread(row, unread[row.job_id])
        self.erased += doomed
        return bool(doomed)

    def _clean_jobs(self) -> None:
        kept = {text for revision in self.remaining.values() for text in _texts(revision)}
        if not (texts := {text for revision in self.erased for text in _texts(revision)} - kept):
            return
        phrases, tx = Phrases(texts), self.tx
        writers = {revision.job_id for revision in self.erased}
        ours = Job.chat_id.in_(self.affected) & Job.kind.not_in(_KINDS_THAT_READ_NO_FACTS)
        for batch in batches(tx.all(select(Job).where(ours).order_by(Job.seq)), _JOBS_AT_ONCE):
            by_seq = {job.seq: job for job in batch}
            for call in tx.all(select(Call).where(Call.job_seq.in_(by_seq), ~Call.pruned)):
                job = by_seq[call.job_seq]
                self._clean_call(job, call, phrases, wrote_erased=job.id in writers)
            for event in tx.all(select(Event).where(Event.job_seq.in_(by_seq), Event.error.is_not(None))):
                event.error = self._cleaned(by_seq[event.job_seq], event.error, phrases)
            for job in batch:
                self._clean_job(job, phrases)
            tx.session.flush()
        tx.jobs_changed = True

    def _clean_call(self, job: Job, call: Call, phrases: Phrases, *, wrote_erased: bool) -> None:
        """Cut the erased text out of the prompt. The reply was paid for, so it goes only if it repeats some."""
        reply, leaked = call.reply or "", set[str]()
        if quoted := phrases.found_in(call.prompt or ""):
            call.prompt = phrases.replaced_in(call.prompt or "", _ERASED)
            if suspects := _words(*quoted) & _words(reply):
                leaked = suspects - _words(call.prompt) - self._vocabulary(job.chat_id)
                self.leaked[job.id] |= leaked
        if leaked or wrote_erased or _holds_a_statement(reply, phrases):
            call.reply = None
        call.error = self._cleaned(job, call.error, phrases)

    def _clean_job(self, job: Job, phrases: Phrases) -> None:
        job.result, job.error = (self._cleaned(job, each, phrases) for each in (job.result, job.error))
        if job.stage == Stage.WORKING:  # it read the facts before they were erased, and would write them back
            leases.release(self.tx, job)
        lookahead.withdraw_ticket(job)
        if any(self._cleaned(job, draft, phrases) != draft for draft in (job.changes, job.kept)):
            job.changes, job.kept, job.approved = None, None, False
            if job.state in (JobState.QUEUED, JobState.NEEDS_REVIEW):
                lifecycle.requeue(self.tx, job)

    def _cleaned(self, job: Job, value: Any, phrases: Phrases) -> Any:
        leaked = self.leaked.get(job.id)

        def clean(text: str) -> str:
            return _ERASED if _holds_a_statement(text, phrases) or (leaked and leaked & _words(text)) else text

        return _map_strings(value, clean)

    def _erase_vectors(self, config: Config) -> None:
        """A vector is found by its model and text. Those of an earlier model go when the chat is next indexed."""
        if embedder := embeddings.embedder_for(embeddings.choice_of(config, self.tx)):
            texts = _wordings(self.erased) - _wordings(self.remaining.values())
            hashes = {embedder.hash_of(part) for text in texts for part in (text, *passages(text))}
            for chat_id in self.affected:
                vectors.remove(self.tx, chat_id, hashes & vectors.hashes_of(self.tx, chat_id))

    def _vocabulary(self, chat_id: int | None) -> set[str]:
        """The words of a chat's own messages. Repeating one of them gives nothing away."""
        if chat_id not in self.affected:
            return set()
        if chat_id not in self._vocabularies:
            messages = chats.messages(self.tx, self.affected[chat_id])
            self._vocabularies[chat_id] = _words(*{word for m in messages for word in (m.speaker, *m.text.split())})
        return self._vocabularies[chat_id]


def _is_kept(revision: Revision, tells: Iterable[Revision]) -> bool:
    """Whether a change belongs to a canon that the user wrote, which is kept so that it can be restored."""
    return any(tell.fact == revision.fact and tell.job_id in (None, IMPORTER) for tell in tells)


def _link(revision: Revision) -> str | None:
    return revision.version.link if revision.version else None


def _texts(revision: Revision) -> list[str]:
    patch = revision.patch
    texts = [patch.get(name) for name in ("text", "resolution", "subject", "target")]
    fields = object_at(patch, "fields")
    texts += [
        *fields.values(),
        *(fields if patch.get("target") else ()),
        *patch.get("aliases", ()),
        *patch.get("entities", ()),
    ]
    return [text for text in texts if isinstance(text, str) and text]


def _wordings(revisions: Iterable[Revision]) -> set[str]:
    """Return every text that the facts have had. A card's text is the sum of its revisions so far."""
    sums: dict[str, Any] = {}
    found = set()
    for revision in sorted(revisions, key=lambda revision: revision.order):
        sums[revision.fact] = merge_patch(sums.get(revision.fact, {}), revision.patch)
        trimmed = revision.tier.trim(sums[revision.fact]) if revision.tier.trim else sums[revision.fact]
        content = Content().model_copy(update=trimmed)
        found |= {content.text, revision.tier.wording(content)}
    return found - {""}


def _words(*texts: str) -> set[str]:
    return set(terms(" ".join(texts), "english"))


def _holds_a_statement(text: str, phrases: Phrases) -> bool:
    return any(len(phrase) >= _SHORTEST_STATEMENT or phrase == text for phrase in phrases.found_in(text))


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each if key == "code" else _map_strings(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
