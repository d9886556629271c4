"""Unit vectors in memory, at one byte for each dimension. That changes a cosine by less than 0.002."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

_BLOCK, _MOST_QUERIES = 64, 10
"""BLAS multiplies blocks of this size on the calling thread, instead of waking one on every core."""
_BLOCKS_UNPACKED_TOGETHER = 8
_WORTH_TWO_THREADS = 8000


class VectorTable:
    """A vector for each slot. A slot that has none counts as zeros."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, 0), np.int8)
        self._scales = np.zeros(0, np.float32)

    @property
    def dimensions(self) -> int:
        """Those of the first vector, or 0 before there is one."""
        return int(self._rows.shape[1])

    @property
    def bytes(self) -> int:
        return self._rows.nbytes + self._scales.nbytes

    def put(self, slots: Sequence[int], vectors: Floats) -> None:
        if (needed := max(slots) + 1) > len(self._rows):
            rows = np.zeros((needed + needed // 8, vectors.shape[1]), np.int8)
            rows[: len(self._rows), : self.dimensions] = self._rows
            self._rows, self._scales = rows, np.pad(self._scales, (0, len(rows) - len(self._scales)))
        packed = np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)))
        self._rows[slots] = packed
        self._scales[slots] = packed.any(axis=1) / np.maximum(np.linalg.norm(packed, axis=1), 1)

    def has_one(self, count: int) -> NDArray[np.bool_]:
        """Mark those of the first `count` slots whose vector is not zeros."""
        return np.pad(self._scales[:count] != 0, (0, max(0, count - len(self._scales))))

    def products(self, queries: Floats, count: int) -> Floats:
        """Return each query's product with the first `count` slots, with a row for each query."""
        held, products = min(count, len(self._rows)), np.zeros((len(queries), count), np.float32)
        if held < _WORTH_TWO_THREADS:
            self._multiply(queries, products, 0, held)
        else:
            with ThreadPoolExecutor(1, thread_name_prefix="vectors") as helper:
                second_half = helper.submit(self._multiply, queries, products, held // 2, held)
                self._multiply(queries, products, 0, held // 2)
                second_half.result()
        products[:, :held] *= self._scales[:held]
        return products

    def _multiply(self, queries: Floats, products: Floats, first: int, end: int) -> None:
        step = _BLOCK * _BLOCKS_UNPACKED_TOGETHER
        unpacked = np.zeros((step, self.dimensions), np.float32)
        blocks = unpacked.reshape(_BLOCKS_UNPACKED_TOGETHER, _BLOCK, self.dimensions)
        groups = [(at, queries[at : at + _MOST_QUERIES].T.copy()) for at in range(0, len(queries), _MOST_QUERIES)]
        for start in range(first, end, step):
            size = min(step, end - start)
            unpacked[:size] = self._rows[start : start + size]
            for at, group in groups:
                found = blocks[: -(-size // _BLOCK)] @ group
                products[at : at + _MOST_QUERIES, start : start + size] = found.reshape(-1, group.shape[1])[:size].T
