"""`cached_property` as Python 3.12 has it.

In 3.11 it holds one lock for all instances of a class while it computes, so one job's query would hold up every other.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["cached_property"]

T = TypeVar("T")


class _WithoutLock(functools.cached_property[T]):  # noqa: TID251
    def __get__(self, instance: Any, owner: type[Any] | None = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property  # noqa: TID251
else:
    cached_property = _WithoutLock
