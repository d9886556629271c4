"""The job kinds that this process can run. `worker.kinds.load_kinds` fills the registry."""

from typing import Any

from worker.engine.kind import Kind

KINDS: dict[str, Kind[Any]] = {}
