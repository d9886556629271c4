"""Which scene memories are still as automation wrote them, so that automation may write them again."""

from lorewright.books import entries
from lorewright.books.entry_fields import OUR_FIELD, wording_of
from lorewright.books.inert_text import inert_entry
from lorewright.db.database import Tx
from lorewright.db.tables import Action, Entry
from lorewright.jsontext import JsonObject, object_at

_MARK = "automatic"


def marked_automatic(data: JsonObject, earlier: JsonObject | None = None) -> JsonObject:
    """Record the wording in the entry itself. Unlike the job's row, that follows it into a branch or an export."""
    return data | {OUR_FIELD: object_at(data, OUR_FIELD) | {_MARK: wording_of(inert_entry(data, earlier or {}))}}


def is_automatic(tx: Tx, entry: Entry) -> bool:
    """Whether nobody has reworded the entry or gone back to an earlier version. A changed name does not count."""
    if (written := object_at(entry.data, OUR_FIELD).get(_MARK)) is None:
        return False
    before = None
    for revision in entries.revisions(tx, entry):
        if revision.action == Action.RESTORED:
            return False
        wording = wording_of(revision.data or {})
        if revision.action in (Action.RENAMED, Action.REDACTED) and before == written:
            written = wording
        before = wording
    return wording_of(entry.data) == written
