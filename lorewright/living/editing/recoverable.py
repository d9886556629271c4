"""Keeping what the user typed, corrected or imported when facts are erased, because no job could write it again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lorewright.batches import batches
from lorewright.chats.sources import Support
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.living import fact_counter, loading, stories
from lorewright.living.facts import CLEARED, IMPORTER, Revision, Verb, replay

_LINKS = {"replaces", "merges", "contradicts"}


def keep_as_deleted(tx: Tx, chat: Chat, erased: Iterable[Revision]) -> None:
    """Write the user's share of the erased revisions back, as one deleted fact each, without its history."""
    histories = defaultdict(list)
    for revision in erased:
        if revision.tier.editable:
            histories[revision.fact].append(revision)
    # A correction that was made in a later chat, or for the card, is not among the erased revisions.
    corrections, later = defaultdict(list), stories.Lines(tx).after({chat.id})
    elsewhere = FactRevision.chat_id.is_(None) | (FactRevision.chat_id.in_(later) & FactRevision.job_id.is_(None))
    for ids in batches(histories):
        theirs = (FactRevision.workspace_id == tx.workspace.id) & elsewhere & FactRevision.fact.in_(ids)
        for revision in loading.revisions(tx, theirs):
            corrections[revision.fact].append(revision)
    for id_, history in histories.items():
        if not any(revision.verb is Verb.TELL for revision in corrections[id_]):
            _keep(tx, chat, history, corrections[id_])


def _keep(tx: Tx, chat: Chat, erased: Sequence[Revision], remaining: Sequence[Revision]) -> None:
    history = sorted([*erased, *remaining], key=lambda revision: revision.order)
    users = [revision for revision in history if revision.job_id in (None, IMPORTER)]
    if corrections := [each for each in users if each.verb is Verb.AMEND and each.patch.keys() - _LINKS]:
        kept = [each for each in history if each.order <= corrections[-1].order or each in users]
    else:
        kept = users
    # A later version by a model must not hide the user's, so deletions in between are left out.
    if (fact := replay((each for each in kept if each.verb is not Verb.DELETE), as_told=True)) is None:
        return
    first = next((each for each in fact.evidence if each.chat_id == chat.id), fact.first)
    # A card comes before everything that is read later, or its deletion would hide the card that is built anew.
    is_card = fact.tier.one_per_name and not remaining
    place = (0, -1) if is_card else (first.rank, first.last_source_id)
    end = max([place, *((revision.rank, revision.last_source_id) for revision in remaining)])
    home = next((each.chat_id for each in remaining if each.chat_id), first.chat_id)
    if home != first.chat_id:
        place = 0, -1
    was_withdrawn = history[-1].verb is Verb.DELETE and CLEARED not in history[-1].patch
    # A model's triggers come from its own wording, which a correction may have replaced.
    typed = {word for each in users for word in each.patch.get("triggers", ())}
    triggers = [word for word in fact.content.triggers if word in typed or word.casefold() in fact.text.casefold()]
    content = fact.content.model_copy(update={"merges": [], "triggers": triggers}).as_patch()
    changed = fact_counter.tick(tx)
    for verb, patch, (rank, last_source_id) in (
        (Verb.TELL, content, place),
        (Verb.DELETE, {} if was_withdrawn else {CLEARED: True}, end),
    ):
        row = FactRevision(workspace_id=tx.workspace.id, fact=fact.id, tier=fact.tier.name, owner=fact.owner)
        row.chat_id, row.job_id = home, IMPORTER if all(each.job_id for each in users) else None
        row.verb, row.patch, row.support, row.read = verb, patch, Support.WHOLE, {}
        row.rank, row.last_source_id, row.changed, row.created_at = rank, last_source_id, changed, first.created_at
        tx.session.add(row)
