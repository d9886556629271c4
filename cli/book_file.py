"""Writing a book over a file in which the user may have made changes."""

from collections.abc import Iterator
from pathlib import Path

from cli import files
from cli.client import Client, path
from cli.output import say
from lorewright import jsontext
from lorewright.errors import LorewrightError
from lorewright.formats.lorebook_file import read_lorebook
from lorewright.jsontext import JsonObject


def write_book(client: Client, name: str, book: JsonObject, out: Path) -> None:
    """Write the book. The old file is kept as a copy if it has content that the book lacks."""
    if out.is_file() and (raw := files.read_file(out)) and not _holds_all_of(client, name, book, raw):
        copy = files.unused_name(out, ".bak")
        files.write_file(copy, raw)
        say(f"{out} held something that the new book lacks, so it is kept as {copy}.")
    files.write_file(out, jsontext.encode(book, indent=2) + b"\n")


def _holds_all_of(client: Client, name: str, book: JsonObject, raw: bytes) -> bool:
    """Whether the book has every field of every entry in the file, as it is or just renumbered."""
    try:
        file = read_lorebook(raw)
    except LorewrightError:
        return False
    return file.fields.items() <= book.items() and all(
        (now := book["entries"].get(str(uid))) and (entry == now or entry in _before_renumbering(client, name, uid))
        for uid, entry in file.entries.items()
    )


def _before_renumbering(client: Client, book: str, uid: int) -> Iterator[JsonObject]:
    """The entry's versions, back to the last one that changed more than its number."""
    for revision in client.list_all(path("books", book, "entries", uid, "revisions")):
        yield revision["entry"]
        if revision["action"] != "renumbered":
            return
