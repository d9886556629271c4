"""The texts of a search index, compressed. Few are read in a turn, and a long chat has tens of megabytes of them."""

import zlib
from hashlib import blake2b

_TEXTS_A_BLOCK = 16
_SEPARATOR = b"\xff"  # never part of UTF-8
_BYTES_A_TEXT = 120


class TextStore:
    """Each distinct text has one slot, which never changes. A slot may be read while another thread adds texts."""

    def __init__(self) -> None:
        self._slots: dict[bytes, int] = {}
        self._blocks: list[bytes | list[bytes]] = [[]]
        self._last_read: tuple[bytes, list[bytes]] = b"", []
        self._packed_bytes = 0

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def bytes_used(self) -> int:
        return self._packed_bytes + _BYTES_A_TEXT * len(self._slots)

    def __getitem__(self, slot: int) -> str:
        block, last = self._blocks[slot // _TEXTS_A_BLOCK], self._last_read
        if isinstance(block, bytes):
            if block is not last[0]:
                last = self._last_read = block, zlib.decompress(block).split(_SEPARATOR)
            block = last[1]
        return block[slot % _TEXTS_A_BLOCK].decode(errors="surrogatepass")

    def find(self, text: str) -> int | None:
        return self._slots.get(_digest(text.encode(errors="surrogatepass")))

    def add(self, text: str) -> int:
        """Return the text's slot, which is the next free one unless the text is here already."""
        data, free, block = text.encode(errors="surrogatepass"), len(self._slots), self._blocks[-1]
        if (slot := self._slots.setdefault(_digest(data), free)) == free:
            assert isinstance(block, list)
            block.append(data)
            if len(block) == _TEXTS_A_BLOCK:
                self._blocks[-1] = packed = zlib.compress(_SEPARATOR.join(block), 1)
                self._blocks.append([])
                self._packed_bytes += len(packed)
        return slot


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=15).digest()
