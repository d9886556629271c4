"""One module per resource, each with a `router` whose paths lie under `/v1`."""

import importlib
import pkgutil

from fastapi import APIRouter


def all_routers() -> list[APIRouter]:
    return [importlib.import_module(f"{__name__}.{module.name}").router for module in pkgutil.iter_modules(__path__)]
