"""Everything that one mode runs on, all of it started by the run and ended with it."""

import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos.disk import Disk
from benchmarks.chaos.model import FickleModel
from benchmarks.chaos.victim import Victim
from tests.support.hosting.programs import Postgres, Redis
from tests.support.hosting.service import Installation

WORKERS = (1, 2)
"""How many processes each worker has."""


@dataclass
class Rig:
    service: Installation
    model: FickleModel
    disk: Disk
    lease: float
    api: Victim
    workers: list[Victim]
    """In embedded mode, the API's own process."""
    redis: Redis | None
    postgres: Postgres | None


@contextmanager
def running(mode, options):
    with ExitStack() as stack:

        def own(thing):
            return stack.enter_context(closing(thing))

        def start(*args, processes=1):
            return own(Victim(service, args, options.lease_check, processes))

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lorewright-chaos-")))
        folder.chmod(0o755)  # PostgreSQL runs as another user
        disk = own(Disk(folder / "disk", 128 + options.jobs // 10, mount=options.tmpfs))
        model = own(FickleModel(options.seed))
        service = Installation(folder, lease_seconds=options.lease, data_dir=disk.path / "data")
        service.data_dir = service.settings["data_dir"]
        if options.log:
            service.log_file = options.log.with_suffix(f".{mode}.log")
            service.log_file.write_text("")
        if mode == "embedded":
            redis = postgres = None
            workers = [api := start("up", "--port", service.port, "--no-flower")]
        else:
            redis, postgres = own(Redis()), own(Postgres(inside=disk.path))
            service.settings |= {
                "data_dir": folder / "data",
                "broker_url": redis.url,
                "database_url": postgres.new_database(),
            }
            api, workers = start("api", "--port", service.port), [start("worker", processes=count) for count in WORKERS]
        for victim in {api, *workers}:
            victim.wait_until_up()
        yield Rig(service, model, disk, options.lease, api, workers, redis, postgres)
