"""Reading and writing the user's own files, with errors that name them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from lorewright import limits
from lorewright.errors import Invalid, LorewrightError, TooLarge
from lorewright.formats.decoding import read_whole


@contextmanager
def naming_in_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Invalid("bad_file", f"{file}: {error.strerror}.") from None
    except LorewrightError as error:
        error.problem.message = f"{file}: {error.problem.message}"
        raise


@contextmanager
def opened(file: Path) -> Iterator[IO[bytes]]:
    """A copy of the file, which can be read more than once even if the file is a pipe or is saved meanwhile."""
    with tempfile.SpooledTemporaryFile(limits.MB) as copy:
        with naming_in_errors(file), file.open("rb") as stream:
            while chunk := stream.read(limits.MB):
                copy.write(chunk)
                if copy.tell() > limits.FILE_BYTES:
                    raise TooLarge("file_too_large", "The file is over the limit of 2 GB.")
        copy.seek(0)
        yield copy


def read_file(file: Path) -> bytes:
    with opened(file) as copy, naming_in_errors(file):
        return read_whole(copy)


def require_writable(file: Path) -> None:
    """Fail if the file cannot be written. Commands call this before any model call is paid for."""
    if file.is_dir():
        raise Invalid("bad_file", f"{file} is a folder.", "Name a file in it.")
    if not file.parent.is_dir():
        raise Invalid("bad_file", f"The folder {file.parent} does not exist.")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise Invalid("bad_file", f"{file} cannot be written to.")


def write_file(file: Path, content: bytes) -> None:
    """Write the file atomically."""
    with naming_in_errors(file):
        if file.exists() and not file.is_file():
            file.write_bytes(content)  # a device or a pipe must not be replaced
            return
        partial = file.resolve().with_name(f"{file.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(file.resolve())
        finally:
            partial.unlink(missing_ok=True)


def unused_name(file: Path, suffix: str) -> Path:
    names = (file.with_name(f"{file.name}{suffix}{n or ''}") for n in count())
    return next(name for name in names if not name.exists())
