"""Planning how to mend a tracker: the text before the first run that read a changed message, and the runs since."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from lorewright.books import lineage
from lorewright.books.entry_fields import TRACKER_SNAPSHOT
from lorewright.books.lineage import MessageReading
from lorewright.chats import chats
from lorewright.chats.scenes import Scene
from lorewright.db.database import Tx
from lorewright.db.tables import Chat, Entry
from lorewright.jsontext import JsonObject, object_at
from lorewright.ranges import Span
from lorewright.text.strings import well_formed
from worker.kinds.books.tracker_plan import split_for_calls


@dataclass
class Replay:
    prior: str
    """The text to start from."""
    scenes: list[Scene] = field(default_factory=list)
    """What to read before the last run, one call each. In a shared book, some come from other chats."""
    accepted: list[MessageReading] = field(default_factory=list)
    typed_lines: list[str] = field(default_factory=list)
    """The lines that the user added since `prior` and that the tracker still has."""

    def with_typed_lines(self, text: str) -> str:
        return "\n".join([text, *(line for line in self.typed_lines if line not in text)])


def plan_replay(tx: Tx, entry: Entry, last_run: Scene, room: int) -> Replay:
    versions = lineage.of(tx, entry)
    start = len(versions)
    # An earlier text may hold an error that only a later regeneration mended.
    while found := lineage.differences(tx, versions[:start]):
        start = versions.index(found[0].version)
    if not (replayed := versions[start:]):
        return Replay(_prior(entry.data))
    replay = Replay(_prior(replayed[0].revision.data or {}))
    replay.accepted = list({each.state for each in lineage.differences(tx, versions)})
    present = versions[-1].text.splitlines()
    replay.typed_lines = list(dict.fromkeys(line for v in replayed for line in v.typed_lines if line in present))
    done = {(entry.chat_id, message.id) for message in last_run.messages}
    for chat_id, runs in groupby(replayed, lambda version: version.revision.chat_id):
        ids = {id_ for run in runs for id_, hash_ in run.sources.messages.items() if hash_}
        if chat_id:
            unread = [id_ for id_ in ids if (chat_id, id_) not in done]
            replay.scenes += _scenes(tx, tx.session.get_one(Chat, chat_id), unread, room)
            done.update((chat_id, id_) for id_ in unread)
    return replay


def _prior(data: JsonObject) -> str:
    return well_formed(object_at(data, TRACKER_SNAPSHOT).get("priorContent"))


def _scenes(tx: Tx, chat: Chat, ids: list[int], room: int) -> list[Scene]:
    """The messages were read before, so they are read again even if they have been hidden since."""
    messages = [replace(m, hidden_by_us=True) for m in chats.messages_by_id(tx, chat, ids) if m.is_story]
    parts = split_for_calls(messages, room)
    return [Scene.of(Span(part[0].position, part[-1].position), part) for part in parts]
