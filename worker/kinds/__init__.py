"""One module per job kind. Dropping one in here is all it takes: the API's schema and Celery's tasks follow."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from worker.kind import Kind


@cache
def all_kinds() -> dict[str, Kind[Any]]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.KIND.name: module.KIND for module in modules}
