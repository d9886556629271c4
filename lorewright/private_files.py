"""Files that only their owner may read. On Windows the user's data folder is private already, and modes do nothing."""

import os
from contextlib import suppress
from pathlib import Path

MODE = 0o600


def write(path: Path, text: str, *, durable: bool = True) -> None:
    """A `durable` write waits for the disk, which a file needs if data is encrypted with what it holds."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, MODE), "w", encoding="utf-8") as file:
        file.write(text)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def restrict(*paths: Path) -> None:
    """Make existing files private. Another user's file, or one on a disk without modes, stays as it is."""
    for path in paths:
        with suppress(OSError):
            if path.stat().st_mode & 0o077:
                path.chmod(MODE)
