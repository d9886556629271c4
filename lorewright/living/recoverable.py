"""Keeping what the user typed, corrected or imported when facts are erased, because no job could write it again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lorewright.batches import batches
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, FactRevision
from lorewright.living import fact_counter, loading
from lorewright.living.facts import CLEARED, IMPORTER, Revision, Support, Verb, replay

_LINKS = {"replaces", "merges", "contradicts"}


def keep_as_deleted(tx: Tx, chat: Chat, erased: Iterable[Revision]) -> None:
    """Write the user's share of the erased revisions back, as one deleted fact each, without its history."""
    histories = defaultdict(list)
    for revision in erased:
        if revision.tier.editable:
            histories[revision.fact].append(revision)
    # A correction of a stored fact belongs to no chat, so it is not among the revisions of one.
    corrections = defaultdict(list)
    for ids in batches(histories):
        chatless = (FactRevision.workspace_id == tx.workspace.id) & FactRevision.chat_id.is_(None)
        for revision in loading.revisions(tx, chatless & FactRevision.fact.in_(ids)):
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
    place = (0, -1) if is_card else first.order[:2]
    end = max([place, *(revision.order[:2] for revision in remaining)])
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
        row.chat_id, row.job_id = first.chat_id, IMPORTER if all(each.job_id for each in users) else None
        row.verb, row.patch, row.support, row.read = verb, patch, Support.WHOLE, {}
        row.rank, row.last_source_id, row.changed, row.created_at = rank, last_source_id, changed, first.created_at
        tx.session.add(row)
