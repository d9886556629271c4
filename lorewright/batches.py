"""Cutting a long series into lists of a bounded size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Split values into lists, because both databases limit how many values one statement may carry."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
