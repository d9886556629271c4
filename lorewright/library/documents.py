"""Collections of small JSON documents that a user stores by key. Each collection has its own pydantic model."""

import json
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError
from sqlalchemy import bindparam, select

from lorewright import limits
from lorewright.db.database import Tx
from lorewright.db.tables import Document
from lorewright.errors import Conflict, Invalid, NotFound

M = TypeVar("M", bound=BaseModel)

# Every write to a document is flushed at once, so these reads need no flush.
_IN_COLLECTION = (
    select(Document.key, Document.data)
    .filter_by(workspace_id=bindparam("workspace"), collection=bindparam("collection"))
    .order_by(Document.key)
    .execution_options(autoflush=False)
)
_WITH_KEY = _IN_COLLECTION.with_only_columns(Document.data).where(Document.key == bindparam("key"))

_STEM_LENGTH = limits.NAME_LENGTH - 10


def free_key(key: str, taken: Container[str]) -> str:
    candidates = (key if n == 1 else f"{key[:_STEM_LENGTH]}-{n}" for n in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def is_variant_of(candidate: str, key: str) -> bool:
    """Whether `free_key` could have made `candidate` from `key`."""
    stem, _, number = candidate.rpartition("-")
    return candidate == key or (stem == key[:_STEM_LENGTH] and number.isdigit())


@dataclass(frozen=True)
class Collection(Generic[M]):
    """A named collection. Built-in items are not stored: saving one overrides it, and deleting that restores it."""

    name: str
    model: type[M]
    built_in: Callable[[], Mapping[str, M]] = dict

    def all(self, tx: Tx) -> dict[str, M]:
        return {**self.built_in(), **self.stored(tx)}

    def stored(self, tx: Tx) -> dict[str, M]:
        rows = tx.rows(_IN_COLLECTION, workspace=tx.workspace.id, collection=self.name)
        return {key: self.model.model_validate(data) for key, data in rows}

    def find(self, tx: Tx, key: str) -> M | None:
        data = tx.scalar(_WITH_KEY, workspace=tx.workspace.id, collection=self.name, key=key)
        return self.built_in().get(key) if data is None else self.model.model_validate(data)

    def get(self, tx: Tx, key: str) -> M:
        if (item := self.find(tx, key)) is None:
            raise NotFound(f"{self.name}_not_found", f"There is no {self.name.replace('_', ' ')} {key!r}.")
        return item

    def put(self, tx: Tx, key: str, item: M) -> None:
        try:
            data = json.loads(item.model_dump_json())
        except PydanticSerializationError:
            raise Invalid("bad_text", "It holds text that is not Unicode, such as half an emoji.") from None
        tx.session.merge(Document(workspace_id=tx.workspace.id, collection=self.name, key=key, data=data))
        tx.session.flush()
        tx.library_changed = True

    def add(self, tx: Tx, key: str, item: M) -> str:
        """Store the item under `key`, or under `key-2` and so on if that is taken. Returns the key used."""
        free = free_key(key, self.all(tx))
        self.put(tx, free, item)
        return free

    def delete(self, tx: Tx, key: str) -> None:
        self.get(tx, key)
        row = tx.row(Document, workspace_id=tx.workspace.id, collection=self.name, key=key)
        if row is None:
            raise Conflict("built_in", f"{key!r} is built in and unchanged, so there is nothing to delete.")
        tx.session.delete(row)
        tx.session.flush()
        tx.library_changed = True

    def restore(self, tx: Tx) -> dict[str, M]:
        """Delete every override of a built-in item, and return the deleted overrides."""
        overrides = {key: item for key, item in self.stored(tx).items() if key in self.built_in()}
        for key in overrides:
            self.delete(tx, key)
        return overrides
