"""The lines that a sync brings. Their texts wait in a temporary file, so a long chat is never in memory at once.

A line is taken apart as it is stored. Its flags belong to one chat, while branches share its body and its swipes. The
swipes are most of a chat's size, and only an export needs them.
"""

import hashlib
import json
import sys
import tempfile
import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

from lorewright import jsontext, limits
from lorewright.chats.messages import Line
from lorewright.jsontext import JsonObject

UNHIDDEN_FIELD = "lorewright_unhidden"
"""The extension sets this field on a message that it unhides, and removes it when it hides the message again."""
_SWIPE_FIELDS = ("swipes", "swipe_info")
_KEPT_IN_MEMORY = 2 * limits.MB


class Flags(NamedTuple):
    hidden: bool
    unhidden_by_us: bool


def with_flags(body: JsonObject, hidden: bool, unhidden_by_us: bool) -> JsonObject:
    """Put a message's flags back into its body, in place."""
    if hidden:
        body["is_system"] = True
    if unhidden_by_us:
        body[UNHIDDEN_FIELD] = True
    return body


@dataclass(frozen=True, slots=True)
class IncomingLine:
    """What a sync compares of a line. The rest is read from the spool when it is needed."""

    version: str
    """A hash of the body and the swipes."""
    text_hash: str
    author: str
    sent: str
    speaker: str
    is_user: bool
    is_reply: bool
    flags: Flags
    _spool: "Spool" = field(compare=False, repr=False)
    _offset: int = field(compare=False, repr=False)
    _body_size: int
    size: int
    """The bytes of its body and swipes."""

    def stored_texts(self) -> tuple[str, str]:
        """The body and the swipes, each as JSON."""
        both = self._spool.read(self._offset, self.size)
        return both[: self._body_size].decode(), both[self._body_size :].decode()

    def load(self, *, swipes: bool = False) -> Line:
        data = json.loads(self._spool.read(self._offset, self._body_size))
        if swipes:
            data |= json.loads(self.stored_texts()[1])
        return Line(with_flags(data, *self.flags))

    def swipe_hashes(self) -> set[str]:
        return self.load(swipes=True).swipe_hashes()


class Spool:
    """The temporary file. It is deleted with the last of its lines."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def add(self, line: Line) -> IncomingLine:
        data, flags = line.data, Flags(line.hidden, line.data.get(UNHIDDEN_FIELD) is True)
        swipes = {name: data[name] for name in _SWIPE_FIELDS if name in data}
        body = data | dict.fromkeys(swipes)  # the emptied fields keep their places, for the export
        if flags.hidden:
            body["is_system"] = False
        if flags.unhidden_by_us:
            del body[UNHIDDEN_FIELD]
        encoded = jsontext.encode(body)
        both, offset = encoded + jsontext.encode(swipes), self._size
        self._file.seek(offset)
        self._size += self._file.write(both)
        version = hashlib.blake2b(both, digest_size=16).hexdigest()
        author, speaker = sys.intern(line.author), sys.intern(line.speaker)
        identity = version, line.text_hash, author, line.sent, speaker, line.is_user, line.is_reply
        return IncomingLine(*identity, flags, self, offset, len(encoded), len(both))

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)
