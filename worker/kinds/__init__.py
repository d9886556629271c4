"""The job kinds. Each is a module below this package that defines `KIND`."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from worker.engine.kind import Kind
from worker.engine.registry import KINDS


@cache
def load_kinds() -> dict[str, Kind[Any]]:
    modules = (importlib.import_module(module.name) for module in pkgutil.walk_packages(__path__, f"{__name__}."))
    KINDS.update(sorted((module.KIND.name, module.KIND) for module in modules if hasattr(module, "KIND")))
    return KINDS
