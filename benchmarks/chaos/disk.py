"""A disk that the run may fill: a small tmpfs of its own, or, where it may not mount one, a limit on file sizes."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path


class Disk:
    def __init__(self, path, megabytes, *, mount=True):
        self.path = path
        path.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "lorewright-chaos", path]
        self.mounted = mount and subprocess.run(command, capture_output=True).returncode == 0

    def full(self, database_pid):
        return self._filled() if self.mounted else _no_file_may_grow(database_pid)

    def close(self):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.path], check=True)

    @contextmanager
    def _filled(self):
        assert self.path.is_mount(), "only the run's own disk may be filled"
        filler = self.path / "filler"
        try:
            with filler.open("wb", buffering=0) as file, suppress(OSError):
                while file.write(bytes(1 << 20)):
                    pass
            yield
        finally:
            filler.unlink()


@contextmanager
def _no_file_may_grow(pid):
    owner = Path(f"/proc/{pid}").stat()

    # Only the same user and group may set a process's limits, and PostgreSQL does not run as root.
    as_owner = {} if owner.st_uid == os.getuid() else {"user": owner.st_uid, "group": owner.st_gid}

    def limit(size):
        with suppress(FileNotFoundError):  # it has died of it
            for each in (pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
                subprocess.run(["prlimit", f"--pid={each}", f"--fsize={size}:"], capture_output=True, **as_owner)

    limit(0)
    try:
        yield
    finally:
        limit("unlimited")
