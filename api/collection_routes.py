"""The same routes for every collection of things that a user keeps by key."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, create_model

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName
from lorewright.db.database import Tx
from lorewright.jsontext import JsonObject
from lorewright.library.documents import Collection


class Restored(BaseModel):
    restored: list[str]
    replaced: dict[str, JsonObject] = Field(description="What each one was before. PUT it back to undo.")


def add_collection_routes(
    router: APIRouter, path: str, collection: Collection[Any], check: Callable[[Any], None] = lambda item: None
) -> None:
    """Add the routes. `check` may refuse an item before saving, for validation that is too slow for its model."""
    model: Any = collection.model
    shown: Any = create_model(
        f"Stored{collection.name.title().replace('_', '')}",
        __base__=model,
        key=(str, ...),
        built_in=(bool, ...),
        changed=(bool, ...),
    )

    def view(tx: Tx, key: str) -> JsonObject:
        item, original = collection.get(tx, key), collection.built_in().get(key)
        return dict(item) | {"key": key, "built_in": original is not None, "changed": original not in (None, item)}

    @router.get(path, response_model=Page[shown], name=f"list_{collection.name}s")
    def list_items(workspace: CurrentWorkspace, paging: Paged) -> Page[JsonObject]:
        with workspace.read() as tx:
            return paging.of(list(collection.all(tx)), lambda key: view(tx, key))

    @router.get(f"{path}/{{key}}", response_model=shown, name=f"get_{collection.name}")
    def get_item(workspace: CurrentWorkspace, key: PathName) -> JsonObject:
        with workspace.read() as tx:
            return view(tx, key)

    @router.put(f"{path}/{{key}}", response_model=shown, name=f"put_{collection.name}")
    def put_item(workspace: CurrentWorkspace, key: PathName, item: model) -> JsonObject:
        check(item)
        with workspace.write() as tx:
            collection.put(tx, key, item)
            return view(tx, key)

    @router.post(
        f"{path}/{{key}}/duplicate", response_model=shown, status_code=201, name=f"duplicate_{collection.name}"
    )
    def duplicate_item(workspace: CurrentWorkspace, key: PathName) -> JsonObject:
        with workspace.write() as tx:
            item = collection.get(tx, key)
            return view(tx, collection.add(tx, key, item.model_copy(update={"name": f"{item.name[:250]} (copy)"})))

    @router.delete(f"{path}/{{key}}", status_code=204, name=f"delete_{collection.name}")
    def delete_item(workspace: CurrentWorkspace, key: PathName) -> None:
        """Deleting a changed built-in item restores it."""
        with workspace.write() as tx:
            collection.delete(tx, key)

    if collection.built_in():

        @router.post(f"{path}/restore", name=f"restore_{collection.name}s")
        def restore_items(workspace: CurrentWorkspace) -> Restored:
            """Undo every change to a built-in item. The user's own items stay."""
            with workspace.write() as tx:
                replaced = collection.restore(tx)
            return Restored(
                restored=list(replaced), replaced={key: item.model_dump() for key, item in replaced.items()}
            )
