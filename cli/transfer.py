"""`lorewright import` and `lorewright export`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli import files
from cli.client import ServiceGone, connect, path
from cli.output import err, print_json, report, say
from lorewright.chats import chat_header
from lorewright.errors import Invalid, LorewrightError
from lorewright.formats.any_file import FileType, read_any
from lorewright.jsontext import JsonObject
from lorewright.text.strings import well_formed

app = typer.Typer()


class Exportable(StrEnum):
    CHAT = "chat"
    BOOK = "book"
    SIDE_PROMPTS = "side-prompts"
    CONTEXT_SETTINGS = "context-settings"
    SUMMARY_PROMPTS = "summary-prompts"
    CONSOLIDATION_PROMPTS = "consolidation-prompts"
    PROFILES = "profiles"
    REGEX_SCRIPTS = "regex-scripts"


@app.command("import")
def import_files(
    given: Annotated[list[Path], typer.Argument(metavar="FILE...", help="In any order.")],
    name: Annotated[str | None, typer.Option(help="The chat's id or the book's name, if not the file's.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Accept a file that drops most of a known chat.")] = False,
    sillytavern_url: Annotated[str | None, typer.Option(help="For profiles that use SillyTavern.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON report for each file.")] = False,
) -> None:
    """Import chats, lorebooks, character cards, regex scripts, and the other memory extensions' files."""
    if name and len(given) > 1:
        raise Invalid("bad_options", "--name is for one file at a time.")
    failed: list[Path] = []
    ordered = _in_order(given, failed)
    if ordered:
        with connect(run_jobs=False) as client:
            for file in ordered:
                with _continuing_on_error(file, failed), files.opened(file) as content:
                    query = {"name": well_formed(file.name), "id": name, "sillytavern_url": sillytavern_url}
                    with files.naming_in_errors(file):
                        answer = client.send_file("POST", path("import"), content, **query, force=force)
                    print_json({"file": str(file)} | answer) if as_json else _show(file, answer)
    if failed:
        raise typer.Exit(1)


@contextmanager
def _continuing_on_error(file: Path, failed: list[Path]) -> Iterator[None]:
    """Report an error in `file` and continue, so that the other files are still imported."""
    try:
        yield
    except ServiceGone:
        raise
    except LorewrightError as error:
        report(error.problem)
        failed.append(file)


def _in_order(given: list[Path], failed: list[Path]) -> list[Path]:
    """The readable files, each after those that it refers to: a chat after its book, a branch after its parent."""
    ranks: dict[Path, int] = {}
    parents: dict[str, str | None] = {}
    for file in given:
        with _continuing_on_error(file, failed), files.opened(file) as content:
            with files.naming_in_errors(file):
                contents = read_any(content)
            ranks[file] = list(FileType).index(contents.type)
            if contents.chat:
                parents[file.stem] = chat_header.parent_in(contents.chat.header)
    return sorted(ranks, key=lambda file: (ranks[file], _generation(file.stem, parents)))


def _generation(chat: str, parents: Mapping[str, str | None]) -> int:
    line = [chat]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return len(line)


def _show(file: Path, answer: JsonObject) -> None:
    say(f"{file} ({answer['type']})", style="bold")
    for item in answer["items"]:
        key = f" as {item['key']}" if item["key"] != item["name"] and item["outcome"] != "skipped" else ""
        say(f"  {item['outcome']:<9} {item['type'].replace('_', ' ')} {item['name']!r}{key}")
    for warning in answer["warnings"]:
        _warn(warning)


def _warn(warning: JsonObject) -> None:
    say(f"Warning: {warning['message']} {warning['hint']}".strip(), style="yellow", console=err)


@app.command()
def export(
    what: Annotated[Exportable, typer.Argument(metavar="WHAT", help=f"One of: {', '.join(Exportable)}.")],
    out: Annotated[Path, typer.Option(help="The file to write. One that is already there is kept as a .bak.")],
    name: Annotated[str | None, typer.Argument(help="Which chat or book.")] = None,
) -> None:
    """Write a file that SillyTavern or Memory Books imports. It never holds a key."""
    if (what in (Exportable.CHAT, Exportable.BOOK)) != bool(name):
        raise Invalid("bad_options", f"{what} takes no name." if name else f"Say which {what} to export.")
    files.require_writable(out)
    with connect(run_jobs=False) as client:
        if name:
            content = client.download(path("chats", name, "export") if what is Exportable.CHAT else path("books", name))
        else:
            content = client.download(path("export", what))
            for warning in client.list_all(path("export", what, "warnings")):
                _warn(warning)
    with files.naming_in_errors(out):
        earlier = out.read_bytes() if out.is_file() else content
    if earlier != content:
        files.write_file(backup := files.unused_name(out, ".bak"), earlier)
        say(f"The earlier file is kept as {backup}.", console=err)
    files.write_file(out, content)
    say(f"Saved {out}.", console=err)
