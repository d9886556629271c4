"""The routes under `/v1`, grouped by feature. Any module below this package that defines `router` is mounted."""

import importlib
import pkgutil

from fastapi import APIRouter


def all_routers() -> list[APIRouter]:
    modules = (importlib.import_module(module.name) for module in pkgutil.walk_packages(__path__, f"{__name__}."))
    return [module.router for module in modules if hasattr(module, "router")]
